"""Bounds the inodes of a long walk. The kernel would keep them all until the machine ran short of memory."""

import os
from contextlib import suppress
from itertools import islice

import pyfuse3
import trio

from .inodes import Inode, Inodes

MAX_INODES = 60_000
POLL = 0.25


async def shed_inodes(inodes: Inodes) -> None:
    """Dropping a folder's name drops all that is unused below it, in one call."""
    while True:
        await trio.sleep(POLL)
        if len(known := inodes.by_number) > MAX_INODES:
            files = (inode for inode in known.values() if not inode.entry.is_folder)
            parents = {inode.parent for inode in islice(files, len(known) - MAX_INODES * 3 // 4)}
            folders = [known[number] for number in parents if number in known and number != pyfuse3.ROOT_INODE]
            await trio.to_thread.run_sync(_drop, folders, abandon_on_cancel=True)


def _drop(folders: list[Inode]) -> None:
    """But not one that a process stands in: its `pwd` would fail."""
    occupied = ""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            occupied += os.readlink(f"/proc/{pid}/cwd") + "/\0"
    for inode in folders:
        if f"/{inode.entry.path}/" not in occupied:
            with suppress(OSError):
                pyfuse3.invalidate_entry(inode.parent, os.fsencode(inode.entry.name))
