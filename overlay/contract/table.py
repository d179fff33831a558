"""Tables. An adapter supplies rows; the tree lays out the README, `schema.sql` and `rows/`."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec

from .cancel import check_cancelled
from .nodes import Node

Key = tuple[str, ...]
"""A place in a table's order, as text that only the table interprets. It shows in the names of parts."""


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # As the source spells it.
    nullable: bool = True
    comment: str = ""

    # The DuckDB type for root SQL, to which each JSON value is cast: "DECIMAL(12,2)", "TIMESTAMPTZ", "INTEGER[]",
    # "JSON". "BLOB" reads "\\x00ff". Empty means that the values decide. A column with a value that the type would
    # not hold exactly falls back to text, or to JSON if its values are of mixed kinds.
    sql_type: str = ""


class Reference(NamedTuple):
    """A foreign key."""

    columns: tuple[str, ...]
    table: str  # The other table's `name`.
    targets: tuple[str, ...]


class Extent(NamedTuple):
    rows: int | None  # None where only a costly scan could tell.
    bytes: int | None  # As JSON Lines, roughly.
    exact: bool  # Whether `rows` was counted.


class Filter(NamedTuple):
    """A comparison as DuckDB makes it. Values are ints for a numeric `sql_type`, and otherwise text: ISO and in
    UTC for dates and timestamps. Other text comes only with "in", which has one value for an equality."""

    column: str
    operator: Literal["in", "<", "<=", ">", ">="]
    values: tuple[str | int, ...]


@dataclass(frozen=True)
class Scan:
    """The rows from `low` (included) to `high` (excluded). None leaves an end open."""

    low: Key | None = None
    high: Key | None = None
    limit: int | None = None

    # Hints from root SQL. A table may give more columns and more rows than these ask for, but never fewer.
    columns: tuple[str, ...] | None = None
    filters: tuple[Filter, ...] = ()
    ordered: bool = True


class Table(Node):
    kind: str = "table"  # Own: "view", "partitioned table".
    columns: Sequence[Column] = ()
    key: Sequence[str] = ()
    references: Sequence[Reference] = ()
    problem: str = ""  # Why the rows cannot be had, or not all of them.

    # The size as JSON Lines, roughly, for the `walk_limit`. Every table of a source is asked, so this must
    # cost no query of its own. None means unknown.
    weight: int | None = None

    reads_in_parallel: bool = True  # False where the work is Python's own, which threads only slow down.
    can_sample: bool = True  # Whether the README may read a few rows for its examples.

    def ddl(self) -> str:
        """The text of `schema.sql`."""
        raise NotImplementedError

    def extent(self) -> Extent:
        """The size. Count where that is quick, and estimate where it is not."""
        raise NotImplementedError

    def boundaries(self, rows_per_part: int) -> Sequence[Key]:
        """Ascending keys that cut the table into parts of about so many rows. With none, it is one part.

        A key must keep its meaning while rows come and go, so that old parts still cover each row once.
        """
        return ()

    def rows(self, scan: Scan) -> Iterable[bytes]:
        """Chunks of whole lines: a valid JSON object for each row, in key order, with non-ASCII unescaped.

        Keys come back from paths that a reader can type: treat them as values, and raise QueryError for one
        that makes no sense.
        """
        raise NotImplementedError

    def matching(self, column: str, value: str) -> Iterable[bytes]:
        """As `rows`, for `.by/`: exactly the rows whose `column` is spelled `value`. Override it to use an index."""
        decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])
        spellings = {value.encode(errors="replace"), json.dumps(value, ensure_ascii=False).encode(errors="replace")}
        for chunk in self.rows(Scan()):
            check_cancelled()
            lines = chunk.split(b"\n")[:-1]
            yield b"".join(line + b"\n" for line in lines if bytes(decoder.decode(line).get(column, b"")) in spellings)

    def parquet(self) -> Iterable[bytes] | None:
        """The chunks of a Parquet file of exactly this table, read lazily. Root SQL then copies them and not `rows`."""
        return None
