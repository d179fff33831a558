"""One session's rows, open for writing. The many small ones wait, and go to SQLite together."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import zstandard

from .model import Role, Summary, Usage
from .pages import Page, Span, page_name
from .store import SUMMARY, Kind, digest

_Row = tuple[object, ...]
_pack = msgspec.msgpack.Encoder().encode
_MAX_TOKENS = 2**40
_SAVE_USAGE = (
    "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
    " input = max(input, ?4), output = max(output, ?5),"
    " cache_read = max(cache_read, ?6), cache_write = max(cache_write, ?7)"
)
_SAVE_OUTCOME = "UPDATE calls SET result = ?, failed = ? WHERE session = ? AND number = ? AND position = ?"


class Spans(msgspec.Struct, array_like=True):
    text: list[list[Span]] = []
    thinking: list[list[Span]] = []


class MessageRow(msgspec.Struct, array_like=True):
    number: int = 0
    id: str = ""
    role: Role = Role.USER
    kind: str = ""
    time: float | None = None
    output: str = ""  # The file that holds its text, if the pages do not.
    spans: Spans = msgspec.field(default_factory=Spans)


class Place(NamedTuple):
    """Where a record's messages are. For a record with none, `first` is past `last`."""

    first: int
    last: int
    reply: int  # The latest reply up to here.


def mark_changed(db: sqlite3.Connection, key: int = 0) -> None:
    """Give the archive, this session and those above it a new revision."""
    [(revision,)] = db.execute("UPDATE archive SET revision = revision + 1 RETURNING revision")
    while key:
        [(key,)] = db.execute("UPDATE sessions SET revision = ? WHERE key = ? RETURNING under", [revision, key])


class Entry:
    def __init__(self, db: sqlite3.Connection, compressor: zstandard.ZstdCompressor, identity: int) -> None:
        self.db, self.compressor = db, compressor
        query = "SELECT key, summary, zstd FROM sessions JOIN states ON session = key WHERE identity = ?"
        self.summary, self.state = Summary(), b""
        if row := db.execute(query, [identity]).fetchone():
            self.key, self.summary, self.state = row[0], SUMMARY.decode(row[1]), zstandard.decompress(row[2])
        else:
            self.key = db.execute("INSERT INTO sessions (identity) VALUES (?)", [identity]).lastrowid
        self._has_rows = bool(row)
        self._places: dict[int, Place] = {}
        self._messages: list[_Row] = []
        self._usage: dict[_Row, None] = {}  # Each record of a reply repeats it.
        self._calls: list[_Row] = []
        self._outcomes: list[_Row] = []

    def place_of(self, record: int, session: int = 0) -> Place | None:
        if not session and (record in self._places or not self._has_rows):
            return self._places.get(record)
        query = "SELECT first, last, reply FROM records WHERE hash = ? AND session = ?"
        row = self.db.execute(query, (record, session or self.key)).fetchone()
        return Place(*row) if row else None

    def save_place(self, record: int, place: Place) -> None:
        self._places[record] = place

    def other_holder(self, record: int) -> int:
        """The key of the first other session that has this record, or 0."""
        query = "SELECT min(session) FROM records WHERE hash = ? AND session != ?"
        return self.db.execute(query, (record, self.key)).fetchone()[0] or 0

    def count_occurrence(self, file: int, content: int) -> int:
        query = (
            "INSERT INTO occurrences VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count"
        )
        return int(self.db.execute(query, (self.key, file, content)).fetchall()[0][0])

    def reset_occurrences(self, file: int) -> None:
        self.db.execute("DELETE FROM occurrences WHERE session = ? AND file = ?", (self.key, file))

    def first_prompt_after(self, number: int) -> int:
        self._write_rows()
        query = "SELECT min(number) FROM messages WHERE session = ? AND number > ? AND role = 'user'"
        return self.db.execute(query, (self.key, number)).fetchone()[0] or 0

    def save_message(self, row: MessageRow) -> None:
        values = (self.key, row.number, row.id, str(row.role), row.kind, row.time, row.output, _pack(row.spans))
        self._messages.append(values)

    def save_usage(self, number: int, model: str, usage: Usage) -> None:
        counts: Sequence[int] = msgspec.structs.astuple(usage)
        if max(counts) > _MAX_TOKENS:
            counts = [min(count, _MAX_TOKENS) for count in counts]
        self._usage[self.key, number, model, *counts] = None

    def save_call(self, number: int, position: int, id: str, tool: str, origin: str, spans: list[Span]) -> None:
        self._calls.append((self.key, number, position, id, tool, origin, _pack(spans)))

    def save_outcome(self, number: int, position: int, result: int, failed: bool) -> None:
        self._outcomes.append((result, int(failed), self.key, number, position))

    def save_page(self, page: Page) -> None:
        self.save_text(Kind.PAGE, page_name(page.number), page)

    def save_text(self, kind: Kind, name: str, page: Page, is_echo: bool = False) -> None:
        place = (self.key, int(kind), name, page.opening, page.first, page.last, page.time)
        values = (*place, len(page.body), digest(page.body), is_echo, self.compressor.compress(page.body))
        self.db.execute("REPLACE INTO texts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)

    def save(self, state: bytes, origin: str, version: str, live_until: float) -> None:
        self._write_rows()
        one = self.summary
        links = (one.session, one.parent, one.forked_from, one.shares_with)
        self.db.execute(
            "UPDATE sessions SET own_id = ?, parent = ?, forked_from = ?, shares_with = ?, messages = ?, ended = ?,"
            " summary = ?, origin = ?, version = ?, live_until = max(live_until, ?) WHERE key = ?",
            (*links, one.messages, one.ended, _pack(one), origin, version, live_until, self.key),
        )
        self.db.execute("REPLACE INTO states VALUES (?, ?)", (self.key, self.compressor.compress(state)))
        mark_changed(self.db, self.key)

    def _write_rows(self) -> None:
        places = [(record, self.key, *place) for record, place in self._places.items()]
        self.db.executemany("REPLACE INTO records VALUES (?, ?, ?, ?, ?)", places)
        self.db.executemany("REPLACE INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?)", self._messages)
        self.db.executemany("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL)", self._calls)
        self.db.executemany(_SAVE_OUTCOME, self._outcomes)
        self.db.executemany(_SAVE_USAGE, self._usage)
        self._places, self._messages, self._usage, self._calls, self._outcomes = {}, [], {}, [], []
        self._has_rows = True
