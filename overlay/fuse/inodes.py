"""Inodes, and the rule that makes the kernel's caches safe.

An inode is bound to one content. It is bound anew only while nobody has it open, and then its cached pages are
dropped at the next open. If somebody has, the path moves to a new inode and they keep the old one.
"""

import os
import stat
import time
from collections import OrderedDict
from itertools import count

from pyfuse3 import ROOT_INODE, EntryAttributes, InodeT

from overlay.tree import Entry, Leaf
from overlay.tree.entry import Content

MAX_TIMEOUT = 3600.0
HOLD_AFTER_STAT = 0.4  # With a local source's ttl, this stays within a second.
HOLD_FOR_RETRY = 5.0
_NOT_HELD = (None, 0.0)
_UID, _GID = os.getuid(), os.getgid()


class Inode:
    __slots__ = (
        "content",
        "entry",
        "held_until",
        "is_current",
        "lookups",
        "number",
        "opens",
        "pages_valid",
        "parent",
        "size_told",
    )

    def __init__(self, number: InodeT, parent: InodeT, entry: Entry) -> None:
        self.number, self.parent, self.entry = number, parent, entry
        self.lookups = self.opens = 0
        self.content: Content | None = None
        self.is_current = False  # `content` is what `entry` holds.
        self.size_told = False  # The kernel has been sent the size of `content`.
        self.pages_valid = False
        self.held_until = 0.0

    def holds(self, content: Content | None) -> bool:
        return content is not None and self.content is not None and content.digest == self.content.digest

    def bind(self, entry: Entry, content: Content | None) -> None:
        self.entry, self.is_current = entry, content is not None
        if content is not None:
            if not self.holds(content):
                self.size_told = self.pages_valid = False
            elif self.content:  # The same bytes keep their mtime, and so their pages.
                content = content._replace(mtime_ns=self.content.mtime_ns)
            self.content = content

    def may_take(self, content: Content | None) -> bool:
        return self.holds(content) or not (self.opens or time.monotonic() < self.held_until)

    def attributes(self) -> EntryAttributes:
        entry, attributes = self.entry, EntryAttributes()
        timeout = min(entry.scope.time_left(), MAX_TIMEOUT)
        attributes.st_ino = self.number
        attributes.st_uid, attributes.st_gid = _UID, _GID
        attributes.entry_timeout = 0 if isinstance(entry, Leaf) and entry.volatile else timeout
        attributes.st_blksize = 128 * 1024
        mtime_ns = entry.mtime_ns
        if entry.is_folder:
            attributes.st_mode = stat.S_IFDIR | 0o755
            attributes.attr_timeout = timeout
        else:
            attributes.st_mode = (
                stat.S_IFREG | 0o644
            )  # As on a read-only disk. `cp` keeps the mode, and a copy is for editing.
            # With no timeout the kernel asks again before it shows a size, and `getattr` then renders the file.
            attributes.attr_timeout = timeout if self.is_current else 0
            _, size, mtime_ns, _ = self.content or ("", 0, mtime_ns, None)  # The likely mtime: a change drops pages.
            attributes.st_size, attributes.st_blocks = size, (size + 511) // 512
            self.size_told = self.content is not None
        attributes.st_atime_ns = attributes.st_mtime_ns = attributes.st_ctime_ns = mtime_ns
        return attributes


class Inodes:
    def __init__(self, root: Entry) -> None:
        self.by_number = {ROOT_INODE: Inode(ROOT_INODE, ROOT_INODE, root)}
        self._by_path: dict[str, Inode] = {}
        self._held: OrderedDict[tuple[int, str], tuple[Inode, float]] = OrderedDict()  # By caller and path.
        self._numbers = count(ROOT_INODE + 1)

    def attach(self, parent: InodeT, entry: Entry, pid: int = -1) -> Inode:
        """The inode for an entry that a lookup or a listing has just found."""
        held, until = self._held.get((pid, entry.path), _NOT_HELD)
        if held and time.monotonic() < until:
            self.by_number[held.number] = held  # The kernel may have forgotten it meanwhile, and its parent too.
            self._by_path.setdefault(entry.path, held)
            held.parent = parent
            return held
        inode = self._by_path.get(entry.path)
        content = entry.known if isinstance(entry, Leaf) else None
        if inode and inode.entry.is_folder == entry.is_folder:
            inode.parent = parent
            if inode.is_current and inode.entry is entry:
                return inode
            if entry.is_folder or inode.may_take(content):
                inode.bind(entry, content)
                return inode
        inode = self._new(parent, entry, content)
        self.by_number[inode.number] = self._by_path[entry.path] = inode
        return inode

    def settle(self, inode: Inode, leaf: Leaf, content: Content) -> Inode:
        """Bind what was just rendered. If another version has taken the inode meanwhile, this gives a new one."""
        if not inode.may_take(content):
            return self._new(inode.parent, leaf, content)
        inode.bind(leaf, content)
        return inode

    def hold(self, inode: Inode, pid: int, seconds: float) -> None:
        """Keep it for this caller's `open`. The kernel retries only once, so that must succeed whatever others do."""
        now = time.monotonic()
        while self._held and next(iter(self._held.values()))[1] < now:
            self._held.popitem(last=False)
        self._held[pid, inode.entry.path] = inode, now + seconds
        inode.held_until = max(inode.held_until, now + seconds)

    def take_held(self, inode: Inode, pid: int) -> bool:
        return self._held.pop((pid, inode.entry.path), _NOT_HELD)[0] is inode

    def drop_holds(self) -> None:
        self._held = OrderedDict()

    def _new(self, parent: InodeT, entry: Entry, content: Content | None) -> Inode:
        inode = Inode(InodeT(next(self._numbers)), parent, entry)
        inode.bind(entry, content)
        return inode

    def forget(self, inode: Inode, lookups: int) -> None:
        inode.lookups -= lookups
        if inode.lookups <= 0 and inode.number != ROOT_INODE:
            if self._by_path.get(inode.entry.path) is inode:
                del self._by_path[inode.entry.path]
            del self.by_number[inode.number]

    def below(self, path: str) -> list[Inode]:
        return [inode for known, inode in list(self._by_path.items()) if known.startswith(f"{path}/")]
