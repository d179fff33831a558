"""A running mount follows its config file."""

import os
from pathlib import Path

import trio

from overlay.config import BadConfig, Config, load_config
from overlay.contract import SourceError

from .mounts import MountError, canonical
from .operations import Operations

POLL = 0.5


def keep_out(config: Config, directory: Path) -> None:
    """A daemon that reads its own mount can deadlock beyond SIGKILL."""
    for store in (config.work_dir, config.cache_dir, config.data_dir):
        if canonical(store).is_relative_to(directory) or directory.is_relative_to(canonical(store)):
            raise MountError(f"The mount and {store}, where ctxfs keeps files, must not be inside each other.")
    for mounted in config.sources:
        mounted.source.context.off_limits.append(directory)
        for path in mounted.source.local_paths:
            if canonical(path).is_relative_to(directory):
                raise MountError(f"The source {mounted.name} reads {path}, which is inside the mount. Move either.")


async def follow_config(operations: Operations, directory: Path) -> None:
    """A change counts once it has stood for one poll, so a file that is half saved is not read."""
    if not (path := operations.tree.config.path):
        return
    applied = seen = operations.tree.config.stamp
    while True:
        await trio.sleep(POLL)
        before, seen = seen, await trio.to_thread.run_sync(_stamp, path, abandon_on_cancel=True)
        if seen == before != applied:
            applied = seen
            await trio.to_thread.run_sync(_reload, operations, path, directory, abandon_on_cancel=True)


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = os.stat(path)
    except OSError:
        return 0, 0
    return status.st_mtime_ns, status.st_size


def _reload(operations: Operations, path: Path, directory: Path) -> None:
    tree = operations.tree
    try:
        try:
            config = load_config(path, tree.config.secrets)
            keep_out(config, directory)
            if config.work_dir != tree.config.work_dir:
                raise MountError("`work` cannot change while mounted. Unmount, and mount again.")
        except (BadConfig, MountError) as error:
            raise SourceError(str(error), "The mount keeps its earlier config until the file is mended.") from None
        operations.invalidate_top(tree.reconfigure(config))
        tree.config_problem = ""
    except Exception as error:
        tree.config_problem = str(tree.stores.errors.record(path.name, error))
