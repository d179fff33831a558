"""The kernel's requests. Whatever the tree already knows is answered on the loop, with no thread."""

import errno
import functools
import os
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import pyfuse3
import trio
from pyfuse3 import (
    EntryAttributes,
    FileHandleT,
    FileInfo,
    FUSEError,
    InodeT,
    ReaddirToken,
    RequestContext,
)

from overlay.contract import SourceError
from overlay.stores.blobs import Blob
from overlay.tree import Entry, Folder, Leaf, NotFound, Tree
from overlay.tree.entry import Content
from overlay.tree.errors import DISK_FAULTS

from .inodes import HOLD_AFTER_STAT, HOLD_FOR_RETRY, Inode, Inodes
from .waiting import Workers

P = ParamSpec("P")
T = TypeVar("T")

TRUST, ORIGIN = b"user.ctxfs.trust", b"user.ctxfs.origin"


def handler(method: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Any exception but FUSEError would end the mount."""

    @functools.wraps(method)
    async def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await method(*args, **kwargs)
        except FUSEError:
            raise
        except NotFound:
            raise FUSEError(errno.ENOENT) from None
        except OSError as error:  # From the plain files of work/.
            assert isinstance(args[0], Operations)
            if error.errno in DISK_FAULTS:
                args[0].tree.stores.errors.record("work", error)
            raise FUSEError(error.errno or errno.EIO) from None
        except SourceError:  # The tree has put it in `.errors`.
            raise FUSEError(errno.EIO) from None
        except Exception as error:
            assert isinstance(args[0], Operations)
            args[0].tree.stores.errors.record(method.__name__, error)
            raise FUSEError(errno.EIO) from None

    return guarded


class OpenFile(NamedTuple):
    inode: Inode
    content: Content
    blob: Blob


@dataclass
class OpenDirectory(Generic[T]):
    """Its listing is made at `opendir`, because the kernel holds a lock during `readdir`, and again at a rewind."""

    inode: InodeT
    make: Callable[[], Awaitable[list[T]]]
    listing: list[T]
    has_begun: bool = False

    async def rest(self, start: int) -> Iterator[tuple[int, T]]:
        if self.has_begun and not start:
            self.listing = await self.make()
        self.has_begun = True
        return ((position, self.listing[position]) for position in range(start, len(self.listing)))


class Operations(pyfuse3.Operations):
    supports_dot_lookup = False

    def __init__(self, tree: Tree) -> None:
        super().__init__()
        self.tree = tree
        self.inodes = Inodes(tree)
        self.workers = Workers()
        self.opens = 0
        self._files: dict[int, OpenFile] = {}
        self._directories: dict[int, OpenDirectory[Entry]] = {}
        tree.on_refresh = self._invalidate_below

    @handler
    async def lookup(self, parent_inode: InodeT, name: bytes, ctx: RequestContext) -> EntryAttributes:
        folder, text = self._folder(parent_inode), os.fsdecode(name)
        entry = folder.ready_child(text)
        if entry is None and not folder.surely_lacks(text):
            entry = await self.workers.run(folder, ctx.pid, lambda: self._fresh(folder).lookup(text))
        if entry is None:
            self.tree.stores.errors.missing(f"{folder.path}/{text}".lstrip("/"), folder.names)
            raise FUSEError(errno.ENOENT)
        inode = self.inodes.attach(parent_inode, entry, ctx.pid)
        inode.lookups += 1
        return inode.attributes()

    async def forget(self, inode_list: Sequence[tuple[InodeT, int]]) -> None:
        for number, lookups in inode_list:
            if inode := self.inodes.by_number.get(number):
                self.inodes.forget(inode, lookups)

    @handler
    async def getattr(self, inode: InodeT, ctx: RequestContext) -> EntryAttributes:
        node = self.inodes.by_number[inode]
        leaf = node.entry
        if isinstance(leaf, Leaf) and not node.is_current and not node.opens:
            leaf.will_be_read()
            content = leaf.known or await self.workers.run(leaf, ctx.pid, leaf.content)
            self.inodes.hold(self.inodes.settle(node, leaf, content), ctx.pid, HOLD_AFTER_STAT)
        return node.attributes()

    @handler
    async def open(self, inode: InodeT, flags: int, ctx: RequestContext) -> FileInfo:
        node = self.inodes.by_number[inode]
        leaf, content = node.entry, node.content
        assert isinstance(leaf, Leaf)
        if leaf.refusal:
            raise self.tree.stores.errors.record(leaf.path, leaf.refusal)
        leaf.will_be_read()
        is_retry = self.inodes.take_held(node, ctx.pid)
        if not (content and node.is_current and (blob := leaf.open_ready(content))):
            content, blob = await self.workers.run(leaf, ctx.pid, leaf.open)
        if not (node.is_current and node.holds(content) and node.size_told):
            # `sendfile` and `mmap` trust the size that the kernel has. Bytes that we hand over extend it from 0.
            # Otherwise ESTALE makes it look the name up and try again.
            is_blank = node.content is None
            settled = self.inodes.settle(node, leaf, content)
            if settled is node and is_blank and blob.data:
                with suppress(OSError):
                    pyfuse3.notify_store(node.number, 0, blob.data)
                    node.size_told, node.pages_valid = True, content.failure is None
            if settled is not node or not (node.size_told or is_retry):
                blob.close()
                self.inodes.hold(settled, ctx.pid, HOLD_FOR_RETRY)
                raise FUSEError(errno.ESTALE)

        self.tree.work.note_read(leaf, ctx.pid, "")
        direct = not node.size_told or content.failure is not None
        handle = self.new_handle()
        self._files[handle] = OpenFile(node, content, blob)
        info = FileInfo(handle, direct_io=direct, keep_cache=node.pages_valid)
        node.opens += 1
        node.pages_valid = node.pages_valid or not direct
        return info

    @handler
    async def read(self, fh: FileHandleT, off: int, size: int) -> bytes:
        inode, content, blob = self._files[fh]
        if content.failure and off >= content.size:
            raise FUSEError(errno.EIO)
        size = max(0, min(size, content.size - off))
        data = blob.read_ready(off, size)
        if data is None or len(data) < size:
            with inode.entry.scope.guard(inode.entry.path):
                data = await trio.to_thread.run_sync(blob.read, off, size)
                if len(data) < size:
                    raise SourceError("the cached copy was cut short")
        return data

    @handler
    async def release(self, fh: FileHandleT) -> None:
        inode, _, blob = self._files.pop(fh)
        inode.opens -= 1
        blob.close()

    @handler
    async def opendir(self, inode: InodeT, ctx: RequestContext) -> FileHandleT:
        make, handle = functools.partial(self._entries, inode, ctx.pid), self.new_handle()
        self._directories[handle] = OpenDirectory(inode, make, await make())
        return handle

    @handler
    async def readdir(self, fh: FileHandleT, start_id: int, token: ReaddirToken) -> None:
        directory = self._directories[fh]
        for position, entry in await directory.rest(start_id):
            if not self.reply(token, directory.inode, entry, position):
                return

    @handler
    async def releasedir(self, fh: FileHandleT) -> None:
        del self._directories[fh]

    @handler
    async def getxattr(self, inode: InodeT, name: bytes, ctx: RequestContext) -> bytes:
        if name not in (TRUST, ORIGIN) or inode not in self.inodes.by_number:
            raise FUSEError(pyfuse3.ENOATTR)
        entry = self.inodes.by_number[inode].entry
        return (entry.trust if name == TRUST else entry.origin).encode(errors="replace")

    def new_handle(self) -> FileHandleT:
        self.opens += 1
        return FileHandleT(self.opens)

    def reply(self, token: ReaddirToken, parent: InodeT, entry: Entry, position: int) -> bool:
        """Add an entry to a `readdir`, if there is room."""
        inode = self.inodes.attach(parent, entry)
        was_told = inode.size_told
        if not pyfuse3.readdir_reply(token, os.fsencode(entry.name), inode.attributes(), position + 1):
            inode.size_told = was_told
            self.inodes.forget(inode, 0)
            return False
        inode.lookups += 1
        return True

    def invalidate_top(self, retired: Sequence[Folder]) -> None:
        """After a change of config: the indexes above the sources, and all of each source that was replaced."""
        for folder in retired:
            self._invalidate_below(folder)
        gone = {folder.path for folder in retired}
        for inode in list(self.inodes.by_number.values()):
            entry = inode.entry
            if entry.path in gone or (entry.name.startswith("README") and entry.folder_path in ("", *self.tree.zones)):
                with suppress(OSError):
                    pyfuse3.invalidate_entry(inode.parent, os.fsencode(entry.name))

    async def _entries(self, inode: InodeT, pid: int) -> list[Entry]:
        folder = self._folder(inode)
        listing = folder.ready_listing() or await self.workers.run(folder, pid, lambda: self._fresh(folder).preload())
        if folder.scope.source:  # Names hold titles.
            self.tree.work.note_read(folder, pid, "")
        return list(listing.entries.values())

    def _folder(self, inode: InodeT) -> Folder:
        folder = self.inodes.by_number[inode].entry
        assert isinstance(folder, Folder)
        return folder

    def _fresh(self, folder: Folder) -> Folder:
        """A shell can sit in a directory long after its snapshot has expired."""
        if folder.scope.time_left():
            return folder
        fresh = self.tree.resolve(folder.path)
        if not isinstance(fresh, Folder):
            raise FUSEError(errno.ENOTDIR)
        return fresh

    def _invalidate_below(self, folder: Folder) -> None:
        """Drop the kernel's names before their timeouts. It blocks on the kernel, so it runs in a worker."""
        self.inodes.drop_holds()
        for inode in self.inodes.below(folder.path):
            entry = inode.entry
            if isinstance(entry, Leaf) and entry.volatile:
                continue
            if entry.is_folder:  # Dropping the name of one that lives on would break `pwd` inside it.
                with suppress(NotFound, SourceError):
                    if self.tree.resolve(entry.path).is_folder:
                        continue
            with suppress(OSError):
                pyfuse3.invalidate_entry(inode.parent, os.fsencode(entry.name))
