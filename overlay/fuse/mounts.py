"""The system's list of our mounts, and unmounting. Needs no pyfuse3."""

import errno
import os
import re
import subprocess
from pathlib import Path

SUBTYPE = "ctxfs"


class MountError(Exception):
    pass


def canonical(directory: Path) -> Path:
    """Resolved, also where a dead mount makes `stat` fail."""
    return Path(os.path.realpath(directory))


def our_mounts() -> dict[Path, str]:
    """Each mount point, with its config's key."""
    table = Path("/proc/self/mounts")
    rows = (line.split() for line in table.read_bytes().splitlines()) if table.exists() else ()
    return {
        Path(os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), row[1]))): row[0].decode()
        for row in rows
        if row[2] == f"fuse.{SUBTYPE}".encode()
    }


def is_stale(directory: Path) -> bool:
    try:
        os.statvfs(directory)  # The kernel never answers this from its cache.
    except OSError as error:
        return error.errno in (errno.ENOTCONN, errno.ECONNABORTED)
    return False


def unmount(directory: Path, *, force: bool = False) -> None:
    if directory not in our_mounts():
        raise MountError(f"{directory} is not a ctxfs mount.")
    lazy = ["-z"] if force or is_stale(directory) else []
    done = subprocess.run(["fusermount3", "-u", *lazy, directory], capture_output=True, text=True)
    if done.returncode:
        advice = " Leave the directory and close its files, or add --force." if "busy" in done.stderr else ""
        raise MountError(f"{done.stderr.strip()}.{advice}")


def prepare(directory: Path) -> None:
    """Make the directory fit to be mounted on, clearing a mount left by a crash."""
    if directory in our_mounts():
        if not is_stale(directory):
            raise MountError(f"{directory} is mounted already. To stop it: ctxfs unmount {directory}")
        unmount(directory)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if any(directory.iterdir()):
            raise MountError(f"{directory} is not empty, and a mount would hide its files. Choose another.")
    except OSError as error:
        raise MountError(f"Cannot mount on {directory}: {error.strerror}.") from None
