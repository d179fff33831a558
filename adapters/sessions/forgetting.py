"""Erases sessions, and leaves only hashes that keep them from being read again."""

import re
import sqlite3
from collections.abc import Iterable

from overlay.contract import SourceError

from .store import TABLES_BY_SESSION, hashed, mark_changed

_DISTINCTIVE = re.compile(r"(?=.*\d).{7,}")  # An id such as "main" may belong to a later session too.


def erase(db: sqlite3.Connection, keys: Iterable[int]) -> int:
    """Also their subagents. Says how many sessions went."""
    waiting, own_ids, count = list(keys), set(), 0
    while waiting:
        key = waiting.pop()
        gone = db.execute("DELETE FROM sessions WHERE key = ? RETURNING identity, own_id, under", [key]).fetchall()
        for identity, own_id, under in gone:
            count += 1
            db.execute("INSERT OR IGNORE INTO forgotten VALUES (?)", [identity])
            waiting += [row[0] for row in db.execute("SELECT key FROM sessions WHERE under = ?", [key])]
            if _DISTINCTIVE.match(own_id) and not _has(db, "own_id", own_id):
                own_ids.add(own_id)
                waiting += [row[0] for row in db.execute("SELECT key FROM sessions WHERE parent = ?", [own_id])]
            mark_changed(db, under if _has(db, "key", under) else 0)
    db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?)", [[hashed(own_id)] for own_id in own_ids])
    for table in TABLES_BY_SESSION:
        db.execute(f"DELETE FROM {table} WHERE session NOT IN (SELECT key FROM sessions)")
    db.execute("DELETE FROM projects WHERE name NOT IN (SELECT project FROM sessions WHERE project IS NOT NULL)")
    db.commit()
    db.execute("VACUUM")  # Free pages hold earlier versions of the rows.
    if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise SourceError(
            "the session is erased, but another program is reading the archive, so its log still holds traces",
            "Close that program and unmount. The log goes with the last reader.",
        )
    return count


def _has(db: sqlite3.Connection, column: str, value: object) -> bool:
    return bool(db.execute(f"SELECT 1 FROM sessions WHERE {column} = ?", [value]).fetchone())
