"""The life of a mount."""

import gc
import logging
import logging.handlers
import os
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
from overlay.tree.upkeep import upkeep

from . import bursts
from .mounts import SUBTYPE, MountError, device_at, prepare
from .reloading import follow_config, keep_out
from .shedding import shed_inodes, shed_spent_inodes
from .work_naming import Filesystem

MAX_REQUESTS = 2000  # Waiting requests are cheap, and must never crowd out the others.


def serve(config: Config, directory: Path, allow_other: bool, owner: int, on_ready: Callable[[], None]) -> None:
    """Mount, and return when unmounted or told to stop."""
    keep_out(config, directory)
    prepare(directory)
    options = {f"fsname={config.key}", f"subtype={SUBTYPE}"} | ({"allow_other"} if allow_other else set())
    with Tree(config) as tree:
        try:
            tree.work.store.directory.prepare()
        except (OSError, SourceError) as error:
            raise MountError(f"Cannot use {config.work_dir} as work/: {error}") from None
        _tune_process(config.cache_dir / "daemon.log")
        try:
            pyfuse3.init(operations := Filesystem(tree), str(directory), options)
        except RuntimeError:
            raise MountError(
                "The system refused the mount. It needs the fuse3 package and access to /dev/fuse; "
                "--allow-other also needs user_allow_other in /etc/fuse.conf."
            ) from None
        device = device_at(directory)
        bursts.enable(operations.workers)
        try:
            with upkeep(tree, lambda: operations.opens):
                trio.run(_until_stopped, operations, directory, owner, on_ready)
        finally:
            pyfuse3.close(unmount=device_at(directory) == device)  # After --force, the place may be another's.


async def _until_stopped(operations: Filesystem, directory: Path, owner: int, on_ready: Callable[[], None]) -> None:
    async def answer_requests() -> None:
        await pyfuse3.main(max_tasks=MAX_REQUESTS)
        nursery.cancel_scope.cancel()

    async def follow_owner() -> None:
        while os.getppid() == owner:
            await trio.sleep(0.5)
        nursery.cancel_scope.cancel()

    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(answer_requests)
            nursery.start_soon(follow_config, operations, directory)
            nursery.start_soon(shed_inodes, operations.inodes)
            nursery.start_soon(shed_spent_inodes, operations.inodes)
            if owner:
                nursery.start_soon(follow_owner)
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
