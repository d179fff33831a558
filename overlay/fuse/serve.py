"""The life of a mount."""

import gc
import logging
import logging.handlers
import resource
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import pyfuse3
import trio

from overlay.config import Config
from overlay.contract import SourceError
from overlay.tree import Tree

from .mounts import SUBTYPE, MountError, canonical, prepare
from .work_naming import Filesystem

MAX_REQUESTS = 2000  # Waiting requests are cheap, and must never crowd out the others.


def serve(config: Config, directory: Path, allow_other: bool, on_ready: Callable[[], None]) -> None:
    """Mount, and return when unmounted or told to stop."""
    _keep_sources_out(config, directory)
    prepare(directory)
    options = {f"fsname={config.key}", f"subtype={SUBTYPE}"} | ({"allow_other"} if allow_other else set())
    with Tree(config) as tree:
        try:
            tree.work.store.directory.prepare()
        except (OSError, SourceError) as error:
            raise MountError(f"Cannot use {config.work_dir} as work/: {error}") from None
        _tune_process(config.cache_dir / "daemon.log")
        try:
            pyfuse3.init(Filesystem(tree), str(directory), options)
        except RuntimeError:
            raise MountError(
                "The system refused the mount. It needs the fuse3 package and access to /dev/fuse; "
                "--allow-other also needs user_allow_other in /etc/fuse.conf."
            ) from None
        tree.work_ahead()
        try:
            trio.run(_until_stopped, on_ready)
        finally:
            pyfuse3.close(unmount=True)


def _keep_sources_out(config: Config, directory: Path) -> None:
    """A daemon that reads its own mount can deadlock beyond SIGKILL."""
    for store in (config.work_dir, config.cache_dir, config.data_dir):
        if canonical(store).is_relative_to(directory) or directory.is_relative_to(canonical(store)):
            raise MountError(f"The mount and {store}, where ctxfs keeps files, must not be inside each other.")
    for mounted in config.sources:
        mounted.source.context.off_limits.append(directory)
        for path in mounted.source.local_paths:
            if canonical(path).is_relative_to(directory):
                raise MountError(f"The source {mounted.name} reads {path}, which is inside the mount. Move either.")


async def _until_stopped(on_ready: Callable[[], None]) -> None:
    async def answer_requests() -> None:
        await pyfuse3.main(max_tasks=MAX_REQUESTS)
        nursery.cancel_scope.cancel()

    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(answer_requests)
            on_ready()
            await anext(signals)
            nursery.cancel_scope.cancel()


def _tune_process(log_path: Path) -> None:
    log_file = logging.handlers.RotatingFileHandler(log_path, maxBytes=1_000_000, backupCount=1, delay=True)
    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s", handlers=[log_file, logging.StreamHandler()])
    sys.setswitchinterval(0.001)  # The loop gets the interpreter back from a busy worker sooner.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
