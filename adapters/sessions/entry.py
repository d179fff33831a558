"""One session's rows, open for writing. They wait, and go to SQLite together."""

import sqlite3

import msgspec
import zstandard

from .journal import Item
from .model import Summary
from .store import SUMMARY, mark_changed
from .texts import Texts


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
