"""Searches an index."""

import json
import math
import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import tantivy
from tantivy import Occur, Query

from overlay.contract import lazy

from .schema import SCHEMA, key_of, open_words, path_of
from .words import Term

TITLE_WEIGHT = 2.0
OTHER_FORMS_WEIGHT = 0.3  # Beside that form of a word which scores best in a file.

_FILES = (".idx", ".pos", ".term", ".store", ".fast", ".fieldnorm")


class Hit(NamedTuple):
    is_live: bool
    score: float
    path: str


class Commit:
    """The index as one commit left it."""

    def __init__(self, folder: Path, stamp: object) -> None:
        self.folder, self.stamp = folder, stamp
        segments = json.loads((folder / "meta.json").read_bytes())["segments"]
        self._files = [f"{one['segment_id'].replace('-', '')}{end}".encode() for one in segments for end in _FILES]

    def last_write_ns(self) -> int:
        """To any file of its segments. Every search asks, so the path to them is walked only once."""
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            return max([os.stat(name, dir_fd=folder).st_mtime_ns for name in self._files], default=0)
        finally:
            os.close(folder)

    def search(self, terms: Sequence[Term], under: str | None, limit: int, occur: Occur) -> tuple[int, list[Hit]]:
        if not (searcher := self._searcher).num_docs:
            return 0, []
        words = Query.boolean_query([(occur, _query(searcher, term)) for term in terms])
        queries = [wanted := words.and_must_match(_under(key_of(under))) if under else words]
        if live := [(Occur.Should, _under(key)) for key, until in self._live if until > time.time()]:
            is_live = Query.boolean_query(live)
            queries = [wanted.and_must_not_match(is_live), wanted.and_must_match(is_live)]
        total, hits = 0, []
        for position, query in enumerate(queries):
            result: Any = searcher.search(query, limit)
            total += result.count
            hits += [Hit(position > 0, score, os.fsdecode(searcher.doc(at)["path"][0])) for score, at in result.hits]
        return total, hits

    def gaps(self, under: str) -> list[tuple[str, int, str]]:
        query = """SELECT gap, count(*), min(folder || '/' || name) FROM entries
                   WHERE gap != '' AND instr(folder || '/' || name || '/', ?) = 1 GROUP BY gap"""
        rows = self._select(query, key_of(f"{under}/")) if self._has_gaps else []
        return [(gap, count, path_of(key)) for gap, count, key in rows]

    @lazy
    def _has_gaps(self) -> bool:
        return bool(self._select("SELECT 1 FROM entries WHERE gap != '' LIMIT 1"))

    @lazy
    def _searcher(self) -> tantivy.Searcher:
        return open_words(self.folder).searcher()

    @lazy
    def _live(self) -> list[tuple[str, float]]:
        return self._select("SELECT folder || '/' || name, live_until FROM entries WHERE live_until > 0")

    def _select(self, query: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(self.folder / "ledger.sqlite")) as ledger:
            return ledger.execute(query, values).fetchall()


def _under(key: str) -> Query:
    return Query.const_score_query(Query.term_query(SCHEMA, "under", key, "basic"), 0)


def _query(searcher: tantivy.Searcher, term: Term) -> Query:
    def within(field: str) -> Query:
        if len(term.words) > 1:
            return Query.phrase_query(SCHEMA, field, [*term.words])
        counts = dict(searcher.terms_with_prefix(field, term.start)) if term.stem else {}
        rarities = {form: _rarity(counts[form], searcher.num_docs) for form in term.forms_among(counts)}
        least = min(rarities.values(), default=1)  # A rare form of a common word must not outrank the usual one.
        return Query.disjunction_max_query(
            [
                Query.boost_query(Query.term_query(SCHEMA, field, form, "freq"), least / rarity)
                for form, rarity in (rarities or {term.words[0]: 1}).items()
            ],
            OTHER_FORMS_WEIGHT,
        )

    return within("body").or_should_match(Query.boost_query(within("title"), TITLE_WEIGHT))


def _rarity(count: int, total: int) -> float:
    """BM25's weight for a word that is in `count` files, which takes in those that were deleted."""
    return math.log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))
