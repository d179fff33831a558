"""Rendered bytes by their hash: small ones in memory, the rest in a folder of bounded size."""

import hashlib
import os
import shutil
import tempfile
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from overlay.contract import SourceError, check_cancelled, make_private

SMALL = 64 * 1024
MEMORY = 48 * 1024 * 1024
CHUNK = 1024 * 1024


def _seal(file: int | str | Path) -> None:
    """Any later write moves the mtime, so damage shows without a pass over the bytes."""
    os.utime(file, (0, 0))


def _is_sealed(file: int | Path) -> bool:
    return os.stat(file).st_mtime_ns == 0


class Blob:
    """Open bytes. They stay readable when the cache drops them."""

    __slots__ = ("data", "fd")

    def __init__(self, data: bytes = b"", fd: int = -1) -> None:
        self.data, self.fd = data, fd

    def read(self, offset: int, size: int) -> bytes:
        if self.fd < 0:
            return self.data[offset : offset + size]
        data = os.pread(self.fd, size, offset)
        if not _is_sealed(self.fd):
            raise SourceError("the cached copy was damaged during the read", "Read it again.")
        return data

    def read_ready(self, offset: int, size: int) -> bytes | None:
        """As `read`, or None if that would wait for the disk."""
        if self.fd < 0:
            return self.read(offset, size)
        buffer = bytearray(size)
        with suppress(OSError):
            if os.preadv(self.fd, [buffer], offset, os.RWF_NOWAIT) == size and _is_sealed(self.fd):
                return bytes(buffer)
        return None

    def chunks(self) -> Iterator[bytes]:
        """Everything, and then close."""
        try:
            offset = 0
            while chunk := self.read(offset, CHUNK):
                yield chunk
                offset += len(chunk)
        finally:
            self.close()

    def close(self) -> None:
        if self.fd >= 0:
            os.close(self.fd)


class Blobs:
    """Several processes may share the folder: a blob appears by a rename, and never changes.

    Files are evicted in order of ctime, which each use moves.
    """

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit
        self._memory: OrderedDict[str, bytes] = OrderedDict()
        self._in_memory = 0
        self._verified: set[str] = set()
        self._room = 0  # What may be written before the folder is measured again.
        self._lock = threading.Lock()
        self._trimming = threading.Lock()

    def put(self, chunks: Iterable[bytes]) -> tuple[str, int]:
        """Store the bytes, and give their digest and size."""
        rest, head, size = iter(chunks), [], 0
        for chunk in rest:
            head.append(chunk)
            if (size := size + len(chunk)) > SMALL:
                return self._write(chain(head, rest))
        data = b"".join(head)
        digest = hashlib.sha256(data).hexdigest()[:32]
        with self._lock:
            self._in_memory += 0 if digest in self._memory else size
            self._memory[digest] = data
            self._memory.move_to_end(digest)
            while self._in_memory > MEMORY:
                self._in_memory -= len(self._memory.popitem(last=False)[1])
        return digest, size

    def open_ready(self, digest: str) -> Blob | None:
        """The blob, if it can be had at once."""
        if (data := self._memory.get(digest)) is not None:
            return Blob(data)
        return self._open_file(digest) if digest in self._verified else None

    def open(self, digest: str) -> Blob | None:
        """The blob, if the cache holds it unharmed."""
        if blob := self.open_ready(digest):
            return blob
        with suppress(OSError), open(self.folder / digest, "rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest()[:32] == digest:
                _seal(file.fileno())
                self._verified.add(digest)
        return self.open_ready(digest)

    def lend_file(self, link: Path) -> bool:
        """Link the adopted file of that name, if it is still here unharmed. The link outlasts an eviction."""
        with suppress(FileNotFoundError):
            if _is_sealed(kept := self.folder / link.name):
                link.hardlink_to(kept)
                return True
            kept.unlink()
        return False

    def adopt_file(self, file: Path) -> None:
        """Keep a link to a finished file, under its own name."""
        make_private(self.folder)
        _seal(file)
        self._make_room(file.stat().st_size)
        with suppress(FileExistsError):  # Another query made it too.
            (self.folder / file.name).hardlink_to(file)

    def drop_files(self, suffix: str) -> None:
        for path in self.folder.glob(f"*{suffix}"):
            path.unlink(missing_ok=True)

    def _open_file(self, digest: str) -> Blob | None:
        try:
            fd = os.open(f"{self.folder}/{digest}", os.O_RDONLY)
        except OSError:
            self._verified.discard(digest)
            return None
        if not _is_sealed(fd):
            os.close(fd)
            return None
        os.fchmod(fd, 0o600)  # Moves the ctime alone.
        return Blob(fd=fd)

    def _write(self, chunks: Iterable[bytes]) -> tuple[str, int]:
        hasher, size = hashlib.sha256(), 0
        try:
            make_private(self.folder)
            fd, draft = tempfile.mkstemp(dir=self.folder, prefix="draft-")
            try:
                with open(fd, "wb") as file:
                    for chunk in chunks:
                        check_cancelled()
                        hasher.update(chunk)
                        size += file.write(chunk)
                digest = hasher.hexdigest()[:32]
                _seal(draft)
                self._make_room(size)
                os.replace(draft, self.folder / digest)
            except BaseException:
                Path(draft).unlink(missing_ok=True)
                raise
        except OSError as error:
            with suppress(OSError):
                self._room = 0
                self._make_room(size)
            raise SourceError(f"cannot write to the cache: {error}", "Free some disk space.") from error
        self._verified.add(digest)
        return digest, size

    def _make_room(self, size: int) -> None:
        with self._trimming:
            self._room -= size
            if self._room >= 0:
                return
            files = []
            for entry in os.scandir(self.folder):
                with suppress(FileNotFoundError):
                    stat = entry.stat()
                    if not entry.name.startswith("draft-"):
                        files.append((stat.st_ctime, stat.st_size, entry.name))
                    elif stat.st_ctime < time.time() - 3600:  # Left by a crash.
                        os.unlink(entry)
            used = sum(length for _, length, _ in files) + size
            limit = min(self.limit, (used + shutil.disk_usage(self.folder).free) // 2)  # Never fill the disk.
            self._room = limit // 20
            excess = used + self._room - limit
            for _, length, name in sorted(files):
                if excess <= 0:
                    break
                (self.folder / name).unlink(missing_ok=True)
                self._verified.discard(name)
                excess -= length
