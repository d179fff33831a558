"""The seam between the shared code and one kind of database."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from overlay.contract import Column, Filter, Key, QueryError, SourceError

from .grammar import Grammar, Statement
from .relation import Hidden, Order, Relation

STATEMENT_SECONDS = 300.0
LOCK_SECONDS = 5
CHUNK_BYTES = 256 * 1024


class TooSlow(SourceError):
    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"the database did not finish a statement within {seconds:g} s",
            "Try again when it is less busy, or store a slow view as a table.",
        )


class UnknownColumn(QueryError):
    """A reader's statement names one. The columns that exist are added to the message."""


Bind = Callable[[object], str]
"""Adds a value to a statement and gives its placeholder, which may be used several times and in any order."""


class Selection(NamedTuple):
    """A SELECT without its column list. The relation goes by `t`."""

    clauses: str
    values: Sequence[object] = ()
    small: bool = False  # A part or a sample, as opposed to a scan of unknown length.


class Session(ABC):
    """One connection, used by one thread at a time."""

    reusable = True

    @abstractmethod
    def reading(self, seconds: float) -> AbstractContextManager[None]:
        """Surrounds all use: forbids writes, limits each statement, and turns driver errors into ours."""

    @abstractmethod
    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        """Every row of a small result."""

    @abstractmethod
    def lines(self, relation: Relation, selection: Selection) -> Generator[bytes, None, None]:
        """The selected rows as chunks of JSON Lines, in bounded memory. `relation` may have only some columns.

        Raises QueryError for a bound value that the server cannot read as its column's type.
        """

    def answer(self, statement: Statement) -> Generator[bytes, None, None]:
        """A reader's statement, as `Source.query` answers it. Closing the generator stops it on the server.

        Whatever is the statement's own fault is a QueryError, and UnknownColumn where that fits.
        """
        raise NotImplementedError

    def withholds(self, hidden: Sequence[Hidden]) -> bool:
        """Whether the database itself will keep all of this from the `answer` that follows."""
        return False

    @abstractmethod
    def catalog(self) -> list[Relation]: ...

    @abstractmethod
    def ddl(self, relation: Relation) -> str: ...

    @abstractmethod
    def estimate(self, relation: Relation) -> int:
        """The rows of a stored relation that is too large to count."""

    def pages(self, relation: Relation) -> int:
        """The length of a relation whose order is `paged`."""
        raise NotImplementedError

    @abstractmethod
    def interrupt(self) -> None:
        """Stop the running statement, from another thread and without waiting. Only `close` may follow."""

    @abstractmethod
    def close(self) -> None: ...


class ServerSession(Session):
    """Stopping its statement takes a request to the server, so a thread does that."""

    def __init__(self) -> None:
        self._stopper: threading.Thread | None = None
        self._stopping = threading.Lock()

    def interrupt(self) -> None:
        with self._stopping:
            if not self._stopper:
                self.reusable = False
                self._stopper = threading.Thread(target=self._stop, daemon=True)
                self._stopper.start()

    @abstractmethod
    def _stop(self) -> None: ...


class Dialect(ABC):
    kind: str
    origin: str
    ttl: float
    count_limit: int  # Counting this many rows is quick.
    reads_in_parallel = True
    may_scan = True  # If not, sizes come from `Relation.rows` and `weight` alone, and READMEs sample nothing.
    local_paths: Sequence[Path] = ()
    language = ""  # "PostgreSQL", if its sessions `answer`. Then it needs a grammar.
    grammar: Grammar

    @abstractmethod
    def connect(self) -> Session: ...

    @abstractmethod
    def stamp(self, session: Session) -> str | None:
        """Text that differs after any change to the catalog or to stored rows. None if it cannot be sure."""

    @abstractmethod
    def placeholder(self, position: int) -> str:
        """How a statement refers to a value, counting from 1."""

    @abstractmethod
    def key_at(self, session: Session, order: Order, selection: Selection) -> Sequence[str | None] | None:
        """The key of the one selected row, if there is one. A value that cannot be spelled is None."""

    @abstractmethod
    def key_values(self, order: Order, key: Key) -> Sequence[object]:
        """The reverse of `key_at`."""

    def match_test(self, column: Column, value: str, bind: Bind) -> str:
        """A condition for exactly the rows whose column has the value that `rows` spells so. Case counts.

        A value that cannot be of the column's type is a QueryError (`not_a_value`), here or from `lines`.
        """
        return self.comparison(column, "=", [bind(value)])

    def filter_test(self, column: Column, filter: Filter, bind: Bind) -> str | None:
        """A condition that keeps at least the rows that DuckDB would, and cannot fail. If unsure, bind nothing and
        give None. `comparison` writes the plain one."""
        return None

    def comparison(self, column: Column, operator: str, marks: Sequence[str]) -> str:
        return f"{self.column(column.name)} {operator} ({', '.join(marks)})"

    def compare_keys(self, columns: Sequence[str], operator: str, marks: Sequence[str]) -> str:
        """Compare in sort order, by `<`, `>` or `>=`."""
        return f"({', '.join(columns)}) {operator} ({', '.join(marks)})"

    def window(self, limit: int, offset: int = 0) -> str:
        return f"limit {limit:d} offset {offset:d}" if offset else f"limit {limit:d}"

    def count(self, session: Session, relation: Relation) -> int:
        """The rows, but no more than `count_limit`."""
        sql = f"select count(*) from (select 1 as one from {relation.sql} {self.window(self.count_limit)}) s"
        return int(session.query(sql)[0][0])

    def quote(self, name: str) -> str:
        return quote(name)

    def column(self, name: str) -> str:
        return f"t.{self.quote(name)}"


def quote(name: str) -> str:
    """An identifier in standard SQL."""
    return '"' + name.replace('"', '""') + '"'


def not_a_value(column: Column, value: str) -> QueryError:
    return QueryError(f"{value!r} is not a value of the column {column.name!r}, whose type is {column.type!r}")


def chunked(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Join lines that lack their ends."""
    chunk = bytearray()
    for line in lines:
        chunk += line
        chunk += b"\n"
        if len(chunk) >= CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)
