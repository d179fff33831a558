"""The seam between the shared code and one kind of database."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from overlay.contract import Key, SourceError

from .relation import Order, Relation

STATEMENT_SECONDS = 300.0
LOCK_SECONDS = 5
CHUNK_BYTES = 256 * 1024


class TooSlow(SourceError):
    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"the database did not finish a statement within {seconds:g} s",
            "Try again when it is less busy, or store a slow view as a table.",
        )


class Selection(NamedTuple):
    """A SELECT without its column list. The relation goes by `t`."""

    clauses: str
    values: Sequence[object] = ()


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
        """The selected rows as chunks of JSON Lines, in bounded memory."""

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


class Dialect(ABC):
    kind: str
    origin: str
    ttl: float
    count_limit: int  # Counting this many rows is quick.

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

    def quote(self, name: str) -> str:
        return quote(name)

    def column(self, name: str) -> str:
        return f"t.{self.quote(name)}"


def quote(name: str) -> str:
    """An identifier in standard SQL."""
    return '"' + name.replace('"', '""') + '"'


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
