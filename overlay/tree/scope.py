"""What the entries of one snapshot share."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from overlay.config import SqlLimits
from overlay.contract import QueryError
from overlay.contract.cancel import Cancelled
from overlay.stores.blobs import Blobs
from overlay.stores.stamps import Stamps

from .errors import ErrorLog

if TYPE_CHECKING:
    from .entry import Entry
    from .folder import Folder

REMEMBERED_ENTRIES = 60_000
RETRY_AFTER_FAILURE = 2.0

Service = Callable[["Folder", str], "Entry"]
"""Makes the unlisted entry of a given name in a folder."""


class RecentListings:
    """Makes the oldest folders forget their listings, so that a walk of any size takes bounded memory."""

    def __init__(self) -> None:
        self._folders: OrderedDict[str, tuple[Folder, int]] = OrderedDict()
        self._total = 0
        self._lock = threading.Lock()

    def add(self, folder: "Folder", size: int) -> None:
        with self._lock:
            earlier, replaced = self._folders.pop(folder.path, (folder, 0))
            if earlier is not folder:  # Of an older snapshot.
                earlier.forget()
            self._total += size - replaced
            while self._total > REMEMBERED_ENTRIES and self._folders:
                oldest, dropped = self._folders.popitem(last=False)[1]
                oldest.forget()
                self._total -= dropped
            self._folders[folder.path] = (folder, size)


@dataclass
class Stores:
    """One for each tree."""

    blobs: Blobs
    stamps: Stamps
    errors: ErrorLog
    limits: SqlLimits
    listings: RecentListings = field(default_factory=RecentListings)
    copy_of: str = ""  # The config's path, if indexes are for a plain copy, in which no service path answers.


@dataclass(eq=False)
class Scope:
    stores: Stores
    services: Mapping[str, Service]
    source: str = ""  # Empty for the tree's own entries.
    trust: str = "trusted"
    salt: str = ""  # Goes into every version: the same data renders anew after an upgrade or a new config.
    problem: str = ""  # Marks every directory incomplete.
    walk_limit: int = 0
    has_text: bool = False
    citations: Sequence[tuple[str, str]] = ()  # Paths here, each with a note that cites it.
    fresh_until: float = math.inf  # On the monotonic clock. After it, entries must be looked up again.
    doubted: bool = False

    def time_left(self) -> float:
        return max(0.0, self.fresh_until - time.monotonic())

    def doubt(self, error: Exception) -> None:
        """Look at the source again soon, and trust no memory of it."""
        if self.source and not isinstance(error, QueryError):
            self.doubted, self.fresh_until = True, min(self.fresh_until, time.monotonic() + RETRY_AFTER_FAILURE)

    @contextmanager
    def guard(self, path: str) -> Iterator[None]:
        """Around calls into an adapter: any failure is logged, and leaves as a SourceError with no secret."""
        try:
            yield
        except Cancelled:
            raise
        except Exception as error:
            self.doubt(error)
            raise self.stores.errors.record(path, error) from None
