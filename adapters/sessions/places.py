"""Where each record's messages are. The table is in the order of hashes, so new rows wait, and go in sorted."""

import sqlite3
from collections import defaultdict
from operator import itemgetter

import msgspec


class Place(msgspec.Struct, gc=False):
    """For a record with no messages, `first` is past `last`."""

    first: int
    last: int
    reply: int  # The latest reply up to here.


class Places:
    """Records are given by their hashes, and sessions by their keys."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._waiting = defaultdict[int, dict[int, Place]](dict)
        self._last_saved = self._last_session()  # A later session has no rows yet.

    def find(self, session: int, record: int) -> Place | None:
        if (place := self._waiting[session].get(record)) or session > self._last_saved:
            return place
        query = "SELECT first, last, reply FROM records WHERE hash = ? AND session = ?"
        row = self.db.execute(query, (record, session)).fetchone()
        return Place(*row) if row else None

    def add(self, session: int, record: int, place: Place) -> None:
        self._waiting[session][record] = place

    def other_holder(self, session: int, record: int) -> int:
        """The first other session that has this record, or 0."""
        holders = {key for key, places in self._waiting.items() if record in places}
        holders.update(key for (key,) in self.db.execute("SELECT session FROM records WHERE hash = ?", [record]))
        return min(holders - {session}, default=0)

    def flush(self) -> None:
        """It must come before each commit."""
        rows = [
            (record, session, at.first, at.last, at.reply)
            for session, places in self._waiting.items()
            for record, at in places.items()
        ]
        self.db.executemany("REPLACE INTO records VALUES (?, ?, ?, ?, ?)", sorted(rows, key=itemgetter(0)))
        self._waiting.clear()
        self._last_saved = self._last_session()

    def _last_session(self) -> int:
        return self.db.execute("SELECT max(key) FROM sessions").fetchone()[0] or 0
