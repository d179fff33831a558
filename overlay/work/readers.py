"""Who has read what. Every ctxfs process of a config shares it, so a read by `ctxfs cat` counts in the mount."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Sequence
from itertools import product, takewhile
from pathlib import Path
from typing import Any

from overlay.contract import make_private
from overlay.contract.source import exclusively

from .marks import MAX_ORIGINS, OTHERS
from .processes import Process, lineage, living, machine, process, ticks_now

log = logging.getLogger(__name__)

UNIDENTIFIED = "a writer that could not be identified"
KEPT_READS = 200_000
_PRUNE_EVERY = 2000
_REMEMBERED = 10_000
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS exposures (machine, who, origin, ticks, UNIQUE (machine, who, origin));
    CREATE TABLE IF NOT EXISTS reads (path, reader, version, UNIQUE (path, reader));
"""


def reader_name(pid: int) -> str:
    """Readers are told apart by their Unix session."""
    try:
        return f"session {os.getsid(pid)}" if pid else ""
    except OSError:
        return ""


class Readers:
    """If its file cannot be used, nothing is known of the Unix sessions of that time, so they count as unidentified."""

    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / "readers-1.sqlite"
        self._db: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        self._blind_at: int | None = None  # The last failure, in clock ticks since boot.
        self._writes = 0
        self._saved: set[tuple[str, str]] = set()  # Who has which origin, of those that this process wrote.
        self._recent: dict[int, tuple[float, set[str]]] = {}  # Spares a walk all but a dictionary lookup per file.

    def exposed(self, pid: int, origins: Iterable[str]) -> None:
        """A process has read outside text. That counts for its session, and for each of its ancestors."""
        now = time.monotonic()
        until, known = self._recent.get(pid) or (0, set())
        if now > until:  # Its number may be another's by now.
            self._recent = {other: entry for other, entry in self._recent.items() if entry[0] > now}
            until, known = self._recent[pid] = now + 1, set()
        new = {origin if len(known) < MAX_ORIGINS else OTHERS for origin in origins} - known
        if new and (reader := process(pid)):
            known |= new
            self._save_exposure(reader, new)

    def origins_for(self, writer: Process | None) -> list[str]:
        """The outside text that a writer may be passing on."""
        if not writer:
            return [UNIDENTIFIED]
        query = "SELECT who, origin, ticks FROM exposures WHERE machine = ? AND who IN (?, ?) ORDER BY rowid"
        rows = self._read(query, machine(), writer.name, f"session {writer.session}")
        # An earlier session may have had the same number.
        leader = process(writer.session) if rows or self._blind_at is not None else None
        is_unknown = self._blind_at is not None and not (leader and leader.started > self._blind_at)
        found = [origin for who, origin, ticks in rows if who == writer.name or not leader or ticks >= leader.started]
        return list(dict.fromkeys(found)) or ([UNIDENTIFIED] if is_unknown else [])

    def stamp(self) -> object:
        """Changes whenever `origins_for` may."""
        return self._writes, self._read("PRAGMA data_version")

    def has_read(self, reader: str, path: str, version: str) -> None:
        self._write("REPLACE INTO reads VALUES (?, ?, ?)", [(os.fsencode(path), reader, version)])

    def last_reads(self, reader: str) -> dict[str, str]:
        """The version of each path that this reader last read, or else that anyone did."""
        rows = self._read("SELECT path, version FROM reads ORDER BY reader = ?, rowid", reader)
        return {os.fsdecode(path): version for path, version in rows}

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
            self._db = None

    def _save_exposure(self, reader: Process, origins: set[str]) -> None:
        """It stops at an ancestor that has these origins already, as all above that one then have."""
        saved = self._saved = self._saved if len(self._saved) < _REMEMBERED else set()
        family = takewhile(lambda one: any((one.name, origin) not in saved for origin in origins), lineage(reader))
        pairs = list(product([f"session {reader.session}", *(member.name for member in family)], sorted(origins)))
        room = f"(SELECT count(*) FROM exposures WHERE machine = ?1 AND who = ?2) < {MAX_ORIGINS}"
        statement = f"REPLACE INTO exposures SELECT ?1, ?2, iif({room}, ?3, '{OTHERS}'), ?4"
        self._write(statement, [(machine(), *pair, reader.started) for pair in pairs])
        saved.update(pairs)

    def _read(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                return self._connection().execute(query, values).fetchall()
            except (sqlite3.Error, OSError) as error:
                self._go_blind(error)
                return []

    def _write(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        with self._lock:
            try:
                with self._connection() as db:
                    newest = db.execute(statement, rows[0]).lastrowid or 1
                    db.executemany(statement, rows[1:])
                    if newest % _PRUNE_EVERY < len(rows) <= newest:
                        _prune(db)
            except (sqlite3.Error, OSError) as error:
                self._go_blind(error)
            self._writes += 1

    def _connection(self) -> sqlite3.Connection:
        if not self._db:
            make_private(self.path.parent)
            db = sqlite3.connect(self.path, check_same_thread=False)
            with exclusively(self.path.with_suffix(".lock")):  # A switch to WAL does not wait for other openers.
                db.executescript(_SCHEMA)
            self._db = db
        return self._db

    def _go_blind(self, error: Exception) -> None:
        if self._blind_at is None:
            log.warning("cannot use %s, so new files in work/ count as untrusted: %s", self.path, error)
        self._blind_at, self._saved = ticks_now(), set()


def _prune(db: sqlite3.Connection) -> None:
    alive = {name for each in living() for name in (each.name, f"session {each.session}")} if machine() else set()
    known = db.execute("SELECT DISTINCT who FROM exposures WHERE machine = ?", [machine()]).fetchall()
    gone = [(machine(), who) for (who,) in known if who not in alive]
    db.executemany("DELETE FROM exposures WHERE machine = ? AND who = ?", gone)
    db.execute("DELETE FROM exposures WHERE instr(machine, ?) != 1", [machine().partition(" ")[0]])
    db.execute(f"DELETE FROM reads WHERE rowid < (SELECT max(rowid) FROM reads) - {KEPT_READS}")
