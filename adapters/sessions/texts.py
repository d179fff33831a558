"""Writes one session's pages, outputs and images, several at a time."""

import sqlite3

import zstandard

from .pages import Page, page_name
from .store import Kind

_WAITING_BYTES = 2**18
_SAVE = (
    "REPLACE INTO texts (session, kind, name, title, first, last, time, is_echo, size, digest, zstd)"
    " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
)


class Texts:
    def __init__(self, db: sqlite3.Connection, compressor: zstandard.ZstdCompressor, session: int) -> None:
        self.db, self.compressor, self.session = db, compressor, session
        self._waiting: list[tuple[tuple[object, ...], bytes | bytearray]] = []
        self._bytes = 0

    def add_page(self, page: Page) -> None:
        self._add(page.body, int(Kind.PAGE), page_name(page.number), page.opening, page.first, page.last, page.time, 0)

    def add_file(
        self, kind: Kind, name: str, title: str, message: int, time: float | None, body: bytes, is_echo: bool
    ) -> None:
        self._add(body, int(kind), name, title, message, message, time, int(is_echo))

    def flush(self) -> None:
        packed = [(values, len(body), self.compressor.compress(body)) for values, body in self._waiting]
        self.db.executemany(
            _SAVE, [(self.session, *values, size, _digest(size, zstd), zstd) for values, size, zstd in packed]
        )
        self._waiting, self._bytes = [], 0

    def _add(self, body: bytes | bytearray, *values: object) -> None:
        self._waiting.append((values, body))
        self._bytes += len(body)
        if self._bytes > _WAITING_BYTES:
            self.flush()


def _digest(size: int, frame: bytes) -> str:
    """It tells the versions of one name apart. A frame ends in the checksum of its content."""
    return f"{size}-{frame[-4:].hex()}"
