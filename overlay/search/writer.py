"""Changes an index."""

import os
import sqlite3
import time
from pathlib import Path

import tantivy

from .schema import key_of, path_of
from .words import prepared

COMMIT_SECONDS = 10
COMMIT_CHARACTERS = 80_000_000  # Until a commit, text waits in tantivy's queue, which counts only files.
WRITER_BYTES = 64_000_000

_NOTE = """
    INSERT INTO entries VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET version = ?3, live_until = ?4, gap = ?5
    WHERE (version, live_until, gap) != (?3, ?4, ?5)
"""


class Writer:
    """The words and the ledger commit one after the other. A crash between the two leaves `torn`, and a new start."""

    def __init__(self, index: tantivy.Index, ledger: sqlite3.Connection, torn: Path) -> None:
        self.index, self.ledger, self.torn = index, ledger, torn
        self._words: tantivy.IndexWriter | None = None
        self._commit_at = time.monotonic() + 1
        self._characters, self._has_changes = 0, False

    def versions(self, folder: str) -> dict[str, str]:
        rows = self.ledger.execute("SELECT name, version FROM entries WHERE folder = ?", [key_of(folder)])
        return {path_of(name): version for name, version in rows}

    def note(self, path: str, version: str | None, live_until: float = 0, gap: str = "") -> None:
        """A crawl that finds no change writes nothing."""
        folder, _, name = key_of(path).rpartition("/")
        self.ledger.execute(_NOTE, [folder, name, version or "", live_until, gap])
        if time.monotonic() > self._commit_at or self._characters > COMMIT_CHARACTERS:
            self.commit()

    def add(self, path: str, title: str, text: str) -> None:
        key, document = key_of(path), tantivy.Document()
        document.add_bytes("path", os.fsencode(path))
        while key:
            document.add_text("under", key)
            key = key.rpartition("/")[0]
        document.add_text("title", prepared(title))
        document.add_text("body", prepared(text))
        self._writer().add_document(document)
        self._characters += len(text)

    def remove(self, path: str) -> None:
        """It, and all below it."""
        key = key_of(path)
        self._writer().delete_documents_by_term("under", key)
        self.ledger.execute("DELETE FROM entries WHERE folder = ? AND name = ?", key.rpartition("/")[::2])
        self.ledger.execute(
            "DELETE FROM entries WHERE folder = ?1 OR (folder > ?1 || '/' AND folder < ?1 || '0')", [key]
        )

    def commit(self) -> None:
        if self._words and self._has_changes:
            self.torn.touch()
            self._words.commit()
        self.ledger.commit()
        self.torn.unlink(missing_ok=True)
        self._commit_at, self._characters, self._has_changes = time.monotonic() + COMMIT_SECONDS, 0, False

    def close(self) -> None:
        """A commit may start a merge of segments, which can take seconds."""
        self.commit()
        if self._words:
            self._words.wait_merging_threads()

    def _writer(self) -> tantivy.IndexWriter:
        self._words, self._has_changes = self._words or self.index.writer(WRITER_BYTES, 1), True
        return self._words
