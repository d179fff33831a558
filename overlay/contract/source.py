"""A source: the object that an adapter's entry point names."""

import fcntl
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from .folders import make_private
from .nodes import Directory
from .secrets import Secrets
from .settings import SourceConfig
from .table import Table


@dataclass(frozen=True)
class Context:
    """What the tree lends to a source. Its two folders are private, and exist once the source is first read."""

    name: str
    base_dir: Path  # Relative paths in the config start here.
    cache_dir: Path  # For what can be fetched again. It may be deleted at any time.
    data_dir: Path  # For what cannot be rebuilt.
    secrets: Secrets = field(default_factory=Secrets)
    off_limits: list[Path] = field(default_factory=list)  # Ours or private, and resolved: never show or enter them.

    def sole_writer(self) -> AbstractContextManager[None]:
        """Wait until no other process or thread writes this source's stores."""
        return exclusively(self.data_dir / "writer.lock")


@contextmanager
def exclusively(lock_path: Path) -> Iterator[None]:
    """A dead holder lets go."""
    make_private(lock_path.parent)
    with open(lock_path, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@dataclass(frozen=True)
class Snapshot:
    """A source's data as of one moment.

    The tree remembers what each node answered for as long as `root` is the same object. So return the same
    root when nothing changed, and a new one when anything may have.
    """

    root: Directory
    taken_at: float = field(default_factory=time.time)  # The data is no older than this.


class Source(ABC):
    Config: ClassVar[type[SourceConfig]]

    kind: str  # For the root index, in our own words: "PostgreSQL database".
    origin: str  # Where the data comes from, with no credential: "postgresql://db.example/shop".
    ttl: float = 300  # Seconds that a snapshot is served, unless the config says. Local sources use LOCAL_TTL.
    may_be_trusted: bool = True
    has_text: bool = True  # False if it has only tables. Search and locate then leave it alone.
    load_every: float = 0  # A mount loads it this often even if nobody reads, to keep what would be lost.
    dialect: str = ""  # "PostgreSQL", if `query` works. It gives the source a `.sql/` of its own.
    local_paths: Sequence[Path] = ()  # What it reads from this machine. None of it may lie inside the mount.
    private_paths: Sequence[Path] = ()  # Files, resolved, in which it hides something. No other source shows them.

    LOCAL_TTL = 0.5

    def __init__(self, config: Any, context: Context) -> None:
        """Check the config (raise ConfigError), but do no I/O: a source that nobody reads costs nothing."""
        self.context = context

    @abstractmethod
    def load(self) -> Snapshot:
        """Bring the source up to date, or raise SourceError.

        The tree calls this in the background, one call at a time, when a reader finds the last snapshot
        expired. It may take long: readers wait briefly, then get the last copy, marked incomplete.
        """

    def saved(self) -> Snapshot | None:
        """The copy on local disk, if the source keeps one. Quick, and safe to call while `load` runs.

        A copy that was never completed has `taken_at=0`.
        """
        return None

    def tables(self, root: Directory) -> Iterable[Table]:
        """What root SQL sees of a snapshot, each table as `<source>.<name>`. Finding the names must be cheap."""
        return [node for node in root.children() if isinstance(node, Table)]

    def query(self, sql: str) -> Iterable[bytes]:
        """Answer one read-only statement in the source's own `dialect`, or raise QueryError.

        Gives chunks of whole lines, each line a JSON array: first the column names, then the rows, with values
        spelled as `Table.rows` spells them. The tree limits time (by cancelling) and size (by closing).
        """
        raise NotImplementedError

    def locate(self, root: Directory, key: str) -> Iterable[Sequence[str]]:
        """Where the things are that have this id or URL. An address holds the `id`, or else the `name`, of each node
        below the root. From a ".by" or ".messages" on, it is taken as it is."""
        return ()

    def forget(self, key: str) -> str:
        """For `ctxfs forget`: erase the session with this id, or path below the source, for good. Says what it erased,
        or nothing if there is no such session."""
        return ""

    def progress(self) -> str:
        """What a running `load` is doing, for `.status`: "issues: 4,200 records so far"."""
        return ""

    def pause(self) -> float:
        """Seconds until a running `load` goes on, while it sits out a rate limit. No reader waits through that."""
        return 0

    def close(self) -> None:  # noqa: B027 (optional)
        """Release connections, and make a running `load` stop soon."""
