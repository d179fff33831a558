"""Who is calling: names for a process, its ancestors and its Unix session that no later process can have."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple


class Process(NamedTuple):
    name: str
    parent: int
    session: int
    started: int  # Clock ticks since boot.


@cache
def machine() -> str:
    """Process ids mean something only within one boot and one namespace."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot:
        return f"{boot.read().strip()} {os.readlink('/proc/self/ns/pid')}"
    return ""


def process(pid: int) -> Process | None:
    """`pid` may be a thread's. None if it has gone, or is 0: a caller that this namespace cannot see."""
    try:
        fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
        if (
            int(fields[17]) > 1
            and (leader := int(_read(f"/proc/{pid}/status").partition(b"\nTgid:")[2].split()[0])) != pid
        ):
            return process(leader)
        return Process(f"process {pid} {int(fields[19])}", int(fields[1]), int(fields[3]), int(fields[19]))
    except (OSError, IndexError):
        return None


def ticks_now() -> int:
    """On the scale of `Process.started`."""
    return int(time.clock_gettime(time.CLOCK_BOOTTIME) * os.sysconf("SC_CLK_TCK")) if machine() else 0


def lineage(first: Process | None) -> Iterator[Process]:
    while first:
        yield first
        first = process(first.parent)


def living() -> list[Process]:
    return [found for name in os.listdir("/proc") if name.isdigit() and (found := process(int(name)))]


def _read(path: str) -> bytes:
    fd = os.open(path, os.O_RDONLY)
    try:
        return os.read(fd, 2048)
    finally:
        os.close(fd)
