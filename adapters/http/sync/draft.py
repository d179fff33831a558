"""The next generation of one resource, open for writing. Only the source's sole writer may make one."""

import copy
import sqlite3
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

from ..columns import Survey
from ..mirror import (
    BATCH,
    END,
    KEPT_GENERATIONS,
    Copy,
    Progress,
    State,
    audit,
    checked,
    outline,
    sealed,
    table_of,
    unsealed,
)
from ..records import Record, parse

COMMIT_SECONDS = 0.5


class Row(NamedTuple):
    key: bytes
    shelf: str  # Where its document is filed. Empty in a table.
    line: bytes
    record: Record


class Draft:
    def __init__(self, db: sqlite3.Connection, resource: str, state: State) -> None:
        self.db, self.resource, self.state = db, resource, state
        self.table = table = table_of(resource)
        self.generation = state.copy.generation + 1 if state.copy else 1
        self.committed_at = time.monotonic()
        db.executescript(f"""
            PRAGMA synchronous = NORMAL;
            PRAGMA journal_size_limit = 0;
            CREATE TABLE IF NOT EXISTS {table} (place BLOB, born INT, died INT, shelf TEXT, crc INT, line BLOB);
            CREATE INDEX IF NOT EXISTS {table}_place_index ON {table} (place, born, died);
            CREATE INDEX IF NOT EXISTS {table}_shelf_index ON {table} (shelf, born, died) WHERE shelf != '';
            CREATE INDEX IF NOT EXISTS {table}_died_index ON {table} (died) WHERE died IS NOT NULL;
        """)

    def progress(self, prefix: bytes) -> Progress:
        query = "SELECT progress, crc FROM listings WHERE resource = ? AND prefix = ?"
        saved = self.db.execute(query, [self.resource, prefix]).fetchone()
        return unsealed(saved[0], saved[1], prefix, Progress) if saved else Progress()

    def save_progress(self, prefix: bytes, progress: Progress) -> None:
        self.db.execute("REPLACE INTO listings VALUES (?, ?, ?, ?)", [self.resource, prefix, *sealed(progress, prefix)])

    def keys(self, prefix: bytes, batch: int = BATCH) -> Iterator[list[bytes]]:
        query = f"SELECT place FROM {self.table} WHERE died IS NULL AND place >= ? AND place < ? ORDER BY 1 LIMIT ?"
        low = prefix
        while keys := [key for (key,) in self.db.execute(query, [low, prefix + END, batch])]:
            yield keys
            low = max(low, *keys) + b"\0"

    def put(self, rows: Sequence[Row], *, are_new: bool) -> None:
        for at in range(0, len(rows), BATCH):
            batch = rows[at : at + BATCH]
            if not are_new:
                held = self._lines([row.key for row in batch])
                batch = [row for row in batch if held.get(row.key) != row.line]
                self.remove([row.key for row in batch if row.key in held])
            if batch:
                self._survey().count([row.record for row in batch], [row.line for row in batch])
                # One statement lets go of the GIL once, and sqlite3 binds a bytearray much faster than bytes.
                values = [
                    value
                    for key, shelf, line, _ in batch
                    for value in (bytearray(key), shelf, crc32(line), bytearray(line))
                ]
                marks = ",".join([f"(?,{self.generation},NULL,?,?,?)"] * len(batch))
                self.db.execute(f"INSERT INTO {self.table} VALUES {marks}", values)

    def remove(self, keys: Sequence[bytes]) -> None:
        for at in range(0, len(keys), BATCH):
            if not (held := self._lines(keys[at : at + BATCH])):
                continue
            self._survey().count([parse(line) for line in held.values()], list(held.values()), -1)
            kill = f"UPDATE {self.table} SET died = {self.generation} WHERE place = ? AND died IS NULL"
            self.db.executemany(kill, [[key] for key in held])

    def keep_only(self, prefixes: set[bytes]) -> None:
        """Drop the listings whose parent has gone."""
        for (prefix,) in self.db.execute("SELECT prefix FROM listings WHERE resource = ?", [self.resource]).fetchall():
            if prefix not in prefixes:
                self.progress(prefix)  # Checks the prefix, which if damaged could be another listing's.
                for keys in self.keys(prefix):
                    self.remove(keys)
                self.db.execute("DELETE FROM listings WHERE resource = ? AND prefix = ?", [self.resource, prefix])

    def publish(self) -> None:
        state = self.state
        if state.draft or not state.copy:
            if state.copy:  # Or its damage would become part of the new outline.
                audit(self.db, state.copy)
            crc = outline(self.db, self.resource, self.generation)
            state.copy, state.draft = Copy(self.resource, self.generation, self._survey(), crc), None
            self.db.execute(f"DELETE FROM {self.table} WHERE died <= ?", [self.generation - KEPT_GENERATIONS])

    def commit(self, *, if_due: bool = False) -> None:
        if not if_due or time.monotonic() > self.committed_at + COMMIT_SECONDS:
            generation = self.state.copy.generation if self.state.copy else 0
            values = [self.resource, generation, *sealed(self.state, f"{self.resource} {generation}".encode())]
            self.db.execute("REPLACE INTO states VALUES (?, ?, ?, ?)", values)
            self.db.commit()
            self.committed_at = time.monotonic()

    def _survey(self) -> Survey:
        state = self.state
        state.draft = state.draft or (copy.deepcopy(state.copy.survey) if state.copy else Survey())
        return state.draft

    def _lines(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        marks = ",".join("?" * len(keys))
        query = f"SELECT place, line, crc FROM {self.table} WHERE died IS NULL AND place IN ({marks})"
        return {key: checked(line, crc) for key, line, crc in self.db.execute(query, keys)}
