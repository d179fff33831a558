"""One directory of the copy. It follows no link, and replaces or deletes only what still holds what we wrote."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from overlay.contract import plural
from overlay.tree import Entry
from overlay.tree.entry import Content
from overlay.work.directory import Descriptor

from .ledger import Ledger, Record

FOLDER, LOCKED, BROKEN_LINK = "folder", "locked", "broken link"
_NOWHERE = ".INCOMPLETE/see-README"
_WARNING = b"INCOMPLETE: something is missing from this directory. See README.md.\n"


class NotOurs(Exception):
    def __str__(self) -> str:
        return "left alone, since this export did not write it or it was edited. Move it away to get the tree's."


@dataclass
class Tally:
    written: int = 0
    removed: int = 0
    faults: list[str] = field(default_factory=list)

    def summary(self) -> str:
        return f"{plural(self.written, 'file')} written, {self.removed:,} removed"


@dataclass
class Disk:
    fd: int
    path: str  # From the top of the copy.
    draft: str  # Where a file is made before it gets its name.
    ledger: Ledger
    tally: Tally

    @property
    def records(self) -> dict[str, Record]:
        return self.ledger.folders[self.path]

    def path_of(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name

    def untouched(self, entry: Entry) -> Record | None:
        """The file's record, if the file is as we left it and has the right marks."""
        if not (record := self.records.get(entry.name)) or not (status := self._stat(entry.name)):
            return None
        return record if (record.stamp, record.marks) == (_stamp(status), _marks(entry)) else None

    def is_intact(self) -> bool:
        """Whether all that we wrote here and below is as we left it."""
        for folder, records in self.ledger.folders.items():
            if f"{folder}/".startswith(f"{self.path}/"):
                for name, record in records.items():
                    try:
                        status = os.lstat(f".{folder.removeprefix(self.path)}/{name}", dir_fd=self.fd)
                    except OSError:
                        return False
                    if record.stamp and record.stamp != _stamp(status):
                        return False
        return True

    def write(self, entry: Entry, content: Content, chunks: Iterable[bytes], version: str | None) -> None:
        with self._drafting() as fd:
            with open(fd, "wb", closefd=False) as file:
                file.writelines(chunks)
            _set_marks(fd, entry)
            os.fchmod(fd, 0o444)
            os.utime(fd, ns=(content.mtime_ns, content.mtime_ns))
            self._publish(entry.name, Record(content.digest, "", _marks(entry), version, _stamp(os.fstat(fd))))

    def write_locked(self, name: str) -> None:
        """Fails `grep -r`, but not for root."""
        if self._held(name) != LOCKED:
            with self._drafting() as fd:
                os.write(fd, _WARNING)
                os.fchmod(fd, 0)
                self._publish(name, Record(LOCKED))

    def write_broken_link(self, name: str) -> None:
        """Fails `cat *` and `grep -R`, for root too."""
        if self._held(name) != BROKEN_LINK:
            self._discard_draft()
            os.symlink(_NOWHERE, self.draft)
            try:
                self._publish(name, Record(BROKEN_LINK))
            finally:
                self._discard_draft()

    @contextmanager
    def folder(self, entry: Entry) -> Iterator["Disk"]:
        name = entry.name
        if is_new := self._held(name) != FOLDER:
            if self._ours(name):
                os.unlink(name, dir_fd=self.fd)
            self.ledger.add(self.path, name, Record(FOLDER))
            os.mkdir(name, dir_fd=self.fd)
        with self._entered(name) as inner:
            if is_new:
                _set_marks(inner.fd, entry)
            changes = self.tally.written + self.tally.removed
            yield inner
            if entry.mtime and name in self.records and changes != self.tally.written + self.tally.removed:
                os.utime(inner.fd, (entry.mtime, entry.mtime))

    def keep_only(self, names: Iterable[str]) -> None:
        for name in sorted(self.records.keys() - names):
            with self.reporting(name):
                self.remove(name)

    def remove(self, name: str) -> None:
        if self._ours(name) == FOLDER:
            with self._entered(name) as inner:
                inner.keep_only(())
                if os.listdir(inner.fd):  # It stays for the sake of someone's own files.
                    return
            os.rmdir(name, dir_fd=self.fd)
        elif self._stat(name):
            os.unlink(name, dir_fd=self.fd)
            self.tally.removed += 1
        self._forget(self.path, name)

    @contextmanager
    def reporting(self, name: str) -> Iterator[None]:
        """Trouble with one name does not stop the rest."""
        try:
            yield
        except (NotOurs, OSError) as error:
            self.tally.faults.append(f"{self.path_of(name)}: {getattr(error, 'strerror', None) or error}")

    def _forget(self, folder: str, name: str) -> None:
        below = f"{folder}/{name}" if folder else name
        for inner in list(self.ledger.folders.get(below, ())):
            self._forget(below, inner)
        self.ledger.drop(folder, name)

    def _publish(self, name: str, record: Record) -> None:
        if (earlier := self._ours(name)) == FOLDER:
            self.remove(name)
        self.ledger.add(self.path, name, record._replace(earlier=earlier))
        os.rename(self.draft, name, dst_dir_fd=self.fd)
        self.tally.written += 1

    def _ours(self, name: str) -> str:
        """What is there, or "" if nothing is. Raises if it is someone else's."""
        held, record = self._held(name, by_digest=name in self.records), self.records.get(name)
        if held and not (record and held in (record.content, record.earlier)):
            raise NotOurs
        return held

    def _held(self, name: str, *, by_digest: bool = False) -> str:
        if not (status := self._stat(name)):
            return ""
        if stat.S_ISDIR(status.st_mode):
            return FOLDER
        if stat.S_ISLNK(status.st_mode) and os.readlink(name, dir_fd=self.fd) == _NOWHERE:
            return BROKEN_LINK
        if (status.st_mode, status.st_size) == (stat.S_IFREG, len(_WARNING)):
            return LOCKED
        if not by_digest or not stat.S_ISREG(status.st_mode):
            return "other"
        with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self.fd), "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]

    def _stat(self, name: str) -> os.stat_result | None:
        try:
            return os.lstat(name, dir_fd=self.fd)
        except FileNotFoundError:
            return None

    @contextmanager
    def _entered(self, name: str) -> Iterator["Disk"]:
        with Descriptor(os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=self.fd)) as fd:
            yield Disk(fd, self.path_of(name), self.draft, self.ledger, self.tally)

    @contextmanager
    def _drafting(self) -> Iterator[int]:
        try:
            with Descriptor(os.open(self.draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)) as fd:
                yield fd
        except BaseException:
            self._discard_draft()
            raise

    def _discard_draft(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.draft)


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def _marks(entry: Entry) -> str:
    return f"{entry.trust} {entry.origin}"


def _set_marks(fd: int, entry: Entry) -> None:
    """Where there are no extended attributes, the path and the README still give the trust."""
    with suppress(OSError, AttributeError):
        os.setxattr(fd, "user.ctxfs.trust", entry.trust.encode())
        os.setxattr(fd, "user.ctxfs.origin", entry.origin.encode(errors="replace"))
