"""A table as a directory: its README, `schema.sql` and `rows/`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import msgspec

from overlay.contract import (
    Column,
    Example,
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
from overlay.contract.chunks import within

from . import names
from .answers import by_folder, sql_example
from .entry import Entry, Generated, join_facts, tokens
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
        if table.weight is None and not table.can_sample:
            return (
                "Only a scan could tell this table's size, so its rows are not offered as files. "
                "Use .sql/ or .by/<column>/<value>.jsonl."
            )
        weigh_now = table.weight is None and (self._size().bytes or 0) > self.budget.left
        if table.name in self.budget.refused or weigh_now:
            return (
                f"This table does not fit the source's walk_limit of {self.budget.limit / 2**20:,.0f} MiB, so its "
                "rows are not offered as files. Use .sql/ or .by/<column>/<value>.jsonl, or raise walk_limit."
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
        return Intro(paragraphs, examples=[] if table.problem else list(self._examples()))

    def surely_lacks(self, name: str) -> bool:
        return name != ".by" and super().surely_lacks(name)

    def lookup(self, name: str) -> Entry | None:
        return by_folder(self, name, self.table) if name == ".by" else super().lookup(name)

    def _examples(self) -> Iterator[Example]:
        """Only plain names and values go into a command."""
        table = self.table
        if sql := sql_example("select * from {} limit 3", self.scope.source, table.name):
            yield Example(sql, "SQL (DuckDB's) as CSV: use it to count, sum and join")
        column = next(iter(table.key), table.columns[0].name if table.columns else "")
        value = bytes(self.samples[0].get(column, b"")).decode().strip('"') if self.samples else ""
        if re.fullmatch(r"\w{1,40}/\w[\w.@-]{0,60}", f"{column}/{value}") and value != "null":
            yield self.example(f"cat {{path}}/.by/{column}/{value}.jsonl", "the rows with a value, in any column")
        if not self.problem:
            yield self.example("grep -h WORD {path}/rows/*.jsonl", "rows that hold a word")

    @lazy
    def samples(self) -> list[dict[str, msgspec.Raw]]:
        rows: list[dict[str, msgspec.Raw]] = []
        if self.table.problem or not self.table.can_sample:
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
