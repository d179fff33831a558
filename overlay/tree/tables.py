"""A table as a directory: its README, `schema.sql` and `rows/`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import msgspec

from overlay.contract import (
    Column,
    Extent,
    QueryError,
    Scan,
    SourceError,
    Table,
    check_cancelled,
    lazy,
    plural,
    visible,
)

from . import names
from .entry import Entry, Generated, join_facts, tokens, within
from .folder import Folder
from .index import Intro, Item, Line, link
from .parts import RowsFolder
from .trust import one_line, quote

SAMPLE_ROWS = 20
SAMPLE_BYTES = 4 * 1024 * 1024


class WalkBudget:
    """Shares a source's `walk_limit` among its tables. The largest give way first."""

    def __init__(self, limit: int, tables: Sequence[Table]) -> None:
        self.limit = self.left = limit
        self.refused: set[str] = set()
        for table in sorted(tables, key=lambda table: (table.weight or 0, table.name)):
            if (table.weight or 0) > self.left:
                self.refused.add(table.name)
            else:
                self.left -= table.weight or 0


class TableFolder(Folder):
    def __init__(self, parent: Entry, name: str, table: Table, budget: WalkBudget) -> None:
        super().__init__(parent, name, table.origin or f"{parent.origin}#{table.name}", table.mtime)
        self.table, self.budget = table, budget
        self.title = table.title or ", ".join(column.name for column in table.columns[:30])

    @lazy
    def extent(self) -> Extent:
        with self.scope.guard(self.path):
            return self.table.extent()

    @lazy
    def problem(self) -> str:
        table = self.table
        if table.problem:
            return table.problem
        weigh_now = table.weight is None and (self._size().bytes or 0) > self.budget.left
        if table.name in self.budget.refused or weigh_now:
            return (
                f"This table does not fit the source's walk_limit of {self.budget.limit / 2**20:,.0f} MiB, so its "
                "rows are not offered as files. Raise walk_limit in the config to list them."
            )
        return ""

    def facts(self) -> str:
        kind = "" if self.table.kind == "table" else self.table.kind
        return join_facts(kind, self._row_count(), "INCOMPLETE" if self.problem else "")

    def members(self) -> Sequence[Entry]:
        schema = Generated(self, "schema.sql", lambda: visible(self.table.ddl()).rstrip("\n") + "\n")
        schema.is_data = True
        return [RowsFolder(self), schema]

    def items(self, members: Sequence[Entry]) -> Sequence[Item]:
        return [_ColumnLine(self, column) for column in self.table.columns]

    def intro(self) -> Intro:
        table = self.table
        size = join_facts(self._row_count(), plural(len(table.columns), "column"))
        key = f" Key: {quote(', '.join(table.key))}." if table.key else ""
        paragraphs = [quote(table.title, 400)] if table.title else []
        paragraphs.append(
            f"A {table.kind}: {size}.{key} From {quote(self.origin, 200)}. [rows/](rows/) holds "
            f"{join_facts('one JSON object a line', tokens(self._size().bytes))}; "
            "[schema.sql](schema.sql) has the definition. Each line below is a column."
        )
        examples = [self.example("cat {path}/schema.sql", "exact types and constraints")]
        if not self.problem:
            examples = [
                self.example("grep -h -m3 '' {path}/rows/0001-*.jsonl", "the first rows"),
                self.example("grep -h WORD {path}/rows/*.jsonl", "rows that hold a word"),
            ]
        return Intro(paragraphs, examples=examples)

    @lazy
    def samples(self) -> list[dict[str, msgspec.Raw]]:
        rows: list[dict[str, msgspec.Raw]] = []
        if self.table.problem:
            return rows
        try:
            with self.scope.guard(self.path), suppress(QueryError):
                for chunk in within(self.table.rows(Scan(limit=SAMPLE_ROWS)), SAMPLE_BYTES, "past the sample"):
                    rows += msgspec.json.Decoder(dict[str, msgspec.Raw]).decode_lines(chunk)
        except SourceError:  # The README is of use without examples.
            check_cancelled()
        return rows

    def _size(self) -> Extent:
        """The extent, where its failure must not fail a README."""
        try:
            return self.extent
        except SourceError:
            check_cancelled()
            return Extent(None, None, exact=False)

    def _row_count(self) -> str:
        rows, _, exact = self._size()
        if rows is None:
            return "rows not counted"
        return plural(rows, "row") if exact else f"an estimated {plural(rows, 'row')}"


class _ColumnLine(Line):
    def __init__(self, folder: TableFolder, column: Column) -> None:
        self.folder, self.column = folder, column
        self.label = column.name
        self.facts = partial(_column_facts, folder.table, column)

    @property
    def title(self) -> str:  # type: ignore[override]
        values = (bytes(row.get(self.column.name, b"null"))[:200] for row in self.folder.samples)
        distinct = [value for value in dict.fromkeys(values) if value != b"null"][:3]
        shown = " | ".join(one_line(value.decode(errors="ignore").strip('"'), 36) for value in distinct)
        return "; ".join(filter(None, [self.column.type, self.column.comment, shown and f"e.g. {shown}"]))


def _column_facts(table: Table, column: Column) -> str:
    facts = ["key" if column.name in table.key else "" if column.nullable else "not null"]
    for reference in table.references:
        if column.name in reference.columns:
            other = names.plain_name(reference.table)
            targets = dict(zip(reference.columns, reference.targets, strict=False))
            target = f" {quote(targets[column.name], 64)}" if column.name in targets else ""
            facts.append(f"refers to {link(other, f'../{other}/')}{target}")
    return join_facts(*facts[:3])
