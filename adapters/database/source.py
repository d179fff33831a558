"""The `database` source: picks a dialect, and turns its catalog into tables."""

import hashlib
import re
import time
from collections.abc import Sequence
from typing import Annotated
from urllib.parse import unquote

import msgspec

from overlay.contract import ConfigError, Context, Directory, Snapshot, Source, SourceConfig, plural

from .dialect import Dialect
from .exclude import Exclude
from .pool import Pool
from .postgres import Postgres
from .sqlite import Sqlite
from .table import DatabaseTable

ROW_FORMAT = 1  # Part of every version. Raise it when the same rows would be rendered differently.


class DatabaseConfig(SourceConfig, kw_only=True):
    url: str
    max_connections: Annotated[int, msgspec.Meta(ge=1)] = 4
    exclude: Exclude = msgspec.field(default_factory=Exclude)


class Tables(Directory):
    def __init__(self, tables: Sequence[DatabaseTable], withheld: int) -> None:
        self.tables = {table.name: table for table in tables}
        if withheld:
            self.about = f"Left out for reading what the config excludes: {plural(withheld, 'view')}."

    def children(self) -> list[DatabaseTable]:
        return list(self.tables.values())

    def child(self, name: str) -> DatabaseTable | None:
        return self.tables.get(name)


class DatabaseSource(Source):
    Config = DatabaseConfig

    def __init__(self, config: DatabaseConfig, context: Context) -> None:
        super().__init__(config, context)
        self.exclude = config.exclude
        self.dialect = _dialect_for(config.url, context)
        self.kind, self.origin, self.ttl = self.dialect.kind, self.dialect.origin, self.dialect.ttl
        self.pool = Pool(self.dialect.connect, config.max_connections)
        self._version: str | None = None
        self._root = Tables([], 0)
        self._withheld = 0

    def load(self) -> Snapshot:
        started = time.time()
        with self.pool.session() as session:
            version = self._version_of(self.dialect.stamp(session))
            if version is None or version != self._version:
                relations, self._withheld = self.exclude.apply(session.catalog())
                relations.sort(key=lambda relation: relation.name)
            else:
                relations = [table.relation for table in self._root.children()]
                if not any(relation.volatile for relation in relations):
                    return Snapshot(self._root, started)
        tables = [DatabaseTable(relation, version, self.dialect, self.pool) for relation in relations]
        self._version, self._root = version, Tables(tables, self._withheld)
        return Snapshot(self._root, started)

    def close(self) -> None:
        self.pool.close()

    def _version_of(self, stamp: str | None) -> str | None:
        if stamp is None:
            return None
        return hashlib.sha256(repr((ROW_FORMAT, self.origin, self.exclude, stamp)).encode()).hexdigest()[:32]


def _dialect_for(url: str, context: Context) -> Dialect:
    match re.split(r"(?<=\w)://", url, maxsplit=1):
        case ["postgresql" | "postgres", _]:
            return Postgres(url, context.secrets)
        case ["sqlite", path] if path.startswith("/") and path != "/":
            return Sqlite(context.base_dir, unquote(path[1:]))
        case [path] if path:
            return Sqlite(context.base_dir, path)
    raise ConfigError("expected postgresql://user@host/database, sqlite:///path or the path of a SQLite file", ("url",))
