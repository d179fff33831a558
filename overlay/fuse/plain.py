"""The kernel's inodes for the plain files of `work/`. Each knows its names, and is found again through them."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from mmap import PAGESIZE

import trio
from pyfuse3 import EntryAttributes, FUSEError, InodeT

from overlay.work.directory import RESERVED, Descriptor, Directory, Place
from overlay.work.processes import Process

FIRST_NUMBER = 2**48  # Those below are the tree's.
TIMEOUT = 1.0  # A change behind the mount's back shows within this.

Name = tuple["Plain", str]


class Plain:
    __slots__ = ("cached", "children", "handles", "key", "lookups", "names", "number", "orphan")

    def __init__(self, number: int, key: tuple[int, ...]) -> None:
        self.number, self.key = InodeT(number), key
        self.names: list[Name] = []
        self.children: dict[str, Plain] = {}
        self.handles: list[Handle] = []
        self.lookups = 0
        self.cached = ""  # The version whose pages the kernel has.
        self.orphan: int | None = None  # A descriptor, once it has lost its last name.

    @property
    def place(self) -> Place:
        steps, node = [], self
        while node.number != FIRST_NUMBER:
            if not node.names:
                raise FUSEError(errno.ENOENT if node.orphan else errno.ESTALE)
            node, name = node.names[-1]
            steps.append(name)
        return tuple(reversed(steps))

    @property
    def is_read_only(self) -> bool:
        return bool(self.key[3])


class Handle:
    """An open file."""

    def __init__(self, node: Plain, fd: int, flags: int, pid: int, writer: Process | None) -> None:
        self.node, self.fd, self.flags, self.pid, self.writer = node, fd, flags, pid, writer
        self.checked: object = None  # The readers' stamp when its writer's origins were last added.
        self.unsaved = 0  # Writing below this offset destroys bytes of which no version has been kept.
        self.has_written = False
        self.closed = trio.Event()

    @property
    def overwrites(self) -> bool:
        return bool(self.flags & os.O_TRUNC) and self.flags & os.O_ACCMODE != os.O_RDONLY

    def appends(self, offset: int, size: int) -> bool:
        """If so the disk finds the end, which another mount may have moved. A mapping's pages come this way too."""
        if not self.flags & os.O_APPEND:
            return False
        may_be_pages = self.flags & os.O_ACCMODE == os.O_RDWR and offset % PAGESIZE == 0
        return not (may_be_pages and offset + size <= os.fstat(self.fd).st_size)


class Plains:
    def __init__(self, directory: Directory) -> None:
        self.directory = directory
        self.top = Plain(FIRST_NUMBER, (0, 0, stat.S_IFDIR, False))
        self.by_number: dict[int, Plain] = {FIRST_NUMBER: self.top}
        self._by_key: dict[tuple[int, ...], Plain] = {}
        self._numbers = count(FIRST_NUMBER + 1)

    def attach(self, parent: Plain, name: str, status: os.stat_result) -> Plain:
        is_read_only = parent.is_read_only or (parent is self.top and name in RESERVED)
        key = (status.st_dev, status.st_ino, stat.S_IFMT(status.st_mode), is_read_only)
        node = parent.children.get(name)
        if not node or node.key != key:
            self.unname(parent, name)
            node = self._by_key.get(key)
            if not node or node.orphan or stat.S_ISDIR(status.st_mode) or (status.st_nlink == 1 and not node.handles):
                node = self._by_key[key] = Plain(next(self._numbers), key)  # The disk may have reused the number.
                self.by_number[node.number] = node
            self.name(node, parent, name)
        return node

    def name(self, node: Plain, parent: Plain, name: str) -> None:
        node.names.append((parent, name))
        parent.children[name] = node

    def unname(self, parent: Plain, name: str) -> Plain | None:
        if node := parent.children.pop(name, None):
            node.names.remove((parent, name))
        return node

    def remove(self, parent: Plain, name: str, removal: Callable[[], None]) -> None:
        """As on a disk, whoever has already found the file can still use it."""
        if not (node := parent.children.get(name)):
            return removal()
        with self.pin(node) as fd:
            removal()
            self.unname(parent, name)
            if not node.names and node.orphan is None:
                node.orphan = os.dup(fd)
        return None

    def pin(self, node: Plain) -> Descriptor:
        """A descriptor of the very file. ESTALE makes the kernel look its name up again."""
        if node.orphan is not None:
            return Descriptor(os.dup(node.orphan))
        if node is self.top:
            return self.directory.folder(())
        for parent, name in reversed(node.names):
            with suppress(FileNotFoundError, NotADirectoryError):
                fd = self.directory.open((*parent.place, name), os.O_PATH)
                status = os.fstat(fd)
                if (status.st_dev, status.st_ino, stat.S_IFMT(status.st_mode)) == node.key[:3]:
                    return fd
                os.close(fd)
        if node.handles:
            return Descriptor(os.dup(node.handles[0].fd))
        raise FUSEError(errno.ESTALE)

    def forget(self, node: Plain, lookups: int) -> None:
        node.lookups -= lookups
        if node.lookups <= 0 and node is not self.top:
            for parent, name in node.names:
                del parent.children[name]
            node.names = []
            for name in list(node.children):  # A hard link may live on elsewhere.
                self.unname(node, name)
            del self.by_number[node.number]
            if self._by_key.get(node.key) is node:
                del self._by_key[node.key]
            if node.orphan is not None:
                os.close(node.orphan)


def attributes(node: Plain, status: os.stat_result) -> EntryAttributes:
    found = EntryAttributes()
    found.st_ino = node.number
    found.entry_timeout = found.attr_timeout = 0 if node.is_read_only else TIMEOUT
    found.st_mode, found.st_uid, found.st_gid = status.st_mode, status.st_uid, status.st_gid
    found.st_nlink = status.st_nlink if node.names or node.orphan is None else 0
    found.st_size, found.st_blocks, found.st_blksize = status.st_size, status.st_blocks, 128 * 1024
    found.st_atime_ns, found.st_mtime_ns, found.st_ctime_ns = status.st_atime_ns, status.st_mtime_ns, status.st_ctime_ns
    return found


def path_of(fd: int) -> str:
    """For the calls that refuse an O_PATH descriptor. It leads to that file, and follows no link."""
    return f"/proc/self/fd/{fd}"
