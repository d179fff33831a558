"""A table of any dialect: its size, its parts and its rows."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

from overlay.contract import Extent, Key, QueryError, Scan, SourceError, Table, check_cancelled

from .dialect import CHUNK_BYTES, Dialect, Selection, Session, TooSlow
from .pool import Pool
from .relation import Relation

SAMPLE_ROWS = 200
GLANCE_SECONDS = 1.0  # For sizing a view.
SPARSEST = 3  # Integer keys are cut by arithmetic while at least one in so many is taken.


class DatabaseTable(Table):
    def __init__(self, relation: Relation, version: str | None, dialect: Dialect, pool: Pool) -> None:
        self.relation, self.dialect, self.pool = relation, dialect, pool
        self.name, self.title, self.kind = relation.name, relation.comment, relation.kind
        self.columns, self.key, self.references = relation.columns, relation.key, relation.references
        self.weight = relation.weight
        self.version = None if relation.volatile else version
        self.problem = relation.problem
        if any(column.name in relation.denied for column in self.columns):
            self.problem = "the role may not read all of this table: grant it SELECT, or exclude what it lacks"
        self.order = relation.order
        self._sort = [dialect.column(name) for name in self.order.columns]
        self._extent: Extent | None = None

    def ddl(self) -> str:
        if self.relation.redacted:
            return self._outline()
        with self.pool.session() as session:
            return session.ddl(self.relation)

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
        if self.problem:
            raise SourceError(self.problem)
        selection = self._select(scan)
        with self.pool.session() as session:
            yield from session.lines(self.relation, selection)

    def _measure(self) -> Extent:
        unknown = Extent(None, None, False)
        if self.problem:
            return unknown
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
            [(rows,)] = session.query(f"select count(*) from (select 1 from {relation.sql} limit {limit}) s")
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
            values: list[object] = []
            tests = [f"{self._row} > {self._tuple(self._bind(previous, values))}"] if previous else []
            clauses = f"{self._from(tests)} limit 1 offset {skip - 1 if previous else skip}"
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
        values: list[object] = []
        tests = []
        if scan.low is not None:
            tests.append(f"{self._row} >= {self._tuple(self._bind(scan.low, values))}")
        if scan.high is not None:
            high = self._bind(scan.high, values)
            if self.order.nullable:  # `<` would lose the rows that hold NULL. The first test is for the index.
                leading = self._sort[0]
                nulls = f" or {leading} is null" if scan.low is None else ""
                tests.append(f"({leading} <= {high[0]}{nulls})")
                tests.append(f"({self._row} >= {self._tuple(high)}) is not true")
            else:
                tests.append(f"{self._row} < {self._tuple(high)}")
        limit = "" if scan.limit is None else f" limit {scan.limit:d}"
        return Selection(self._from(tests) + limit, values)

    def _from(self, tests: list[str]) -> str:
        where = f" where {' and '.join(tests)}" if tests else ""
        order = f" order by {', '.join(self._sort)}" if self._sort and not self.order.paged else ""
        return f"from {self.relation.sql} t{where}{order}"

    def _bind(self, key: Key, values: list[object]) -> list[str]:
        """Add a key to a statement's values, and return its placeholders."""
        if not key or len(key) != len(self._sort):
            raise QueryError("that is not a key of this table", "List rows/ for the parts that exist.")
        start = len(values) + 1
        values += self.dialect.key_values(self.order, key)
        return [self.dialect.placeholder(start + offset) for offset in range(len(key))]

    @property
    def _row(self) -> str:
        return self._tuple(self._sort)

    @staticmethod
    def _tuple(items: Sequence[str]) -> str:
        return f"({', '.join(items)})"

    def _outline(self) -> str:
        """DDL from the visible columns and keys alone: any expression might name what is excluded."""
        quote = self.dialect.quote

        def names(columns: Sequence[str]) -> str:
            return self._tuple([quote(name) for name in columns])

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
