"""What a catalog says about one table or view."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from overlay.contract import Column, Reference, SourceError

MAX_LISTED = 200


class Order(NamedTuple):
    """The columns that sort a relation and cut it into parts. With none, it is one part."""

    columns: tuple[str, ...] = ()
    integer: bool = False  # One column of distinct integers.
    nullable: bool = False  # NULL may occur, and sorts first.
    paged: bool = False  # Cut by page on disk. Rows come in that order without a sort.


@dataclass
class Relation:
    name: str  # As the tree shows it.
    sql: str  # As a query spells it.
    kind: str
    comment: str = ""
    columns: list[Column] = field(default_factory=list)
    key: tuple[str, ...] = ()
    references: list[Reference] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)  # The best first.
    stored: bool = True  # False where reading runs a query, whose cost is unknown.
    volatile: bool = False  # The rows can change while the dialect's stamp stays the same.
    rows: int | None = None  # An estimate, like `weight`.
    weight: int | None = None
    problem: str = ""
    denied: set[str] = field(default_factory=set)  # Columns that the role may not read.
    reads: set[tuple[str, str]] = field(default_factory=set)  # A view's (table, column) pairs; "*" is all.
    opaque: bool = False  # It may read more than `reads`, through a function say. Any exclusion withholds it.
    derived: dict[str, set[str]] = field(default_factory=dict)  # What each generated column reads; "*" is any.
    redacted: bool = False  # Its own definition may name something that is excluded.
    unspeakable: Collection[str] = ()  # The names of excluded tables, which its definition must not show.

    @property
    def order(self) -> Order:
        return self.orders[0] if self.orders else Order()

    def json_bytes(self, rows: int, data_bytes: int) -> int:
        """Roughly what rows that hold so much data come to as JSON Lines."""
        return data_bytes + rows * sum(len(column.name) + 4 for column in self.columns)

    def gone(self) -> SourceError:
        return SourceError(f"the {self.kind} no longer exists", "Read .refresh in this source.")


class Hidden(NamedTuple):
    """Something that the config excludes, or that would give such a thing away."""

    relation: Relation
    column: str | None  # None is the whole relation.


def listed(names: Sequence[str]) -> str:
    """Names for a message."""
    more = f" and {len(names) - MAX_LISTED:,} more" if len(names) > MAX_LISTED else ""
    return ", ".join(name if name.isidentifier() else repr(name) for name in names[:MAX_LISTED]) + more
