"""SQLite."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from overlay.contract import Column, Filter, Key, QueryError, Source

from ..dialect import Bind, Dialect, Selection, Session
from ..relation import Order
from .confinement import GRAMMAR
from .session import SqliteSession
from .values import match_test, other_kinds


class Sqlite(Dialect):
    reads_in_parallel = False
    kind = "SQLite database"
    ttl = Source.LOCAL_TTL
    count_limit = 2_000_000
    language = "SQLite"
    grammar = GRAMMAR

    def __init__(self, path: Path) -> None:
        self.path, self.origin, self.local_paths = path, os.path.normpath(path), [path]

    def connect(self) -> Session:
        return SqliteSession(self.path)

    def stamp(self, session: Session) -> str | None:
        assert isinstance(session, SqliteSession)
        return session.stamp

    def placeholder(self, position: int) -> str:
        return f"?{position}"

    def key_at(self, session: Session, order: Order, selection: Selection) -> Sequence[str | None] | None:
        sql = f"select {', '.join(map(self.column, order.columns))} {selection.clauses}"
        found = session.query(sql, selection.values)
        return [spell(value) for value in found[0]] if found else None

    def key_values(self, order: Order, key: Key) -> Sequence[object]:
        values = [parse(text) for text in key]
        if order.integer and not isinstance(values[0], int):
            raise QueryError("that is not a key of this table: its keys are integers")
        return values

    def match_test(self, column: Column, value: str, bind: Bind) -> str:
        return match_test(self.column(column.name), value, bind)

    def filter_test(self, column: Column, filter: Filter, bind: Bind) -> str | None:
        if (least := other_kinds(column, filter)) is None:
            return None
        test = self.comparison(column, filter.operator, [bind(value) for value in filter.values])
        return f"{test} or unlikely({self.column(column.name)} >= {least})"


def spell(value: object) -> str | None:
    """A key's value as text that keeps its type, since one column can hold several."""
    if isinstance(value, bytes):
        return f"x'{value.hex()}"
    if isinstance(value, str):
        if "\\x" in value or "\0" in value:  # It may stand for bytes that are not UTF-8.
            return None
        return value if value and parse(value) == value else f"'{value}"
    return None if value is None else repr(value)


def parse(text: str) -> object:
    if re.search(r"[\ud800-\udfff]", text):
        raise QueryError("that is not a key of this table: it is not UTF-8")
    if re.fullmatch(r"-?[0-9]{1,19}", text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    if re.fullmatch(r"-?([0-9]+(\.[0-9]+)?(e[-+][0-9]+)?|inf)", text):
        return float(text)
    if re.fullmatch(r"x'([0-9a-f]{2})*", text):
        return bytes.fromhex(text[2:])
    return text.removeprefix("'")
