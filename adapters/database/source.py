"""The `database` source: picks a dialect, and turns its catalog into tables."""

import hashlib
import os
import re
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated
from urllib.parse import unquote

import msgspec

from overlay.contract import ConfigError, Context, Directory, Snapshot, Source, SourceConfig, SourceError, plural
from overlay.contract.cancel import time_limit

from .dialect import STATEMENT_SECONDS, Dialect
from .exclude import Exclude, Visible
from .files import is_duckdb, with_its_logs
from .pool import Pool
from .table import DatabaseTable

if TYPE_CHECKING:
    from .native import NativeSql

ROW_FORMAT = 1  # Part of every version. Raise it when the same rows would be rendered differently.


class DatabaseConfig(SourceConfig, kw_only=True):
    url: str
    max_connections: Annotated[int, msgspec.Meta(ge=1)] = 4
    exclude: Exclude = msgspec.field(default_factory=Exclude)


class Tables(Directory):
    def __init__(self, tables: Sequence[DatabaseTable], visible: Visible) -> None:
        self.tables = {table.name: table for table in tables}
        counts = {"view": visible.withheld_views, "generated column": visible.withheld_columns}
        if withheld := " and ".join(plural(count, noun) for noun, count in counts.items() if count):
            self.about = f"Left out, since they may read what the config excludes: {withheld}."

    def children(self) -> list[DatabaseTable]:
        return list(self.tables.values())

    def child(self, name: str) -> DatabaseTable | None:
        return self.tables.get(name)


class DatabaseSource(Source):
    Config = DatabaseConfig
    has_text = False

    def __init__(self, config: DatabaseConfig, context: Context) -> None:
        super().__init__(config, context)
        self.exclude = config.exclude
        self.engine = _dialect_for(config.url, context)
        self.kind, self.origin, self.ttl = self.engine.kind, self.engine.origin, self.engine.ttl
        self.dialect, self.local_paths = self.engine.language, self.engine.local_paths
        # Another source would show what is excluded, and by closing a SQLite file would drop our lock on it.
        self.private_paths = [file for path in self.local_paths for file in with_its_logs(path)]
        self.pool = Pool(self.engine.connect, config.max_connections)
        self._version: str | None = None
        self._visible: Visible | None = None
        self._root = Tables([], Visible([], []))
        self._native: NativeSql | None = None

    def load(self) -> Snapshot:
        started = time.time()
        late = SourceError(f"the database gave no answer in {STATEMENT_SECONDS:g} s", "Check its health.")
        with time_limit(STATEMENT_SECONDS, late), self.pool.session() as session:  # A stalled server stops nothing.
            version = self._version_of(self.engine.stamp(session))
            visible = self._visible
            if visible is None or version is None or version != self._version:
                visible = self.exclude.apply(sorted(session.catalog(), key=lambda relation: relation.name))
            elif not any(relation.volatile for relation in visible.relations):
                return Snapshot(self._root, started)
        tables = [DatabaseTable(relation, version, self.engine, self.pool) for relation in visible.relations]
        self._version, self._visible, self._root = version, visible, Tables(tables, visible)
        return Snapshot(self._root, started)

    def query(self, sql: str) -> Iterator[bytes]:
        from .native import NativeSql  # Its parser is slow to import.

        if self._visible is None:
            self.load()
        native, visible = self._native, self._visible
        assert visible
        if native is None or native.visible is not visible:
            native = self._native = NativeSql(visible, self.engine, self.pool)
        yield from native.answer(sql)

    def close(self) -> None:
        self.pool.close()

    def _version_of(self, stamp: str | None) -> str | None:
        if stamp is None:
            return None
        return hashlib.sha256(repr((ROW_FORMAT, self.origin, self.exclude, stamp)).encode()).hexdigest()[:32]


def _dialect_for(url: str, context: Context) -> Dialect:
    match re.split(r"(?<=\w)://", url, maxsplit=1):
        case ["postgresql" | "postgres", _]:
            from .postgres import Postgres

            return Postgres(url, context.secrets)
        case ["mysql" | "mariadb", _]:
            from .mysql import MySql

            return MySql(url, context.secrets)
        case ["trino", _]:
            from .trino import Trino

            return Trino(url, context.secrets)
        case ["sqlite" | "duckdb", path] if path.startswith("/") and path != "/":
            return _file_dialect(unquote(path[1:]), context)
        case [path] if path:
            return _file_dialect(path, context)
    raise ConfigError(
        "expected a postgresql://, mysql:// or trino:// URL, or the path of a SQLite or DuckDB file", ("url",)
    )


def _file_dialect(name: str, context: Context) -> Dialect:
    path = (context.base_dir / os.path.expanduser(name)).absolute()
    if is_duckdb(path):
        from .duckdb import DuckDb

        return DuckDb(path, context.cache_dir)
    from .sqlite import Sqlite

    return Sqlite(path)
