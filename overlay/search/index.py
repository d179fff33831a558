"""One source's index: words in tantivy, and beside it a ledger of what has been indexed. It stores no text."""

import json
import math
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import tantivy
from tantivy import Occur, Query

from overlay.contract import SourceError, lazy
from overlay.contract.source import exclusively

from .words import ANALYZER, Term, prepared

FORMAT = 2
COMMIT_SECONDS = 10
COMMIT_CHARACTERS = 80_000_000  # Until a commit, text waits in tantivy's queue, which counts only files.
WRITER_BYTES = 64_000_000
TITLE_WEIGHT = 2.0
OTHER_FORMS_WEIGHT = 0.3  # Beside that form of a word which scores best in a file.

_FILES = (".idx", ".pos", ".term", ".store", ".fast", ".fieldnorm")
# No write-ahead log: SQLite maps part of one, and would end the process if that were cut short.
_LEDGER = """
    PRAGMA cache_spill = OFF;  -- So readers wait only during a commit.
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS entries (folder, name, version, live_until, gap, PRIMARY KEY (folder, name))
        WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS gaps ON entries (folder, name, gap) WHERE gap != '';
    CREATE INDEX IF NOT EXISTS live ON entries (live_until) WHERE live_until > 0;
"""
_NOTE = """
    INSERT INTO entries VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET version = ?3, live_until = ?4, gap = ?5
    WHERE (version, live_until, gap) != (?3, ?4, ?5)
"""
_SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("path", stored=True, tokenizer_name="raw", index_option="basic")
    .add_text_field("under", tokenizer_name="raw", index_option="basic")  # The path, and each folder above it.
    .add_text_field("title", tokenizer_name="words")
    .add_text_field("body", tokenizer_name="words")
    .build()
)


class Hit(NamedTuple):
    is_live: bool
    score: float
    path: str


class Found(NamedTuple):
    total: int
    hits: list[Hit]  # The best of live folders, and the best of the rest.
    gaps: list[tuple[str, int, str]]  # Each reason that something was left out, how often, and one of its paths.


def _open(folder: Path) -> tantivy.Index:
    index = tantivy.Index(_SCHEMA, str(folder))
    index.register_tokenizer("words", ANALYZER)
    index.config_reader("manual")
    return index


def _key(path: str) -> str:
    """A name need not be UTF-8."""
    return os.fsencode(path).decode("latin-1")


def _path(key: str) -> str:
    return os.fsdecode(key.encode("latin-1"))


def _under(key: str) -> Query:
    return Query.const_score_query(Query.term_query(_SCHEMA, "under", key, "basic"), 0)


class Commit:
    """The index as one commit left it."""

    def __init__(self, folder: Path, stamp: object) -> None:
        self.folder, self.stamp = folder, stamp
        segments = json.loads((folder / "meta.json").read_bytes())["segments"]
        self.files = [f"{folder}/{one['segment_id'].replace('-', '')}{end}" for one in segments for end in _FILES]

    def search(self, terms: Sequence[Term], under: str, limit: int, occur: Occur) -> tuple[int, list[Hit]]:
        if not (searcher := self._searcher).num_docs:
            return 0, []
        words = Query.boolean_query([(occur, _query(searcher, term)) for term in terms])
        queries = [wanted := words.and_must_match(_under(_key(under)))]
        if live := [(Occur.Should, _under(key)) for key, until in self._live if until > time.time()]:
            is_live = Query.boolean_query(live)
            queries = [wanted.and_must_not_match(is_live), wanted.and_must_match(is_live)]
        total, hits = 0, []
        for position, query in enumerate(queries):
            result: Any = searcher.search(query, limit)
            total += result.count
            hits += [Hit(position > 0, score, _path(searcher.doc(at)["path"][0])) for score, at in result.hits]
        return total, hits

    def gaps(self, under: str) -> list[tuple[str, int, str]]:
        query = """SELECT gap, count(*), min(folder || '/' || name) FROM entries
                   WHERE gap != '' AND instr(folder || '/' || name || '/', ?) = 1 GROUP BY gap"""
        rows = self._select(query, _key(f"{under}/")) if self._has_gaps else []
        return [(gap, count, _path(key)) for gap, count, key in rows]

    @lazy
    def _has_gaps(self) -> bool:
        return bool(self._select("SELECT 1 FROM entries WHERE gap != '' LIMIT 1"))

    @lazy
    def _searcher(self) -> tantivy.Searcher:
        return _open(self.folder).searcher()

    @lazy
    def _live(self) -> list[tuple[str, float]]:
        return self._select("SELECT folder || '/' || name, live_until FROM entries WHERE live_until > 0")

    def _select(self, query: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(self.folder / "ledger.sqlite")) as ledger:
            return ledger.execute(query, values).fetchall()


