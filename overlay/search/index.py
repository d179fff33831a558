"""One source's index on disk: its latest commit, its one writer, and what to do when it is harmed."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from tantivy import Occur

from overlay.contract import SourceError
from overlay.contract.source import exclusively

from .commit import Commit, Hit
from .schema import LEDGER, open_words
from .words import Term
from .writer import Writer

FORMAT = 3


class Found(NamedTuple):
    total: int
    hits: list[Hit]  # The best of live folders, and the best of the rest.
    gaps: list[tuple[str, int, str]]  # Each reason that something was left out, how often, and one of its paths.


class Index:
    """Any process may search it, and one at a time writes."""

    def __init__(self, home: Path, salt: str, root: str) -> None:
        """All its paths are below `root`."""
        self.home, self.folder, self.root = home, home / f"{FORMAT}-{salt}", root
        self.is_expected = False  # The last crawl left it whole, so to find none is a fault and not a lack of hits.
        self._latest: Commit | None = None

    def latest(self) -> Commit | None:
        """The same object until any process commits. None if there is no index, or it has been harmed."""
        try:
            meta, ledger = os.stat(f"{self.folder}/meta.json"), os.stat(f"{self.folder}/ledger.sqlite")
            stamp, commit = (meta.st_ino, meta.st_mtime_ns, ledger.st_mtime_ns), self._latest
            if not commit or commit.stamp != stamp:
                commit = self._latest = Commit(self.folder, stamp)
            # tantivy maps segments and trusts them. One that is newer than its commit was written by something else.
            return None if commit.last_write_ns() > meta.st_mtime_ns else commit
        except (OSError, ValueError, KeyError):
            return None

    def search(self, terms: Sequence[Term], under: str, limit: int, *, need_all: bool) -> Found:
        if not (commit := self.latest() or self.latest()):  # A merge may remove a segment during the first look.
            if self.is_expected:
                raise SourceError("the search index was deleted or damaged just now", "Search again.")
            return Found(0, [], [])
        with self._explained():
            part = None if under == self.root else under
            total, hits = commit.search(terms, part, limit, Occur.Must if need_all else Occur.Should)
            return Found(total, hits, commit.gaps(under))

    def erase(self) -> None:
        with exclusively(self.home / "lock"):
            for folder in self.home.glob("*-*"):
                shutil.rmtree(folder)

    @contextmanager
    def writing(self, on_commit: Callable[[], None]) -> Iterator[Writer]:
        """`on_commit` is called once all that was written can be found, which is before any merge has ended."""
        with exclusively(self.home / "lock"), self._explained():
            self.is_expected = False
            for other in self.home.glob("*-*"):
                if other != self.folder or not self.latest() or (other / "torn").exists():
                    shutil.rmtree(other)
            self.folder.mkdir(exist_ok=True)
            with closing(sqlite3.connect(self.folder / "ledger.sqlite")) as ledger:
                ledger.executescript(LEDGER)
                with closing(Writer(open_words(self.folder), ledger, self.folder / "torn")) as writer:
                    yield writer
                    writer.commit()
                    self.is_expected, self._latest = True, None  # Two commits may fall within one tick of the clock.
                    on_commit()
            self._latest = None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            is_panic = type(error).__name__ == "PanicException"  # tantivy raises this, or ValueError.
            if not is_panic and not isinstance(error, ValueError | OSError | sqlite3.Error):
                raise
            (self.folder / "meta.json").unlink(missing_ok=True)
            raise SourceError(f"the search index failed: {error}", "The next search builds it again.") from error
