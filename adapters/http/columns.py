"""A resource's size and columns, kept up to date as records come and go."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from overlay.contract import Column

from .records import Record

_TYPES: dict[type, str] = {bool: "BOOLEAN", int: "INTEGER", msgspec.Raw: "NUMERIC", str: "TEXT", type(None): "NULL"}
_SQL_TYPES = {"BOOLEAN": "BOOLEAN", "INTEGER": "BIGINT", "TEXT": "VARCHAR"}


class Survey(msgspec.Struct):
    rows: int = 0
    size: int = 0
    types: dict[str, dict[str, int]] = {}  # For each field, how many values are of each type.

    def count(self, records: Sequence[Record], lines: Sequence[bytes], sign: int = 1) -> None:
        self.rows += sign * len(lines)
        self.size += sign * (sum(map(len, lines)) + len(lines))
        shapes = Counter([(tuple(record), tuple(map(type, record.values()))) for record in records])
        for (names, types), count in shapes.items():
            for name, kind in zip(names, types, strict=True):
                counts, word = self.types.setdefault(name, {}), _TYPES.get(kind, "JSON")
                counts[word] = counts.get(word, 0) + sign * count

    def columns(self) -> list[Column]:
        return [self._column(name, counts) for name, counts in self.types.items() if any(counts.values())]

    def _column(self, name: str, counts: dict[str, int]) -> Column:
        found = {word for word, count in counts.items() if count and word != "NULL"}
        nullable = sum(counts[word] for word in found) < self.rows
        kind = "NUMERIC" if found == {"INTEGER", "NUMERIC"} else found.pop() if len(found) == 1 else "JSON"
        return Column(name, kind, nullable, sql_type=_SQL_TYPES.get(kind, ""))
