"""One pass that brings the archive in step with the files that were found."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from overlay.contract import Context

from .discovery import Found, Stamp
from .placing import place_sessions
from .projects import Projects
from .store import NO_LONGER_LIVE, archive_of, hashed, mark_changed


@dataclass
class Sync:
    context: Context
    projects: Projects
    paths: Sequence[str]  # Those of the config.
    found: Found
    known: dict[str, Stamp] | None  # What this process's last pass left settled.
    started: float

    def due(self, query: Callable[..., Sequence[object]]) -> list[tuple[str, Stamp]]:
        """The files to read. One with a problem is among them, since a newer parser may succeed."""
        is_read, known = "SELECT 1 FROM files WHERE hash = ? AND stamp = ? AND problem = ''", self.known or {}
        due = [
            (path, stamp)
            for path, stamp in self.found.files.items()
            if known.get(path) != stamp and not query(is_read, hashed(path), self._label(stamp))
        ]
        return sorted(due, key=lambda file: ("/agent-" in file[0], file[1][2]))  # Parents before subagents and forks.

    def run(self, advance: Callable[[int], None]) -> set[str]:
        """`advance` hears how many bytes are done, and may raise to stop. Gives the files to try again."""
        with self.context.sole_writer(), archive_of(self.context).writing() as db:
            due = self.due(lambda sql, *values: db.execute(sql, values).fetchall())
            unsettled = self._read(db, due, advance) if due else set()
            place_sessions(db, is_last_call=True)
            if self.known is None or self.known.keys() - self.found.files.keys():
                _drop_files_except(db, self.found.files)
            for (key,) in db.execute(NO_LONGER_LIVE, [self.started]).fetchall():
                db.execute("UPDATE sessions SET live_until = 0 WHERE key = ?", [key])
                mark_changed(db, key)
            present = [[hashed(path)] for path in self.paths if path not in self.found.missing]
            db.executemany("INSERT OR IGNORE INTO seen_paths VALUES (?)", present)
            db.execute("UPDATE archive SET synced_at = ?", [self.started])
            db.commit()
        return unsettled

    def _read(self, db: sqlite3.Connection, due: list[tuple[str, Stamp]], advance: Callable[[int], None]) -> set[str]:
        from .ingest import Ingest  # The parsers are slow to import.
        from .redact import also_redacting

        done, unsettled = 0, set()
        ingest = Ingest(db, self.projects, lambda position: advance(done + position))
        with also_redacting(self.context.secrets):
            for path, stamp in due:
                if not ingest.update(path, stamp, self._label(stamp), path in self.paths):
                    unsettled.add(path)
                done += stamp[0]
        ingest.places.flush()
        return unsettled

    def _label(self, stamp: Stamp) -> str:
        return f"{stamp}{self.projects.patterns}"


def _drop_files_except(db: sqlite3.Connection, paths: Iterable[str]) -> None:
    """Their sessions stay."""
    if gone := {row[0] for row in db.execute("SELECT hash FROM files")} - set(map(hashed, paths)):
        db.executemany("DELETE FROM files WHERE hash = ?", [[each] for each in gone])
        mark_changed(db)
