"""Making, moving and removing names in `work/`. Everywhere else each of these gets EROFS."""

import errno
import os
import stat
import time
from collections.abc import Callable

import trio
from pyfuse3 import RENAME_NOREPLACE, EntryAttributes, FUSEError, InodeT, StatvfsData
from pyfuse3 import RequestContext as Caller

from overlay.work.directory import Place, shown

from .operations import handler
from .plain import Plain, path_of
from .work_writing import PERMISSIONS, WorkWriting

HIDDEN_SECONDS = 2  # A "deleted" README stays away long enough for a real one to be made in its place.
_STATFS_FIELDS = ("f_bsize", "f_frsize", "f_blocks", "f_bfree", "f_bavail", "f_files", "f_ffree", "f_favail")


class Filesystem(WorkWriting):
    @handler
    async def mkdir(self, parent_inode: InodeT, name: bytes, mode: int, ctx: Caller) -> EntryAttributes:
        return self._make(parent_inode, name, lambda folder: os.mkdir(name, mode & PERMISSIONS, dir_fd=folder), mode)

    @handler
    async def mknod(self, parent_inode: InodeT, name: bytes, mode: int, rdev: int, ctx: Caller) -> EntryAttributes:
        self.writable(parent_inode, name)
        if stat.S_ISBLK(mode) or stat.S_ISCHR(mode):
            raise FUSEError(errno.EPERM)
        kind = stat.S_IFMT(mode)
        return self._make(parent_inode, name, lambda folder: os.mknod(name, kind | 0o600, dir_fd=folder), mode)

    @handler
    async def symlink(self, parent_inode: InodeT, name: bytes, target: bytes, ctx: Caller) -> EntryAttributes:
        return self._make(parent_inode, name, lambda folder: os.symlink(target, name, dir_fd=folder))

    @handler
    async def link(self, inode: InodeT, new_parent_inode: InodeT, new_name: bytes, ctx: Caller) -> EntryAttributes:
        self.writable(new_parent_inode, new_name)
        node = self.plains.by_number.get(inode)
        if not node or node.is_read_only:
            raise FUSEError(errno.EXDEV)  # Tools then copy.
        self.store.before_new_name(place := node.place)
        with self.directory.folder(place[:-1]) as old:

            def make(new: int) -> None:
                os.link(place[-1], new_name, src_dir_fd=old, dst_dir_fd=new, follow_symlinks=False)

            return self._make(new_parent_inode, new_name, make)

    @handler
    async def unlink(self, parent_inode: InodeT, name: bytes, ctx: Caller) -> None:
        parent, text = self.writable(parent_inode, name), os.fsdecode(name)
        place = (*parent.place, text)
        if not (status := self.directory.stat(place)) and self.generated(parent, text, ctx.pid):
            now = time.monotonic()
            self.hidden = {key: until for key, until in self.hidden.items() if until > now}
            self.hidden[parent.number, text] = now + HIDDEN_SECONDS
            return
        await self._keep_leaving(place, status)
        self._remove(parent, text, os.unlink)

    @handler
    async def rmdir(self, parent_inode: InodeT, name: bytes, ctx: Caller) -> None:
        self._remove(self.writable(parent_inode, name), os.fsdecode(name), os.rmdir)

    @handler
    async def rename(
        self,
        parent_inode_old: InodeT,
        name_old: bytes,
        parent_inode_new: InodeT,
        name_new: bytes,
        flags: int,
        ctx: Caller,
    ) -> None:
        old, new = self.writable(parent_inode_old, name_old), self.writable(parent_inode_new, name_new)
        source, target = (*old.place, os.fsdecode(name_old)), (*new.place, os.fsdecode(name_new))
        if flags & ~RENAME_NOREPLACE:
            raise FUSEError(errno.EINVAL)
        if not self.directory.stat(source) and self.generated(old, source[-1], ctx.pid):
            raise FUSEError(errno.EXDEV)  # Tools then copy.
        if (replaced := self.directory.stat(target)) and flags:
            raise FUSEError(errno.EEXIST)
        self.store.before_new_name(source)
        await self._keep_leaving(target, replaced)
        with self.directory.folder(source[:-1]) as here, self.directory.folder(target[:-1]) as there:
            self.plains.remove(
                new, target[-1], lambda: os.rename(name_old, name_new, src_dir_fd=here, dst_dir_fd=there)
            )
        if node := self.plains.unname(old, source[-1]):
            self.plains.name(node, new, target[-1])
        self.store.before_new_name(target)
        self.tree.stores.errors.not_missing(shown(target))
        self.store.record("renamed", source, to=shown(target))

    @handler
    async def statfs(self, ctx: Caller) -> StatvfsData:
        data = StatvfsData()
        data.f_namemax = 255
        self.directory.prepare()
        disk = os.statvfs(self.directory.top)
        for field in _STATFS_FIELDS:
            setattr(data, field, getattr(disk, field))
        return data

    def _make(
        self, inode: InodeT, name: bytes, make: Callable[[int], None], mode: int | None = None
    ) -> EntryAttributes:
        parent, text = self.writable(inode, name), os.fsdecode(name)
        place = (*parent.place, text)
        with self.directory.folder(place[:-1]) as folder:
            make(folder)
        with self.directory.open(place, os.O_PATH) as fd:
            if mode is not None:  # The caller's umask counts, and ours does not.
                os.chmod(path_of(fd), mode & PERMISSIONS)
            status = os.fstat(fd)
        self.tree.stores.errors.not_missing(shown(place))
        self.store.record("made", place)
        return self.found(parent, text, status)

    def _remove(self, parent: Plain, name: str, remove: Callable[..., None]) -> None:
        with self.directory.folder(parent.place) as folder:
            self.plains.remove(parent, name, lambda: remove(name, dir_fd=folder))
        self.store.record("deleted", (*parent.place, name))

    async def _keep_leaving(self, place: Place, status: os.stat_result | None) -> None:
        if status and status.st_nlink == 1:
            self.store.keep_version(place, is_leaving=True)
        elif status and stat.S_ISREG(status.st_mode):  # It has other names, so it is copied.
            await trio.to_thread.run_sync(lambda: self.store.keep_version(place, is_leaving=True))
