"""Starts a mount, here or in the background."""

import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from .mounts import MountError, our_mounts, unmount

READY = "ready"


@dataclass
class Request:
    directory: str
    config: str
    sources: list[str]
    allow_other: bool
    owner: int = 0  # A parent process that the mount must not outlive.


def run_in_foreground(request: Request, on_ready: Callable[[], None]) -> None:
    if not importlib.util.find_spec("pyfuse3"):
        raise MountError(
            "Mounting needs Linux and pyfuse3. On Debian or Ubuntu, run "
            "`apt install fuse3 libfuse3-dev pkg-config gcc python3-dev` and install ctxfs with its [fuse] extra."
        )
    from overlay.config import config_for, load_config

    from .serve import serve

    config = config_for(request.sources) if request.sources else load_config(Path(request.config))
    os.chdir("/")  # Keep no directory busy.
    serve(config, Path(request.directory), request.allow_other, request.owner, on_ready)


def run_in_background(request: Request) -> "subprocess.Popen[bytes]":
    """Return once the tree answers. The request goes by pipe, because a URL in it may hold a password."""
    command = [sys.executable, "-P", "-m", __name__, request.directory]
    pipe = subprocess.PIPE
    daemon = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True)
    output = _converse(daemon, json.dumps(asdict(request)))
    if not output.endswith(READY):
        daemon.wait()
        raise MountError(output or "The daemon ended before it had mounted.")
    os.statvfs(request.directory)
    return daemon


def stop(daemon: "subprocess.Popen[bytes]", directory: Path) -> None:
    """Unmount, busy or not, and wait until the daemon has let go of its stores."""
    daemon.terminate()
    try:
        daemon.wait(10)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()
    if directory in our_mounts():
        unmount(directory, force=True)


def _converse(daemon: "subprocess.Popen[bytes]", message: str) -> str:
    assert daemon.stdin and daemon.stdout
    with daemon.stdin:
        daemon.stdin.write(message.encode())
    with daemon.stdout:
        return daemon.stdout.read().decode(errors="replace").strip()


def _leave_terminal() -> None:
    print(READY, flush=True)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    os.close(nowhere)


if __name__ == "__main__":
    from overlay.config import BadConfig

    try:
        run_in_foreground(Request(**json.load(sys.stdin)), _leave_terminal)
    except (BadConfig, MountError) as error:
        sys.exit(str(error))
    os._exit(0)  # Threads may still be waiting for a source that hangs.
