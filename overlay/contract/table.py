"""Tables. An adapter supplies rows; the tree lays out the README, `schema.sql` and `rows/`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .nodes import Node

Key = tuple[str, ...]
"""A place in a table's order, as text that only the table interprets. It shows in the names of parts."""


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # As the source spells it.
    nullable: bool = True
    comment: str = ""


class Reference(NamedTuple):
    """A foreign key."""

    columns: tuple[str, ...]
    table: str  # The other table's `name`.
    targets: tuple[str, ...]


class Extent(NamedTuple):
    rows: int | None  # None where only a costly scan could tell.
    bytes: int | None  # As JSON Lines, roughly.
    exact: bool  # Whether `rows` was counted.


@dataclass(frozen=True)
class Scan:
    """The rows from `low` (included) to `high` (excluded). None leaves an end open."""

    low: Key | None = None
    high: Key | None = None
    limit: int | None = None


class Table(Node):
    kind: str = "table"  # Own: "view", "partitioned table".
    columns: Sequence[Column] = ()
    key: Sequence[str] = ()
    references: Sequence[Reference] = ()
    version: str | None = None  # The same version promises the same rows, across restarts too.
    problem: str = ""  # Why the rows cannot be had, or not all of them.

    # The size as JSON Lines, roughly, for the `walk_limit`. Every table of a source is asked, so this must
    # cost no query of its own. None means unknown.
    weight: int | None = None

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
