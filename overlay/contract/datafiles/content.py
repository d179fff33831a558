"""What each format supplies for one table."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..table import Column
from .file import LocalFile

SMALL = 256 * 1024


class Shape(NamedTuple):
    rows: int
    names: Sequence[str]
    notes: Sequence[str] = ()  # Own. What was assumed or left out.


class Content:
    """Each answer may take a pass over the file, and raises Unreadable if that finds a fault."""

    def __init__(self, file: LocalFile) -> None:
        self.file = file

    def shape(self) -> Shape:
        raise NotImplementedError

    def first_names(self) -> Sequence[str]:
        """Column names for a title. A listing asks every file, so this never reads the whole of a large one."""
        return self.shape().names if self.file.size <= SMALL else ()

    def columns(self) -> Sequence[Column]:
        raise NotImplementedError

    def rows(self, names: Sequence[str] | None) -> Iterable[bytes]:
        """As `Table.rows`, with at least these columns."""
        raise NotImplementedError

    def parquet(self) -> Iterable[bytes] | None:
        return None
