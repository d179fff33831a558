"""Brings the archive up to date with files. It only ever adds, so numbers and paths last."""

import os
import re
import sqlite3
import time
import zipfile
from collections.abc import Callable, Sequence
from itertools import chain, islice
from pathlib import Path

import msgspec
import zstandard

from .discovery import Stamp
from .entry import Entry
from .formats import LOGS
from .formats.gemini import GeminiDocument
from .formats.kinds import Bundle, Bundled, Log, Unreadable
from .history import History
from .logs import BAD_CONTENT, HEAD_RECORDS, Checkpoint, fingerprint, head_of, only_grew, read_batch
from .model import Record
from .places import Places
from .placing import place_sessions
from .projects import Projects
from .recognition import open_log, recognise
from .redact import clean
from .store import hashed, mark_changed

LIVE_SECONDS = 300
_COMMIT_SECONDS = 0.5
# Passing over short matches saves a seventh of the time, and costs 3% in size.
_COMPRESSION = zstandard.ZstdCompressionParameters(compression_level=1, min_match=7, write_checksum=True)
_UNIQUE_NAME = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|^agent-[0-9a-f]{16}")
_FAULTS = (Unreadable, OSError, zstandard.ZstdError, zipfile.BadZipFile, *BAD_CONTENT)


class Ingest:
    def __init__(self, db: sqlite3.Connection, projects: Projects, advance: Callable[[int], None]) -> None:
        """`advance` hears how far into a file the work is. It may raise to stop it."""
        self.db, self.projects, self.advance = db, projects, advance
        self.compressor, self.places = zstandard.ZstdCompressor(compression_params=_COMPRESSION), Places(db)
        self.forgotten = {row[0] for row in db.execute("SELECT hash FROM forgotten")}
        self._committed = time.monotonic()

    def update(self, name: str, stamp: Stamp, label: str, is_named_in_config: bool) -> bool:
        """Saves `label` once the file is read. False if it is worth trying again while the file stays as it is."""
        row = self.db.execute("SELECT problem, checkpoint FROM files WHERE hash = ?", [hashed(name)]).fetchone()
        path, (old_problem, packed) = Path(name), row or ("", None)
        at = msgspec.msgpack.decode(packed, type=Checkpoint) if packed else Checkpoint()
        problem, is_settled = "", True
        try:
            if not (at.offset and only_grew(path, at, stamp)):
                at = Checkpoint()
            kind = (LOGS.get(at.format) if at.offset else None) or recognise(path, is_named_in_config)
            if kind and issubclass(kind, Log):
                at.format, at.stamp = kind.name, stamp
                self._read_log(kind, path, at)
            elif kind and issubclass(kind, Bundle):
                self._read_bundle(kind, path)
        except _FAULTS as error:
            problem = "" if isinstance(error, FileNotFoundError) else clean(f"{name} {_explain(error)}")
            is_settled = not isinstance(error, OSError)
        self._save_file(name, label if is_settled else "", problem, at)
        if problem != old_problem:
            mark_changed(self.db)
        self._pause(0)
        return is_settled

    def _read_log(self, kind: type[Log], path: Path, at: Checkpoint) -> None:
        identity = _log_identity(path)
        if (self.forgotten or self.projects.patterns) and not self._admits(identity, head_of(kind, path)):
            return
        with open_log(path) as file:
            written = os.stat(path).st_mtime
            parser = kind(path, at.parser)
            preamble = parser.preamble()
            if at.offset:
                file.seek(at.offset)
            history = self._history(identity, path, is_resumed=at.offset > 0)
            while True:
                try:
                    history.add(preamble)
                    preamble = Record()
                    has_more = read_batch(file, parser, history, at)
                except _FAULTS as error:
                    history.summary.problem = clean(_explain(error))
                    raise
                finally:
                    self._save(history, path, "", written)
                    at.parser, at.fingerprint = parser.save(), fingerprint(path, at.offset)
                if not has_more:
                    return
                self._save_file(str(path), "", "", at)
                self._pause(at.offset)

    def _read_bundle(self, kind: type[Bundle], path: Path) -> None:
        failure = None
        for session in kind.sessions(path):
            try:
                self._read_bundled(session, path, _bundled_identity(kind, path, session.key))
            except _FAULTS as error:  # It must not cost the other sessions.
                failure = failure or error
            self._pause(0)
        if failure:
            raise failure

    def _read_bundled(self, session: Bundled, path: Path, identity: int) -> None:
        version = session.version and str(hashed(session.version))
        query = "SELECT 1 FROM sessions WHERE identity = ? AND version = ? AND version != ''"
        if self.db.execute(query, [identity, version]).fetchone():
            return
        records, written = iter(session.records()), time.time() if path.suffix == ".db" else os.stat(path).st_mtime
        head = list(islice(records, HEAD_RECORDS if self.forgotten or self.projects.patterns else 0))
        if not self._admits(identity, head):
            return
        history = self._history(identity, path, is_resumed=False)
        try:
            for record in chain(head, records):
                history.add(record)
        except _FAULTS as error:
            history.summary.problem, version = clean(_explain(error)), ""
            raise
        finally:
            self._save(history, path, version, written)

    def _history(self, identity: int, path: Path, *, is_resumed: bool) -> History:
        return History(Entry(self.db, self.compressor, identity), self.places, hashed(str(path)), is_resumed=is_resumed)

    def _admits(self, identity: int, head: Sequence[Record]) -> bool:
        cwd, own_id, parent = (
            clean(next(filter(None, (getattr(record, field) for record in head)), ""))
            for field in ("cwd", "session", "parent")
        )
        if self.forgotten & {identity, hashed(own_id), hashed(parent)}:
            return False
        query = "SELECT 1 FROM sessions WHERE own_id = ?"
        return self.projects.include(cwd) or bool(parent and self.db.execute(query, [parent]).fetchone())

    def _save(self, history: History, path: Path, version: str, written: float) -> None:
        summary, now = history.summary, time.time()
        if not history.messages_before:  # A file that was only copied here is not live.
            written = min(written, summary.ended or written)
        live_until = min(written, now) + LIVE_SECONDS
        is_live = summary.messages > history.messages_before and live_until > now
        history.entry.save(history.flush(), clean(str(path)), version, live_until * is_live)

    def _save_file(self, name: str, label: str, problem: str, at: Checkpoint) -> None:
        values = [hashed(name), label, problem, msgspec.msgpack.encode(at)]
        self.db.execute("REPLACE INTO files VALUES (?, ?, ?, ?)", values)

    def _pause(self, position: int) -> None:
        """The rows agree with the checkpoints here, so readers may see them."""
        if position or time.monotonic() - self._committed > _COMMIT_SECONDS:
            place_sessions(self.db, is_last_call=False)
            self.places.flush()
            self.db.commit()
            self._committed = time.monotonic()
        self.advance(position)


def _log_identity(path: Path) -> int:
    """Agents move and compress their logs."""
    plain = path.name.removesuffix(".zst")
    return hashed(plain if _UNIQUE_NAME.search(plain) else f"{path.parent}/{plain}")


def _bundled_identity(kind: type[Bundle], path: Path, key: str) -> int:
    if kind is GeminiDocument:  # When resumed, it goes on in a log of the same name.
        return _log_identity(path.with_suffix(".jsonl"))
    is_export = path.suffix == ".zip" or path.name.startswith("conversations")  # A later one repeats sessions.
    return hashed(f"{kind.name if is_export and _UNIQUE_NAME.search(key) else path}\0{key}")


def _explain(error: Exception) -> str:
    if isinstance(error, Unreadable):
        return str(error)
    if isinstance(error, OSError):
        return f"cannot be read: {error.strerror or error}"
    return f"is damaged or unfinished ({type(error).__name__}: {clean(str(error))[:200]})"
