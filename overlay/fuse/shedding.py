"""Bounds the inodes of a long walk or a long life. The kernel keeps them until the machine is short of memory."""

import os
from contextlib import suppress
from itertools import islice

import pyfuse3
import trio

from overlay.tree import Leaf

from .inodes import Inode, Inodes

MAX_INODES = 60_000
POLL = 0.25
SWEEP_SECONDS = 30
SWEEP_SIZE = 5000


async def shed_inodes(inodes: Inodes) -> None:
    """Dropping a folder's name drops all that is unused below it, in one call."""
    while True:
        await trio.sleep(POLL)
        if len(known := inodes.by_number) > MAX_INODES:
            files = (inode for inode in known.values() if not inode.entry.is_folder)
            parents = {inode.parent for inode in islice(files, len(known) - MAX_INODES * 3 // 4)}
            folders = [known[number] for number in parents if number in known and number != pyfuse3.ROOT_INODE]
            await trio.to_thread.run_sync(_drop, folders, abandon_on_cancel=True)


async def shed_spent_inodes(inodes: Inodes) -> None:
    """An old answer, or a file of a replaced snapshot, serves nobody and keeps its data in memory."""
    while True:
        await trio.sleep(SWEEP_SECONDS)
        leaves = (inode for inode in inodes.by_number.values() if not inode.opens)
        spent = (
            each
            for each in leaves
            if isinstance(leaf := each.entry, Leaf) and (leaf.volatile or not leaf.scope.fresh_until)
        )
        await trio.to_thread.run_sync(_drop, list(islice(spent, SWEEP_SIZE)), abandon_on_cancel=True)


def _drop(inodes: list[Inode]) -> None:
    """But not a folder that a process stands in: its `pwd` would fail."""
    occupied = ""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            occupied += os.readlink(f"/proc/{pid}/cwd") + "/\0"
    for inode in inodes:
        if f"/{inode.entry.path}/" not in occupied:
            with suppress(OSError):
                pyfuse3.invalidate_entry(inode.parent, os.fsencode(inode.entry.name))
