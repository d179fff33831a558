"""A DuckDB file. It has no `language`: the root engine speaks the same SQL, and is confined already."""

import os
from collections.abc import Sequence
from pathlib import Path

from overlay.contract import Column, Filter, Key, Source

from ..dialect import Bind, Dialect, Selection, Session
from ..relation import Order
from .values import match_test


class DuckDb(Dialect):
    kind = "DuckDB database"
    ttl = Source.LOCAL_TTL
    count_limit = 5_000_000

    def __init__(self, path: Path, cache_dir: Path) -> None:
        self.path, self.cache_dir = path, cache_dir
        self.origin, self.local_paths = os.path.normpath(path), [path]

    def connect(self) -> Session:
        from .session import DuckDbSession

        return DuckDbSession(self.path, self.cache_dir)

    def stamp(self, session: Session) -> str | None:
        from .session import DuckDbSession

        assert isinstance(session, DuckDbSession)
        return session.stamp

    def placeholder(self, position: int) -> str:
        return f"${position}"

    def key_at(self, session: Session, order: Order, selection: Selection) -> Sequence[str | None] | None:
        as_text = ", ".join(f"{self.column(name)}::varchar" for name in order.columns)
        return next(iter(session.query(f"select {as_text} {selection.clauses}", selection.values)), None)

    def key_values(self, order: Order, key: Key) -> Sequence[object]:
        return key

    def compare_keys(self, columns: Sequence[str], operator: str, marks: Sequence[str]) -> str:
        """Column by column, which lets DuckDB skip row groups."""
        first, value = columns[0], f"cast_to_type({marks[0]}, {columns[0]})"
        if len(columns) == 1:
            return f"{first} {operator} {value}"
        rest = self.compare_keys(columns[1:], operator, marks[1:])
        return f"({first} {operator[0]}= {value} and ({first} {operator[0]} {value} or {rest}))"

    def match_test(self, column: Column, value: str, bind: Bind) -> str:
        return match_test(self.column(column.name), column, value, bind)

    def filter_test(self, column: Column, filter: Filter, bind: Bind) -> str | None:
        if column.type != column.sql_type:
            return None
        marks = [bind(v) if isinstance(v, int) else f"try_cast({bind(v)} as {column.type})" for v in filter.values]
        return self.comparison(column, filter.operator, marks)
