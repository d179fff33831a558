"""Keeps one source's search index in step with its part of the tree, visiting only what may have changed."""

import hashlib
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from overlay.contract import Directory, SourceError, check_cancelled, plural, visible
from overlay.contract.cancel import Cancelled, Job
from overlay.contract.chunks import closing_chunks
from overlay.contract.datafiles import is_data
from overlay.search.commit import Commit
from overlay.search.index import Index
from overlay.search.writer import Writer

from .entry import Entry
from .errors import explain
from .feed import Feed
from .nodes import DirectoryFolder, DocumentLeaf, FileLeaf
from .work import Work

MAX_FILE = 32 * 2**20
MAX_DATA_FILE = 2**20  # A larger one is left to SQL.

# Why something is not in the index.
ROWS, BINARY, LARGE = "tables (use SQL)", "binary files", "files over 32 MiB"
UNREADABLE, INCOMPLETE = "unreadable files", "INCOMPLETE folders"

_DONE = threading.Event()
_DONE.set()


class NotText(Exception):
    """Its message is the reason."""


def text_of(entry: Entry) -> str:
    """What search sees of a file. Its lines are the file's, but for the delimiter above a document."""
    if isinstance(entry, DocumentLeaf):
        return entry.node.searched_text()
    if not isinstance(entry, FileLeaf) or ((entry.node.size or 0) > MAX_DATA_FILE and is_data(entry.name)):
        raise NotText(ROWS)
    data = bytearray()
    with closing_chunks(entry.node.read()) as chunks:
        for chunk in chunks:
            data += chunk
            if b"\0" in chunk or max(len(data), entry.node.size or 0) > MAX_FILE:
                raise NotText(BINARY if b"\0" in chunk else LARGE)
    return data.decode(errors="replace")


class Crawler:
    def __init__(self, feed: Feed | Work, cache_dir: Path, *, patient: bool) -> None:
        """A `patient` one has searches wait for merges too, which the end of a command would cut short."""
        self.feed, self.patient = feed, patient
        self.index = Index(cache_dir / "search" / feed.name, feed.scope.salt, feed.path)
        self.failure = ""
        self.files = 0  # Indexed by the running crawl.
        self._indexed: tuple[Directory | None, Commit | None] = (None, None)
        self._job = Job()
        self._lock = threading.Lock()
        self._waiting: threading.Event | None = None  # For the crawl after the running one.
        self._is_running = False

    def request(self) -> threading.Event:
        """Set once the index holds what the source had at this call."""
        was_whole = self._indexed[0] and not self.failure  # Asked first, since the root of `work/` costs a walk.
        if was_whole and (root := self.feed.settled_root()) and self._holds(root):
            return _DONE
        with self._lock:
            done = self._waiting = self._waiting or threading.Event()
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._run, name=f"index-{self.feed.name}", daemon=True).start()
            return done

    def progress(self) -> str:
        return f"indexing for search: {plural(self.files, 'file')} so far" if self.files else ""

    def close(self) -> None:
        """Waits a little for the running crawl to save its work."""
        self._job.cancel()
        deadline = time.monotonic() + 3
        while self._is_running and time.monotonic() < deadline:
            time.sleep(0.01)

    def _run(self) -> None:
        while True:
            with self._lock:
                done, self._waiting = self._waiting, None
                if not done:
                    self._is_running = False
                    return
            try:
                with suppress(Cancelled):
                    self._job.run(partial(self._crawl, done))
                self.failure = ""
            except Exception as error:
                self.failure = explain(self.feed.scope.stores.errors.record(f"{self.feed.path}/.search", error))
            self.files = 0
            done.set()

    def _crawl(self, done: threading.Event) -> None:
        """It follows a long load, so the two share the time and a search meanwhile finds what is there."""
        writer, whole = None, None

        def on_commit() -> None:
            self._indexed, self.failure, self.files = (whole, self.index.latest()), "", 0
            if not self.patient:
                done.set()

        with ExitStack() as stack:
            for view in self.feed.views():
                if writer or not self._holds(view.node):
                    writer = writer or stack.enter_context(self.index.writing(on_commit))
                    is_whole = self._visit(writer, view, writer.versions(view.folder_path).get(view.name))
                    whole = view.node if is_whole else None
        if writer:
            self._indexed = (whole, self.index.latest())

    def _holds(self, root: Directory) -> bool:
        indexed, commit = self._indexed
        is_same = indexed is root or (indexed and root.version and indexed.version == root.version)
        return bool(is_same and commit and commit is self.index.latest())

    def _visit(self, writer: Writer, entry: Entry, indexed: str | None) -> bool:
        """`indexed` is its version in the ledger, or "" if it has none there. False if the next crawl should retry."""
        check_cancelled()
        node = entry.node if isinstance(entry, DirectoryFolder | DocumentLeaf | FileLeaf) else None
        if node and node.version and node.version == indexed:
            return True
        try:
            if isinstance(entry, DirectoryFolder):
                if indexed and not writer.versions(entry.path):  # It may have been a file.
                    writer.remove(entry.path)
                return self._visit_folder(writer, entry)
            text = text_of(entry)
        except Cancelled:
            raise
        except (NotText, SourceError) as error:
            is_folder = isinstance(entry, DirectoryFolder)
            if not is_folder and (indexed or writer.versions(entry.path)):
                writer.remove(entry.path)
            if isinstance(error, NotText):
                writer.note(entry.path, node.version if node else None, gap=str(error))
                return True
            writer.note(entry.path, None, gap=INCOMPLETE if is_folder else UNREADABLE)
            return False
        assert node
        version = node.version or hashlib.sha256(text.encode()).hexdigest()
        if version != indexed:
            if indexed is not None:  # Not otherwise, since tantivy holds each deletion in memory.
                writer.remove(entry.path)
            writer.add(entry.path, visible(entry.name), text)
            writer.note(entry.path, version)
            self.files += 1
        return True

    def _visit_folder(self, writer: Writer, folder: DirectoryFolder) -> bool:
        members, indexed, node = folder.members(), writer.versions(folder.path), folder.node
        for name in indexed.keys() - {member.name for member in members}:
            writer.remove(f"{folder.path}/{name}")
        writer.note(folder.path, None, node.live_until)
        is_whole = all([self._visit(writer, member, indexed.get(member.name)) for member in members])  # noqa: C419
        writer.note(folder.path, node.version if is_whole else None, node.live_until, INCOMPLETE * bool(node.problem))
        return is_whole
