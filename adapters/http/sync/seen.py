"""The keys that one pass has met, in bounded memory."""

import sqlite3
from collections.abc import Sequence

from ..mirror import BATCH

IN_MEMORY = 100_000


class Seen:
    """Each key has a hash of its line. Older keys move to a temporary table, which the next pass takes over."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.recent: dict[bytes, int] = {}
        self.moved = 0

    def __len__(self) -> int:
        return self.moved + len(self.recent)

    def add(self, hashes: dict[bytes, int]) -> None:
        self.recent |= hashes
        if len(self.recent) > IN_MEMORY:
            if not self.moved:
                self.db.execute("CREATE TEMP TABLE IF NOT EXISTS seen (place BLOB PRIMARY KEY, hash INT) WITHOUT ROWID")
                self.db.execute("DELETE FROM seen")
            self.db.executemany("REPLACE INTO seen VALUES (?, ?)", sorted(self.recent.items()))
            self.moved, self.recent = len(self), {}

    def among(self, keys: Sequence[bytes]) -> dict[bytes, int]:
        found = {key: self.recent[key] for key in self.recent.keys() & keys}
        for at in range(0, len(keys) if self.moved else 0, BATCH):
            batch = keys[at : at + BATCH]
            found.update(self.db.execute(f"SELECT * FROM seen WHERE place IN ({','.join('?' * len(batch))})", batch))
        return found

    def missing(self, keys: Sequence[bytes]) -> list[bytes]:
        found = self.among(keys)
        return [key for key in keys if key not in found]
