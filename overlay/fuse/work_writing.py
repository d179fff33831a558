"""Writing the content of files in `work/`. A mark always comes before the bytes, and a version before the loss."""

import errno
import os
import stat

import trio
from pyfuse3 import EntryAttributes, FileHandleT, FileInfo, FUSEError, InodeT, SetattrFields
from pyfuse3 import RequestContext as Caller

from overlay.contract import SourceError
from overlay.work.directory import RESERVED, shown
from overlay.work.marks import add_origins
from overlay.work.processes import Process, process
from overlay.work.store import origins_by_place

from .operations import handler
from .plain import FIRST_NUMBER, Handle, Plain, attributes, path_of
from .work_reading import OUR_XATTRS, WorkReading

OVERWRITER_PATIENCE = 5.0
MAX_EDITED_VERSION = 8 * 2**20  # A larger file that is changed in place, such as a database, is not copied first.
PERMISSIONS = 0o1777  # Never setuid or setgid: with --allow-other, the file's owner is not its writer.
_COPIED_ON_THE_LOOP = 256 * 1024


class WorkWriting(WorkReading):
    def writable(self, inode: InodeT, name: bytes | None = None) -> Plain:
        node = self.plains.by_number.get(inode)
        if not node or node.is_read_only or (node is self.plains.top and name and os.fsdecode(name) in RESERVED):
            raise FUSEError(errno.EROFS)
        return node

    @handler
    async def access(self, inode: InodeT, mode: int, ctx: Caller) -> bool:
        if mode & os.W_OK and not self._is_replaceable(inode):
            self.writable(inode)
        if inode < FIRST_NUMBER:
            return not mode & os.X_OK or self.inodes.by_number[inode].entry.is_folder
        with self.plains.pin(self.plains.by_number[inode]) as fd:
            return os.access(path_of(fd), mode)

    @handler
    async def open(self, inode: InodeT, flags: int, ctx: Caller) -> FileInfo:
        will_write = flags & (os.O_ACCMODE | os.O_TRUNC)
        if inode < FIRST_NUMBER and not will_write:
            return await super().open(inode, flags, ctx)
        if self._is_replaceable(inode):  # A README that the user writes wins.
            generated = self.inodes.by_number[inode]
            place = (*self.plains.by_number[generated.parent].place, generated.entry.name)
            os.close(self.directory.open(place, os.O_WRONLY | os.O_CREAT, 0o666))
            raise FUSEError(errno.ESTALE)
        node = self.writable(inode) if will_write else self.plains.by_number[inode]
        writer = process(ctx.pid) if will_write else None
        if flags & os.O_TRUNC:
            await self._wait_for_overwriter(node, writer)
        if will_write and node.orphan is not None:  # It may be a version in the history by now.
            raise FUSEError(errno.ESTALE)
        with self.plains.pin(node) as pinned:
            fd = os.open(path_of(pinned), flags & os.O_ACCMODE)
        handle, info = self.opened(node, fd, flags, ctx.pid, writer)
        try:
            handle.unsaved = os.fstat(fd).st_size
            if handle.overwrites:
                await self._truncate(handle, 0)
        except BaseException:
            await self.release(info.fh)
            raise
        return info

    @handler
    async def create(
        self, parent_inode: InodeT, name: bytes, mode: int, flags: int, ctx: Caller
    ) -> tuple[FileInfo, EntryAttributes]:
        parent, text = self.writable(parent_inode, name), os.fsdecode(name)
        place = (*parent.place, text)
        try:
            fd = self.directory.open(place, flags & os.O_ACCMODE | os.O_CREAT | os.O_EXCL, mode & PERMISSIONS)
        except FileExistsError:  # Made behind the mount's back just now.
            raise FUSEError(errno.EEXIST if flags & os.O_EXCL else errno.ESTALE) from None
        if stat.S_IMODE(os.fstat(fd).st_mode) != mode & PERMISSIONS:  # The caller's umask counts, and ours does not.
            os.fchmod(fd, mode & PERMISSIONS)
        entry = self.found(parent, text, os.fstat(fd))
        handle, info = self.opened(parent.children[text], fd, flags, ctx.pid, process(ctx.pid))
        self.tree.stores.errors.not_missing(shown(place))
        self._mark(handle)
        return info, entry

    @handler
    async def write(self, fh: FileHandleT, off: int, buf: bytes) -> int:
        handle = self.handles[fh]
        appends = handle.appends(off, len(buf))
        if off < handle.unsaved <= MAX_EDITED_VERSION and not appends:
            await self._keep_version(handle)
        self._mark(handle)
        return os.pwritev(handle.fd, [buf], off, os.RWF_APPEND * appends)

    @handler
    async def fsync(self, fh: FileHandleT, datasync: bool) -> None:
        if handle := self.handles.get(fh):
            await trio.to_thread.run_sync(os.fsync, handle.fd)  # Never only the data: the mark must last too.

    @handler
    async def release(self, fh: FileHandleT) -> None:
        if not (handle := self.handles.pop(fh, None)):
            return await super().release(fh)
        node = handle.node
        node.handles.remove(handle)
        handle.closed.set()
        try:
            if handle.has_written and node.names:
                size, origins = os.fstat(handle.fd).st_size, self.origins(node, handle.fd)
                self.store.record("wrote", node.place, bytes=size, untrusted=bool(origins))
        finally:
            os.close(handle.fd)
        return None

    @handler
    async def setattr(
        self, inode: InodeT, attr: EntryAttributes, fields: SetattrFields, fh: FileHandleT | None, ctx: Caller
    ) -> EntryAttributes:
        if self._is_replaceable(inode) and not fields.update_size:  # `cp -a` and `rsync` set the times of a README.
            return await self.getattr(inode, ctx)
        node = self.writable(inode)
        if fields.update_size:
            number = fh if fh in self.handles and fh else (await self.open(inode, os.O_WRONLY, ctx)).fh
            try:
                await self._truncate(self.handles[number], attr.st_size)
            finally:
                if number != fh:
                    await self.release(number)
        with self.plains.pin(node) as fd:
            status, path = os.fstat(fd), path_of(fd)
            if fields.update_mode:
                os.chmod(path, attr.st_mode & PERMISSIONS)
            if fields.update_uid or fields.update_gid:
                if ctx.uid not in (0, os.getuid()):
                    raise FUSEError(errno.EPERM)
                os.chown(path, attr.st_uid if fields.update_uid else -1, attr.st_gid if fields.update_gid else -1)
            if fields.update_atime or fields.update_mtime:
                accessed = attr.st_atime_ns if fields.update_atime else status.st_atime_ns
                os.utime(path, ns=(accessed, attr.st_mtime_ns if fields.update_mtime else status.st_mtime_ns))
            return attributes(node, os.fstat(fd))

    @handler
    async def setxattr(self, inode: InodeT, name: bytes, value: bytes, ctx: Caller) -> None:
        with self.plains.pin(self.writable(inode)) as fd:
            if not name.startswith(b"user."):
                raise FUSEError(errno.ENOTSUP)
            if not name.startswith(OUR_XATTRS):  # `cp -a` and `rsync -X` copy ours, which must not fail them.
                os.setxattr(path_of(fd), name, value)

    @handler
    async def removexattr(self, inode: InodeT, name: bytes, ctx: Caller) -> None:
        with self.plains.pin(self.writable(inode)) as fd:
            if name.startswith(OUR_XATTRS):
                raise FUSEError(errno.EPERM)
            if not name.startswith(b"user."):
                raise FUSEError(errno.ENODATA)
            os.removexattr(path_of(fd), name)

    def _is_replaceable(self, inode: InodeT) -> bool:
        generated = self.inodes.by_number.get(inode)
        if not generated or generated.parent < FIRST_NUMBER:
            return False
        return not generated.entry.is_folder and generated.entry.name not in RESERVED

    async def _wait_for_overwriter(self, node: Plain, writer: Process | None) -> None:
        """Two at once would leave a mixture. One process may open a file twice, as `>log 2>log` does."""
        with trio.move_on_after(OVERWRITER_PATIENCE):
            while rivals := [h for h in node.handles if h.overwrites and (not writer or h.writer != writer)]:
                await rivals[0].closed.wait()
            return
        busy = SourceError("another process is still overwriting this file", "Append with >>, or use another name.")
        self.tree.stores.errors.record(shown(node.place), busy)
        raise FUSEError(errno.EBUSY)

    async def _truncate(self, handle: Handle, size: int) -> None:
        if size < handle.unsaved and (size == 0 or handle.unsaved <= MAX_EDITED_VERSION):
            await self._keep_version(handle)
        self._mark(handle)
        os.ftruncate(handle.fd, size)

    async def _keep_version(self, handle: Handle) -> None:
        if handle.node.names:
            if handle.unsaved <= _COPIED_ON_THE_LOOP:
                self.store.keep_version(handle.node.place)
            else:
                await trio.to_thread.run_sync(self.store.keep_version, handle.node.place)
        handle.unsaved = 0

    def _mark(self, handle: Handle) -> None:
        """A shell opens a command's output before the command has read anything, so each write looks again."""
        readers, node = self.work.readers, handle.node
        handle.has_written = True
        if (stamp := readers.stamp()) != handle.checked:
            origins = readers.origins_for(handle.writer) + (origins_by_place(node.place) if node.names else [])
            if add_origins(handle.fd, origins):
                for other in node.handles:  # Such as a `tail -f`.
                    if other.flags & os.O_ACCMODE != os.O_WRONLY:
                        readers.exposed(other.pid, origins)
            handle.checked = stamp
