"""A resource as a table of whole records."""

import re
from collections.abc import Iterator, Sequence

from overlay.contract import Column, Extent, Key, QueryError, Scan, Table, plural

from ..columns import Survey
from ..mirror import END, Mirror, State
from ..plan import Plan
from ..records import parse, pick, place, text_of


class RecordTable(Table):
    def __init__(self, plan: Plan, mirror: Mirror, state: State) -> None:
        self.plan, self.mirror, self.copy = plan, mirror, state.copy
        self.survey = state.copy.survey if state.copy else Survey()
        self.name, self.title, self.key = plan.name, plan.resource.description, plan.key
        self.origin = re.sub(r"\{.*?\}", "*", plan.url.partition("?")[0])
        self.columns, self.weight = self.survey.columns(), self.survey.size
        if state.copy and not self.columns:  # With no records, only the key is known. That lets SQL count them.
            self.columns = [Column(name, "JSON", sql_type="VARCHAR") for name in plan.key]
        self.version = state.copy.version if state.copy else None
        if not state.copy:
            self.problem = state.failure or f"the first sync has not finished {plan.name}; read .refresh"
        else:
            stale = state.failure and f"this is the last good copy, since the sync failed. {state.failure}"
            self.problem = ". ".join(filter(None, [stale, state.flaw]))

    def ddl(self) -> str:
        if not self.survey.rows:
            return "-- The API gave no records, so the columns are unknown.\n"
        lines = [f"{_quoted(c.name)} {c.type}{'' if c.nullable else ' NOT NULL'}" for c in self.columns]
        if set(self.key) <= {column.name for column in self.columns}:
            lines.append(f"PRIMARY KEY ({', '.join(map(_quoted, self.key))})")
        body = ",\n  ".join(lines)
        return f"-- Found from all of the records.\nCREATE TABLE {_quoted(self.name)} (\n  {body}\n);\n"

    def extent(self) -> Extent:
        return Extent(self.survey.rows if self.copy else None, self.survey.size, exact=True)

    def boundaries(self, rows_per_part: int) -> Sequence[Key]:
        firsts = map(parse, self.mirror.every(self.copy, max(rows_per_part, 1)) if self.copy else ())
        return [tuple(text_of(pick(record, field)) for field in self.key) for record in firsts]

    def rows(self, scan: Scan) -> Iterator[bytes]:
        low = b"" if scan.low is None else self._place(scan.low)
        high = END if scan.high is None else self._place(scan.high)
        limit = self.survey.rows if scan.limit is None else scan.limit
        for lines in self.mirror.lines(self.copy, low, high, limit) if self.copy else ():
            yield b"\n".join(lines) + b"\n"

    def starting_with(self, prefix: bytes) -> list[bytes]:
        batches = self.mirror.lines(self.copy, prefix, prefix + END) if self.copy else ()
        return [line for lines in batches for line in lines]

    def _place(self, key: Key) -> bytes:
        if len(key) != len(self.key) or not all(key):
            raise QueryError(f"a key of this table has {plural(len(self.key), 'value')}", "list rows/ again")
        return b"".join(map(place, key))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
