"""Finds a resource's columns from all of its records."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from overlay.contract import Column

from .records import Record

_TYPES: dict[type, str] = {bool: "BOOLEAN", int: "INTEGER", msgspec.Raw: "NUMERIC", str: "TEXT"}
_SQL_TYPES = {"BOOLEAN": "BOOLEAN", "INTEGER": "BIGINT", "TEXT": "VARCHAR"}


class ColumnSurvey:
    def __init__(self) -> None:
        self.records = 0
        self.types: dict[str, Counter[type]] = {}

    def add(self, records: Iterable[Record]) -> None:
        shapes = Counter((tuple(record), tuple(map(type, record.values()))) for record in records)
        for (names, types), count in shapes.items():
            self.records += count
            for name, kind in zip(names, types, strict=True):
                if name not in self.types:
                    self.types[name] = Counter()
                self.types[name][kind] += count

    def columns(self) -> list[Column]:
        return [self._column(name, types) for name, types in self.types.items()]

    def _column(self, name: str, types: Counter[type]) -> Column:
        found = {_TYPES.get(kind, "JSON") for kind in types if kind is not type(None)}
        if found == {"INTEGER", "NUMERIC"}:
            found = {"NUMERIC"}
        nullable = types.total() - types[type(None)] < self.records
        kind = found.pop() if len(found) == 1 else "JSON"
        return Column(name, kind, nullable, sql_type=_SQL_TYPES.get(kind, ""))
