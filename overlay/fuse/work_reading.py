"""Reading `work/`: its plain files pass through, and its generated ones come from the tree.

Calls on the local disk take microseconds, so they run on the loop. Copies and `fsync` do not.
"""

import errno
import os
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import pyfuse3
from pyfuse3 import ROOT_INODE, EntryAttributes, FileHandleT, FileInfo, FUSEError, InodeT, ReaddirToken
from pyfuse3 import RequestContext as Caller

from overlay.tree import Entry, Tree
from overlay.tree.trust import AGENT_WRITTEN
from overlay.tree.work import WorkFolder
from overlay.tree.work.nodes import content_version
from overlay.work.directory import PRIVATE, RESERVED, shown
from overlay.work.processes import Process
from overlay.work.readers import reader_name

from .operations import ORIGIN, TRUST, OpenDirectory, Operations, handler
from .plain import FIRST_NUMBER, Handle, Plain, Plains, attributes, path_of

OUR_XATTRS = b"user.ctxfs."


class WorkReading(Operations):
    def __init__(self, tree: Tree) -> None:
        super().__init__(tree)
        self.work, self.store = tree.work, tree.work.store
        self.directory = self.store.directory
        self.plains = Plains(self.directory)
        self.handles: dict[int, Handle] = {}
        self.hidden: dict[tuple[int, str], float] = {}  # Generated files that were just "deleted", and until when.
        self._listings: dict[int, OpenDirectory[str]] = {}

    @handler
    async def lookup(self, parent_inode: InodeT, name: bytes, ctx: Caller) -> EntryAttributes:
        if parent_inode < FIRST_NUMBER and (parent_inode != ROOT_INODE or name != b"work"):
            return await super().lookup(parent_inode, name, ctx)
        if parent_inode == ROOT_INODE:
            return await self.getattr(self.plains.top.number, ctx)
        parent, text = self.plains.by_number[parent_inode], os.fsdecode(name)
        place = (*parent.place, text)
        if place != (PRIVATE,) and (status := self.directory.stat(place)):
            return self.found(parent, text, status)
        self.plains.unname(parent, text)
        if entry := self.generated(parent, text, ctx.pid):
            inode = self.inodes.attach(parent_inode, entry, ctx.pid)
            inode.lookups += 1
            return inode.attributes()
        self.tree.stores.errors.missing(shown(place), lambda: WorkFolder(self.work, place[:-1]).names())
        raise FUSEError(errno.ENOENT)

    async def forget(self, inode_list: Sequence[tuple[InodeT, int]]) -> None:
        for number, lookups in inode_list:
            if node := self.plains.by_number.get(number):
                self.plains.forget(node, lookups)
        await super().forget(inode_list)

    @handler
    async def getattr(self, inode: InodeT, ctx: Caller) -> EntryAttributes:
        if inode < FIRST_NUMBER:
            return await super().getattr(inode, ctx)
        node = self.plains.by_number[inode]
        if node.handles:
            return attributes(node, os.fstat(node.handles[0].fd))
        with self.plains.pin(node) as fd:
            return attributes(node, os.fstat(fd))

    @handler
    async def readlink(self, inode: InodeT, ctx: Caller) -> bytes:
        with self.plains.pin(self.plains.by_number[inode]) as fd:
            return os.readlink(b"", dir_fd=fd)

    @handler
    async def read(self, fh: FileHandleT, off: int, size: int) -> bytes:
        if handle := self.handles.get(fh):
            return os.pread(handle.fd, size, off)
        return await super().read(fh, off, size)

    @handler
    async def opendir(self, inode: InodeT, ctx: Caller) -> FileHandleT:
        if inode < FIRST_NUMBER:
            return await super().opendir(inode, ctx)
        make, number = partial(self._names, self.plains.by_number[inode], ctx.pid), self.new_handle()
        self._listings[number] = OpenDirectory(inode, make, await make())
        return number

    @handler
    async def readdir(self, fh: FileHandleT, start_id: int, token: ReaddirToken) -> None:
        if fh not in self._listings:
            return await super().readdir(fh, start_id, token)
        parent, rest = self.plains.by_number[self._listings[fh].inode], await self._listings[fh].rest(start_id)
        with self.directory.folder(parent.place) as folder:
            for position, name in rest:
                try:
                    status = os.lstat(name, dir_fd=folder)
                except FileNotFoundError:
                    entry = self.generated(parent, name, 0) if name == "README.md" else None
                    if entry and not self.reply(token, parent.number, entry, position):
                        return None
                    continue
                node = self.plains.attach(parent, name, status)
                if not pyfuse3.readdir_reply(token, os.fsencode(name), attributes(node, status), position + 1):
                    return self.plains.forget(node, 0)
                node.lookups += 1
        return None

    def reply(self, token: ReaddirToken, parent: InodeT, entry: Entry, position: int) -> bool:
        if not isinstance(entry, WorkFolder):
            return super().reply(token, parent, entry, position)
        with self.directory.folder(()) as top:
            return pyfuse3.readdir_reply(token, b"work", attributes(self.plains.top, os.fstat(top)), position + 1)

    @handler
    async def releasedir(self, fh: FileHandleT) -> None:
        if not self._listings.pop(fh, None):
            await super().releasedir(fh)

    @handler
    async def fsyncdir(self, fh: FileHandleT, datasync: bool) -> None:
        if fh in self._listings:
            with self.directory.folder(self.plains.by_number[self._listings[fh].inode].place) as folder:
                await self.workers.run(self.tree, 0, lambda: os.fsync(folder))

    @handler
    async def getxattr(self, inode: InodeT, name: bytes, ctx: Caller) -> bytes:
        if inode < FIRST_NUMBER or not name.startswith(b"user."):
            return await super().getxattr(inode, name, ctx)
        node = self.plains.by_number[inode]
        with self.plains.pin(node) as fd:
            if not name.startswith(OUR_XATTRS):
                return os.getxattr(path_of(fd), name)
            origins = self.origins(node, path_of(fd))
        if name not in (TRUST, ORIGIN):
            raise FUSEError(pyfuse3.ENOATTR)
        trust, origin = ("untrusted", ", ".join(origins)) if origins else (AGENT_WRITTEN, "not verified")
        return (trust if name == TRUST else origin).encode()

    @handler
    async def listxattr(self, inode: InodeT, ctx: Caller) -> Sequence[bytes]:
        names = []
        if inode >= FIRST_NUMBER:
            if self.plains.by_number[inode].key[2] not in (stat.S_IFREG, stat.S_IFDIR):
                return []
            with self.plains.pin(self.plains.by_number[inode]) as fd, suppress(OSError):
                names = [os.fsencode(name) for name in os.listxattr(path_of(fd)) if name.startswith("user.")]
        return [TRUST, ORIGIN, *(name for name in names if not name.startswith(OUR_XATTRS))]

    def found(self, parent: Plain, name: str, status: os.stat_result) -> EntryAttributes:
        node = self.plains.attach(parent, name, status)
        node.lookups += 1
        return attributes(node, status)

    def generated(self, parent: Plain, name: str, pid: int) -> Entry | None:
        if parent.is_read_only or self.hidden.get((parent.number, name), 0) > time.monotonic():
            return None
        if not name.endswith((".md", ".csv", ".jsonl", ".search", ".manifest")):  # Spares most new files the cost.
            return None
        return WorkFolder(self.work, parent.place).generated(name, reader_name(pid))

    def origins(self, node: Plain, file: int | str) -> list[str]:
        return self.store.origins(node.place if node.names else (), file) if node.key[2] == stat.S_IFREG else []

    def opened(self, node: Plain, fd: int, flags: int, pid: int, writer: Process | None) -> tuple[Handle, FileInfo]:
        handle, status = Handle(node, fd, flags, pid, writer), os.fstat(fd)
        version = content_version(status)
        if flags & os.O_ACCMODE != os.O_WRONLY:
            if origins := self.origins(node, fd):
                self.work.readers.exposed(pid, origins)
            if node.names and not handle.overwrites and not any(step.startswith(".") for step in node.place):
                self.work.readers.has_read(reader_name(pid), shown(node.place), version)
        number = self.new_handle()
        self.handles[number] = handle
        node.handles.append(handle)
        cached, node.cached = node.cached, f"{version}-{status.st_ctime_ns}"
        return handle, FileInfo(number, keep_cache=cached == node.cached)

    async def _names(self, node: Plain, pid: int) -> list[str]:
        with self.plains.pin(node) as fd:
            names = await self.workers.run(self.tree, pid, lambda: os.listdir(path_of(fd)))
        names = [name for name in names if name not in RESERVED] if node is self.plains.top else names
        if "README.md" not in names and node.orphan is None and self.generated(node, "README.md", pid):
            names.append("README.md")
        return names