class Index:
    """Any process may search it, and one at a time writes."""

    def __init__(self, home: Path, salt: str) -> None:
        self.home, self.folder = home, home / f"{FORMAT}-{salt}"
        self.is_expected = False  # The last crawl left it whole, so to find none is a fault and not a lack of hits.
        self._latest: Commit | None = None

    def latest(self) -> Commit | None:
        """The same object until any process commits. None if there is no index, or it has been harmed."""
        try:
            meta, ledger = os.stat(f"{self.folder}/meta.json"), os.stat(f"{self.folder}/ledger.sqlite")
            stamp, commit = (meta.st_ino, meta.st_mtime_ns, ledger.st_mtime_ns), self._latest
            if not commit or commit.stamp != stamp:
                commit = self._latest = Commit(self.folder, stamp)
            # tantivy maps segments and trusts them. One that is newer than its commit was written by something else.
            return None if any(os.stat(file).st_mtime_ns > meta.st_mtime_ns for file in commit.files) else commit
        except (OSError, ValueError, KeyError):
            return None

    def search(self, terms: Sequence[Term], under: str, limit: int, *, need_all: bool) -> Found:
        if not (commit := self.latest() or self.latest()):  # A merge may remove a segment during the first look.
            if self.is_expected:
                raise SourceError("the search index was deleted or damaged just now", "Search again.")
            return Found(0, [], [])
        with self._explained():
            total, hits = commit.search(terms, under, limit, Occur.Must if need_all else Occur.Should)
            return Found(total, hits, commit.gaps(under))

    def erase(self) -> None:
        with exclusively(self.home / "lock"):
            for folder in self.home.glob("*-*"):
                shutil.rmtree(folder)

    @contextmanager
    def writing(self) -> Iterator["Writer"]:
        with exclusively(self.home / "lock"), self._explained():
            self.is_expected = False
            for other in self.home.glob("*-*"):
                if other != self.folder or not self.latest() or (other / "torn").exists():
                    shutil.rmtree(other)
            self.folder.mkdir(exist_ok=True)
            with closing(sqlite3.connect(self.folder / "ledger.sqlite")) as ledger:
                ledger.executescript(_LEDGER)
                with closing(Writer(_open(self.folder), ledger, self.folder / "torn")) as writer:
                    yield writer
            self.is_expected = True

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            is_panic = type(error).__name__ == "PanicException"  # tantivy raises this, or ValueError.
            if not is_panic and not isinstance(error, ValueError | OSError | sqlite3.Error):
                raise
            (self.folder / "meta.json").unlink(missing_ok=True)
            raise SourceError(f"the search index failed: {error}", "The next search builds it again.") from error


def _query(searcher: tantivy.Searcher, term: Term) -> Query:
    def within(field: str) -> Query:
        if len(term.words) > 1:
            return Query.phrase_query(_SCHEMA, field, [*term.words])
        counts = dict(searcher.terms_with_prefix(field, term.start)) if term.stem else {}
        rarities = {form: _rarity(counts[form], searcher.num_docs) for form in term.forms_among(counts)}
        least = min(rarities.values(), default=1)  # A rare form of a common word must not outrank the usual one.
        return Query.disjunction_max_query(
            [
                Query.boost_query(Query.term_query(_SCHEMA, field, form, "freq"), least / rarity)
                for form, rarity in (rarities or {term.words[0]: 1}).items()
            ],
            OTHER_FORMS_WEIGHT,
        )

    return within("body").or_should_match(Query.boost_query(within("title"), TITLE_WEIGHT))


def _rarity(count: int, total: int) -> float:
    """BM25's weight for a word that is in `count` files, which takes in those that were deleted."""
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))


class Writer:
    """The words and the ledger commit one after the other. A crash between the two leaves `torn`, and a new start."""

    def __init__(self, index: tantivy.Index, ledger: sqlite3.Connection, torn: Path) -> None:
        self.index, self.ledger, self.torn = index, ledger, torn
        self._words: tantivy.IndexWriter | None = None
        self._commit_at = time.monotonic() + 1
        self._characters = 0

    def versions(self, folder: str) -> dict[str, str]:
        rows = self.ledger.execute("SELECT name, version FROM entries WHERE folder = ?", [_key(folder)])
        return {_path(name): version for name, version in rows}

    def note(self, path: str, version: str | None, live_until: float = 0, gap: str = "") -> None:
        """A crawl that finds no change writes nothing."""
        folder, _, name = _key(path).rpartition("/")
        self.ledger.execute(_NOTE, [folder, name, version or "", live_until, gap])
        if time.monotonic() > self._commit_at or self._characters > COMMIT_CHARACTERS:
            self._commit()

    def add(self, path: str, title: str, text: str) -> None:
        key, document = _key(path), tantivy.Document()
        document.add_text("path", key)
        while key:
            document.add_text("under", key)
            key = key.rpartition("/")[0]
        document.add_text("title", prepared(title))
        document.add_text("body", prepared(text))
        self._writer().add_document(document)
        self._characters += len(text)

    def remove(self, path: str) -> None:
        """It, and all below it."""
        key = _key(path)
        self._writer().delete_documents_by_term("under", key)
        self.ledger.execute("DELETE FROM entries WHERE folder = ? AND name = ?", key.rpartition("/")[::2])
        self.ledger.execute(
            "DELETE FROM entries WHERE folder = ?1 OR (folder > ?1 || '/' AND folder < ?1 || '0')", [key]
        )

    def close(self) -> None:
        self._commit()
        if self._words:
            self._words.wait_merging_threads()

    def _writer(self) -> tantivy.IndexWriter:
        self._words = self._words or self.index.writer(WRITER_BYTES, 1)
        return self._words

    def _commit(self) -> None:
        if self._words:
            self.torn.touch()
            self._words.commit()
        self.ledger.commit()
        self.torn.unlink(missing_ok=True)
        self._commit_at, self._characters = time.monotonic() + COMMIT_SECONDS, 0
