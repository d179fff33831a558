"""The two kinds of parser. A parser knows nothing of pages, redaction or the store."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple

from ..model import Record


class Unreadable(Exception):
    """The rest of a transcript cannot be read as it is. The message completes "<path> ..." with the cause."""


class Log:
    """JSON Lines that grow at the end, so that reading can go on where it stopped."""

    name: ClassVar[str]

    def __init__(self, path: Path, state: bytes) -> None:
        """`state` is what `save` gave after the last line that was read, or empty at the start."""
        self.path = path

    @staticmethod
    def recognises(entry: dict[str, object]) -> bool:
        """Whether this entry, from near the start of a file, marks the format."""
        raise NotImplementedError

    def preamble(self) -> Record:
        """What is known of the session from outside its transcript."""
        return Record()

    def parse(self, line: bytes) -> Iterable[Record]:
        """Raise one of `jsonl.MALFORMED` for a line that makes no sense."""
        raise NotImplementedError

    def save(self) -> bytes:
        """It is stored unredacted, so it may hold ids, counts and hashes, and no text of the transcript."""
        return b""


class Bundled(NamedTuple):
    """One session of a bundle. When its version changes it is read again, and only its new records are added."""

    key: str  # Lasting, and unique within the file.
    version: str  # Empty if only the file's own change can tell.
    records: Callable[[], Iterable[Record]]  # To be called before the next session is asked for.


class Bundle:
    """A JSON document, a zip or a database that holds any number of sessions, and is read from its start."""

    name: ClassVar[str]

    @staticmethod
    def recognises(path: Path, head: bytes) -> bool:
        """`head` is the first 64 KiB. Bundles are asked before logs."""
        raise NotImplementedError

    @staticmethod
    def sessions(path: Path) -> Iterator[Bundled]:
        """Raise `Unreadable` or one of `jsonl.MALFORMED`. What was yielded before that is kept."""
        raise NotImplementedError
