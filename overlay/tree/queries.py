"""Connects SQL to the tree's sources."""

import threading
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from overlay.config import Config
from overlay.contract import QueryError, SourceError
from overlay.stores.blobs import Blobs

from .answers import Answer, formatted, sql_folder
from .entry import Entry
from .feed import Feed
from .folder import Folder

if TYPE_CHECKING:
    from overlay.sql.engine import Engine, Schema

    from .work import Work


class Queries:
    MAX_QUERY = 1_000_000
    work: "Work"

    def __init__(self, config: Config, blobs: Blobs) -> None:
        self.config, self.blobs = config, blobs
        self.feeds: Sequence[Feed] = ()
        self._engine: Engine | None = None
        self._lock = threading.Lock()

    def folder(self, parent: Folder, name: str) -> Entry:
        """`.sql`, at the root or in a source."""
        feed = next((feed for feed in self.feeds if feed.name == parent.scope.source), None)
        dialect = (feed and feed.source.dialect) or "DuckDB"
        return sql_folder(parent, name, dialect, partial(self.run, feed=feed))

    def answer(self, parent: Folder, sql: str, source: str | None, jsonl: bool, name: str = ".sql") -> Answer:
        """For a query that does not come as a file's name."""
        return Answer(parent, name, lambda answer: self.result(answer, sql, source, jsonl))

    def result(self, answer: Answer, sql: str, source: str | None, jsonl: bool) -> Iterable[bytes]:
        from overlay.sql.engine import choose

        feeds = {feed.name: feed for feed in self.feeds}
        return formatted(self.run(answer, sql, feeds[choose(source, feeds, "source")] if source else None), jsonl)

    def run(self, answer: Answer, sql: str, feed: Feed | None = None) -> Iterable[bytes]:
        """In a source's own dialect where it has one. Otherwise in DuckDB, with its tables needing no prefix."""
        if len(sql) > self.MAX_QUERY or "\0" in sql or sql != sql.encode(errors="replace").decode():
            raise QueryError(f"a query is UTF-8 text of at most {self.MAX_QUERY:,} characters")
        if feed and feed.source.dialect:
            self._schema(answer, feed)
            return feed.source.query(sql)
        catalog = {each.name: partial(self._schema, answer, each) for each in self.feeds}
        catalog["work"] = partial(self._work_schema, answer)
        return self._started().query(sql, catalog, feed.name if feed else "")

    def close(self) -> None:
        if self._engine:
            self._engine.children.close()
        self._engine = None

    def _schema(self, answer: Answer, feed: Feed) -> "Schema":
        from overlay.sql.engine import Schema

        answer.reads(feed)
        view = feed.view_for_question()
        if view.scope.problem:
            raise SourceError(f"{feed.name} is incomplete. {view.scope.problem}")
        answer.relies_on.append(view.scope)
        return Schema(feed.name, view.tables, view.scope.salt, view.id)

    def _work_schema(self, answer: Answer) -> "Schema":
        from overlay.sql.engine import Schema

        files = self.work.tables(self.work.files())
        return Schema("work", list(files), "", "", lambda table: answer.reads(self.work.entry(files[table])))

    def _started(self) -> "Engine":
        from overlay.sql.children import Children
        from overlay.sql.engine import Engine

        with self._lock:
            self._engine = self._engine or Engine(Children(self.config.cache_dir, self.config.sql), self.blobs)
            return self._engine
