"""The system's list of our mounts, and unmounting. Needs no pyfuse3."""

import errno
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

SUBTYPE = "ctxfs"


class MountError(Exception):
    pass


def canonical(directory: Path) -> Path:
    """Resolved, also where a dead mount makes `stat` fail."""
    return Path(os.path.realpath(directory))


def our_mounts() -> dict[Path, str]:
    """Each mount point, with its config's key."""
    return {directory: key for directory, key, _ in _table()}


def device_at(directory: Path) -> str:
    """Tells one of our mounts from a later one in the same place. `stat` would have to ask its daemon."""
    return {place: device for place, _, device in _table()}.get(directory, "")


def _table() -> Iterator[tuple[Path, str, str]]:
    table = Path("/proc/self/mountinfo")
    for row in map(bytes.split, table.read_bytes().splitlines() if table.exists() else ()):
        kind, key, *_ = row[row.index(b"-", 6) + 1 :]
        if kind == f"fuse.{SUBTYPE}".encode():
            place = re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), row[4])
            yield Path(os.fsdecode(place)), key.decode(), row[2].decode()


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
