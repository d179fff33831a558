"""One session's rows, open for writing. They wait, and go to SQLite together."""

import sqlite3

import msgspec
import zstandard

from .journal import Item
from .model import Summary
from .store import SUMMARY
from .texts import Texts


class Place(msgspec.Struct, gc=False):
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
        self.texts = Texts(db, compressor, self.key)
        self.journal: list[Item] = []
        self._places: dict[int, Place] = {}
        self._has_saved_places = bool(row)

    def place_of(self, record: int, session: int = 0) -> Place | None:
        if not session and (not self._has_saved_places or record in self._places):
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

    def save(self, state: bytes, origin: str, version: str, live_until: float) -> None:
        db, key, one = self.db, self.key, self.summary
        self.texts.flush()
        places = [(record, key, at.first, at.last, at.reply) for record, at in self._places.items()]
        db.executemany("REPLACE INTO records VALUES (?, ?, ?, ?, ?)", places)
        self._places, self._has_saved_places = {}, True
        if self.journal:
            piece, self.journal = self.compressor.compress(msgspec.msgpack.encode(self.journal)), []
            db.execute("INSERT INTO journals (session, zstd) VALUES (?, ?)", (key, piece))
        links = (one.session, one.parent, one.forked_from, one.shares_with)
        db.execute(
            "UPDATE sessions SET own_id = ?, parent = ?, forked_from = ?, shares_with = ?, messages = ?, ended = ?,"
            " summary = ?, origin = ?, version = ?, live_until = max(live_until, ?) WHERE key = ?",
            (*links, one.messages, one.ended, msgspec.msgpack.encode(one), origin, version, live_until, key),
        )
        db.execute("REPLACE INTO states VALUES (?, ?)", (key, self.compressor.compress(state)))
        mark_changed(db, key)
