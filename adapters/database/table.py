"""A table of any dialect: its size, its parts and its rows."""

import math
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from overlay.contract import Extent, Key, QueryError, Scan, SourceError, Table, check_cancelled

from .dialect import CHUNK_BYTES, Dialect, Selection, Session, TooSlow, not_a_value
from .pool import Pool
from .relation import Relation, listed
from .spelling import mentions

SAMPLE_ROWS = 200
GLANCE_SECONDS = 1.0  # For sizing a view.
MAX_VALUES = 5000  # In one statement. A filter that needs more is left to the reader.
SPARSEST = 3  # Integer keys are cut by arithmetic while at least one in so many is taken.


class Values(list[object]):
    """The bound values of one statement."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def bind(self, value: object) -> str:
        self.append(value)
        return self.dialect.placeholder(len(self))


class DatabaseTable(Table):
    def __init__(self, relation: Relation, version: str | None, dialect: Dialect, pool: Pool) -> None:
        self.relation, self.dialect, self.pool = relation, dialect, pool
        self.name, self.title, self.kind = relation.name, relation.comment, relation.kind
        self.columns, self.key, self.references = relation.columns, relation.key, relation.references
        self.weight, self.can_sample = relation.weight, dialect.may_scan
        self.reads_in_parallel = dialect.reads_in_parallel
        self.version = None if relation.volatile else version
        self.problem = relation.problem
        if any(column.name in relation.denied for column in self.columns):
            self.problem = "the role may not read all of this table: grant it SELECT, or exclude what it lacks"
        self.order = relation.order
        self._columns = {column.name: column for column in self.columns}
        self._sort = [dialect.column(name) for name in self.order.columns]
        self._extent: Extent | None = None

    def ddl(self) -> str:
        if self.relation.redacted:
            return self._outline()
        with self.pool.session() as session:
            ddl = session.ddl(self.relation)
        return self._outline() if any(mentions(ddl, name) for name in self.relation.unspeakable) else ddl

    def extent(self) -> Extent:
        if self._extent is None:
            self._extent = self._measure()
        return self._extent

    def boundaries(self, rows_per_part: int) -> Sequence[Key]:
        if self.problem or not self._sort:
            return ()
        rows, _, exact = self.extent()
        if not rows or (exact and rows <= rows_per_part):
            return ()
        with self.pool.session() as session:
            if self.order.paged:
                pages = session.pages(self.relation)
                step = round_number(rows_per_part * pages / rows)
                return [(str(page),) for page in range(step, pages, step)]
            if self.order.integer:
                ends = [f"(select {end}({self._sort[0]}) from {self.relation.sql} t)" for end in ("min", "max")]
                [(first, last)] = session.query(f"select {', '.join(ends)}")
                if first is not None and last - first < rows * SPARSEST:
                    step = round_number(rows_per_part)
                    second = (first // step + 1) * step + 1  # So that parts run 1-5000, 5001-10000.
                    return [(str(key),) for key in range(second, last + 1, step)]
            return list(self._walk_keys(session, round_number(rows_per_part)))

    def rows(self, scan: Scan) -> Generator[bytes, None, None]:
        relation = self.relation
        if scan.columns is not None:  # Rows must come even if no column is wanted.
            wanted = [column for column in relation.columns if column.name in scan.columns]
            relation = replace(relation, columns=wanted or relation.columns[:1])
        yield from self._lines(relation, self._select(scan))

    def matching(self, column: str, value: str) -> Generator[bytes, None, None]:
        if column not in self._columns:
            raise QueryError(f"there is no column {column!r}. The columns are: {listed(list(self._columns))}")
        if re.search(r"[\ud800-\udfff]", value):
            raise not_a_value(self._columns[column], value)
        values = Values(self.dialect)
        test = self.dialect.match_test(self._columns[column], value, values.bind)
        yield from self._lines(self.relation, Selection(self._from([test]), values))

    def _lines(self, relation: Relation, selection: Selection) -> Generator[bytes, None, None]:
        if self.problem:
            raise SourceError(self.problem)
        with self.pool.session() as session:
            yield from session.lines(relation, selection)

    def _measure(self) -> Extent:
        unknown = Extent(None, None, False)
        if self.problem:
            return unknown
        if not self.dialect.may_scan:
            return Extent(self.relation.rows, self.weight, False)
        if self.relation.stored:
            with self.pool.session() as session:
                return self._size(session)
        try:
            with self.pool.session(GLANCE_SECONDS) as session:
                return self._size(session)
        except TooSlow:
            return unknown

    def _size(self, session: Session) -> Extent:
        relation, limit = self.relation, self.dialect.count_limit
        rows = limit
        if (relation.rows or 0) < 2 * limit:
            rows = self.dialect.count(session, relation)
        exact = rows < limit
        if not exact:
            if not relation.stored:
                return Extent(None, None, False)
            rows = max(limit, session.estimate(relation))
        size = lines = 0
        with closing(session.lines(relation, self._select(Scan(limit=SAMPLE_ROWS)))) as sample:
            for chunk in sample:
                size, lines = size + len(chunk), lines + chunk.count(b"\n")
                if size >= CHUNK_BYTES:
                    break
        return Extent(rows, size * rows // max(lines, 1), exact)

    def _walk_keys(self, session: Session, step: int) -> Iterator[Key]:
        """Step along the index, with one short statement for each part."""
        previous: Key | None = None
        skip = step
        while True:
            check_cancelled()
            values = Values(self.dialect)
            tests = [self._compare(">", self._bind(previous, values))] if previous else []
            clauses = f"{self._from(tests)} {self.dialect.window(1, skip - 1 if previous else skip)}"
            found = self.dialect.key_at(session, self.order, Selection(clauses, values))
            if found is None:
                return
            key = tuple(value for value in found if value is not None)
            if len(key) == len(found):
                yield key
                previous, skip = key, step
            else:
                skip += max(1, (skip - step) * 2)

    def _select(self, scan: Scan) -> Selection:
        values = Values(self.dialect)
        tests = []
        if scan.low is not None:
            tests.append(self._compare(">=", self._bind(scan.low, values)))
        if scan.high is not None:
            high = self._bind(scan.high, values)
            if self.order.nullable:  # `<` would lose the rows that hold NULL. The first test is for the index.
                leading = self._sort[0]
                nulls = f" or {leading} is null" if scan.low is None else ""
                tests.append(f"({leading} <= {high[0]}{nulls})")
                tests.append(f"({self._compare('>=', high)}) is not true")
            else:
                tests.append(self._compare("<", high))
        small = bool(tests) or scan.limit is not None
        for filter in scan.filters:
            column = self._columns.get(filter.column)
            is_pushable = column and 0 < len(filter.values) <= MAX_VALUES - len(values)
            if column and is_pushable and (test := self.dialect.filter_test(column, filter, values.bind)):
                tests.append(f"({test})")
        limit = "" if scan.limit is None else f" {self.dialect.window(scan.limit)}"
        return Selection(self._from(tests, scan.ordered) + limit, values, small)

    def _from(self, tests: list[str], ordered: bool = True) -> str:
        where = f" where {' and '.join(tests)}" if tests else ""
        order = f" order by {', '.join(self._sort)}" if ordered and self._sort and not self.order.paged else ""
        return f"from {self.relation.sql} t{where}{order}"

    def _bind(self, key: Key, values: Values) -> list[str]:
        """Add a key to a statement's values, and return its placeholders."""
        if not key or len(key) != len(self._sort):
            raise QueryError("that is not a key of this table", "List rows/ for the parts that exist.")
        return [values.bind(value) for value in self.dialect.key_values(self.order, key)]

    def _compare(self, operator: str, marks: Sequence[str]) -> str:
        return self.dialect.compare_keys(self._sort, operator, marks)

    def _outline(self) -> str:
        """DDL from the visible columns and keys alone: any expression might name what is excluded."""
        quote = self.dialect.quote

        def names(columns: Sequence[str]) -> str:
            return f"({', '.join(map(quote, columns))})"

        lines = [f"{quote(c.name)} {c.type}{'' if c.nullable else ' NOT NULL'}" for c in self.columns]
        if self.key:
            lines.append(f"PRIMARY KEY {names(self.key)}")
        lines += [
            f"FOREIGN KEY {names(columns)} REFERENCES {quote(table)} {names(targets)}"
            for columns, table, targets in self.references
        ]
        body = ",\n    ".join(lines)
        return f"-- The visible columns and keys.\nCREATE TABLE {self.relation.sql} (\n    {body}\n);\n"


def round_number(about: float) -> int:
    """The nearest of 1, 2, 5, 10, 20 and so on, so that a drifting estimate seldom renames parts."""
    about = max(about, 1)
    power: int = 10 ** int(math.log10(about))
    return min((power * digit for digit in (1, 2, 5, 10)), key=lambda n: abs(math.log(n / about)))
