"""One version of a local file, as bytes or as text."""

import codecs
import io
import os
import re
import stat
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import chain
from pathlib import Path
from typing import IO, Literal, NamedTuple, Self

from ..cancel import check_cancelled
from ..errors import QueryError, SourceError
from .packing import CHUNK, DAMAGE, unpack, unpacked_name

MAX_UNPACKED = 16 * 2**30
WESTERN = "cp1252"
CLOCK_TICK = 0.02  # Two writes this close may share a version, so a read waits until the tick is over.

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_FENCE = re.compile(r"```\w*(?=\r?\n)")
_WIDE = re.compile(rb"[^\n]{0,64}\n?\0")  # UTF-16 or UTF-32, which puts a NUL in the first line.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")  # Another script, or UTF-8.


class Unreadable(QueryError):
    """This version of the file is no table."""


class Conventions(NamedTuple):
    """The owner's answers to what a file cannot say about itself."""

    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None


def version_of(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


@dataclass(frozen=True)
class LocalFile:
    path: Path
    version: str
    size: int
    opener: Callable[[], int] = field(compare=False)  # Gives a new descriptor.
    conventions: Conventions = field(default_factory=Conventions)
    first_chunk_only: bool = False  # For a quick look at a large file.

    @classmethod
    def at(
        cls,
        path: Path,
        status: os.stat_result | None = None,
        opener: Callable[[], int] | None = None,
        conventions: Conventions | None = None,
    ) -> Self:
        """Pass an `opener` where the path alone cannot be trusted to lead to the file."""
        status = status or path.stat()
        opener = opener or partial(os.open, path, os.O_RDONLY | os.O_NONBLOCK)
        return cls(path, version_of(status), status.st_size, opener, conventions or Conventions())

    @property
    def is_packed(self) -> bool:
        return self.inner_name.name != self.path.name

    @property
    def inner_name(self) -> Path:
        return unpacked_name(self.path.name)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes as they are. The block fails if they are not this version's from its start to its end."""
        with self._open_latest() as (stream, _):
            self._check(stream)
            try:
                yield stream
            except Exception:
                self._check(stream)
                raise
            self._check(stream)

    def latest_bytes(self) -> Iterator[bytes]:
        """What the file holds now, which may be a later version. A log may grow meanwhile, but not change."""
        with self._open_latest() as (stream, status):
            checksum = 0
            for chunk in _first_bytes(stream, status.st_size):
                checksum = zlib.crc32(chunk, checksum)
                yield chunk
            if version_of(now := os.fstat(stream.fileno())) != version_of(status):
                again = reduce(lambda crc, chunk: zlib.crc32(chunk, crc), _first_bytes(stream, status.st_size), 0)
                if again != checksum or now.st_size < status.st_size:
                    raise self._changed()

    @contextmanager
    def _open_latest(self) -> Iterator[tuple[IO[bytes], os.stat_result]]:
        try:
            with open(self.opener(), "rb") as stream:
                if not stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):
                    raise self._changed()
                if 0 <= (age := time.time() - status.st_ctime) < CLOCK_TICK:
                    time.sleep(CLOCK_TICK - age)
                yield stream, status
        except OSError as error:
            raise SourceError(f"cannot read {self.path.name}: {error.strerror or error}") from None

    def chunks(self) -> Iterator[bytes]:
        """The bytes, unpacked."""
        with self.open() as stream:
            size = 0
            try:
                for chunk in unpack(self.path.name, stream):
                    check_cancelled()
                    if (size := size + len(chunk)) > MAX_UNPACKED and self.is_packed:
                        raise self.unreadable(f"it unpacks to over {MAX_UNPACKED // 2**30} GiB")
                    yield chunk
                    if self.first_chunk_only:
                        return
            except DAMAGE as error:
                raise self.unreadable(f"it is damaged or cut short ({error})") from None

    def whole(self, limit: int, remedy: str) -> bytes:
        found = io.BytesIO()
        for chunk in self.chunks():
            if found.tell() + len(chunk) > limit:
                raise self.unreadable(f"it is over the limit of {limit // 2**20} MiB for its format", remedy)
            found.write(chunk)
        return found.getvalue()

    def encoding(self) -> str:
        """That of its byte order mark, else UTF-8 if all of it is, else the owner's, else Windows-1252."""
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            for number, chunk in enumerate(self.chunks()):
                if number == 0 and (marked := marked_encoding(chunk)):
                    return marked
                if number == 0 and _WIDE.match(chunk) and not self.conventions.encoding:
                    raise self._unknown_encoding()
                decoder.decode(chunk)
            decoder.decode(b"", final=not self.first_chunk_only)
            return "utf-8"
        except UnicodeDecodeError:
            if not self.conventions.encoding and any(map(_NOT_WESTERN.search, self.chunks())):
                raise self._unknown_encoding() from None
            return self.conventions.encoding or WESTERN

    def texts(self, encoding: str) -> Iterator[str]:
        """The text, in pieces that end where lines do."""
        pieces = filter(None, self._pieces(encoding))
        first = next(pieces, "")
        if fenced := _FENCE.match(first):  # Pasted from Markdown.
            first = first[fenced.end() :]
        for piece in chain([first], pieces):
            yield re.sub(r"(?m)^```\s*\Z", "", piece) if fenced else piece

    def _pieces(self, encoding: str) -> Iterator[str]:
        rest: list[str] = []
        try:
            for text in codecs.iterdecode(self.chunks(), encoding):
                if end := text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1:
                    yield "".join([*rest, text[:end]])
                    rest = []
                rest.append(text[end:])
                if sum(map(len, rest)) > 256 * CHUNK:
                    raise self.unreadable("a line is over the limit of 256 MiB")
        except UnicodeError:
            raise self._unknown_encoding() from None
        yield "".join(rest).removesuffix("\x1a")  # The end-of-file mark of DOS.

    def unreadable(self, cause: str, remedy: str = "") -> Unreadable:
        return Unreadable(f"{self.path.name} cannot be read as a table: {cause}", remedy)

    def _unknown_encoding(self) -> Unreadable:
        return self.unreadable("its encoding is unknown or mixed", "Save it as UTF-8, or set the source's `encoding`.")

    def _check(self, stream: IO[bytes]) -> None:
        if version_of(os.fstat(stream.fileno())) != self.version:
            raise self._changed()

    def _changed(self) -> SourceError:
        return SourceError(f"{self.path.name} changed while it was read", "Read it again.")


def _first_bytes(stream: IO[bytes], size: int) -> Iterator[bytes]:
    for start in range(0, size, CHUNK):
        check_cancelled()
        yield os.pread(stream.fileno(), min(CHUNK, size - start), start)


def marked_encoding(head: bytes) -> str | None:
    return next((name for mark, name in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)
