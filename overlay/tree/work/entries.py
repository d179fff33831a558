"""`work/` and what is in it. Nothing here is remembered: each question goes to the disk."""

import hashlib
import os
import posixpath
import re
import stat
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from overlay.contract import Node, QueryError, SourceError, Table
from overlay.work.directory import MANIFEST, PRIVATE, Place, shown
from overlay.work.readers import Readers
from overlay.work.store import Store

from ..answers import Answer
from ..entry import Entry, Generated
from ..folder import Listing
from ..nodes import DirectoryFolder, FileLeaf
from ..scope import Scope
from ..trust import AGENT_WRITTEN, frame_stream
from . import lines
from .nodes import StoredFile, StoredFolder, content_version, tables_of

if TYPE_CHECKING:
    from ..root import Tree

WITH_README = ((), ("memory",))  # A phantom file anywhere else would break `git clone` and `cp -r`.
_SAVED_QUERY = re.compile(r"(.+\.sql)\.(csv|jsonl)", re.DOTALL)
_SOURCE_LINE = re.compile(r"\s*--\s*source\s*:\s*(\S+)", re.IGNORECASE)
_INDEX_PAGE = re.compile(r"\.index(\.[0-9]+)?\.md")


class WorkFile(FileLeaf):
    node: StoredFile
    volatile = True

    @property
    def trust(self) -> str:  # type: ignore[override]
        return "untrusted" if self.node.origins else AGENT_WRITTEN

    @property
    def origin(self) -> str:  # type: ignore[override]
        return ", ".join(self.node.origins) or "not verified"

    def __init__(self, parent: Entry, name: str, node: StoredFile) -> None:
        self.name, self.folder_path, self.path, self.scope = name, parent.path, shown(node.place), parent.scope
        self.node, self.version, self.mtime = node, node.version, node.mtime
        self._lock = threading.Lock()

    def stream(self, *, delimited: bool = False) -> Iterator[bytes]:
        chunks = iter(self.node.read())
        first = next(chunks, b"")  # The mark is made before the bytes, so it is read after them.
        whole = (chunk for part in ([first], chunks) for chunk in part)
        is_framed = delimited and self.trust == "untrusted"
        yield from frame_stream(whole, os.urandom(8).hex(), self.origin) if is_framed else whole


class WorkFolder(DirectoryFolder):
    node: StoredFolder

    def __init__(self, work: "Work", place: Place) -> None:
        super().__init__(work.tree, place[-1] if place else "work", StoredFolder(work.store, place))
        self.work, self.place, self.scope, self.trust = work, place, work.scope, AGENT_WRITTEN
        self.path = self.origin = shown(place)
        self.folder_path = posixpath.dirname(self.path)

    def members(self) -> Sequence[Entry]:
        return [self._stored(node) for node in self.node.children()]

    def listing(self) -> Listing:
        self.work.store.directory.check_format()
        found = self.work.store.directory.entries(self.place)
        members = [self._stored(node) for name, status in found if (node := self.node.node(name, status))]
        readme = self.generated("README.md")
        return Listing(members, {entry.name: entry for entry in [readme, *members] if entry}, "", False)

    def lookup(self, name: str) -> Entry | None:
        directory = self.work.store.directory
        directory.check_format()
        with self.scope.guard(f"{self.path}/{name}"):
            status = directory.stat((*self.place, name)) if (*self.place, name) != (PRIVATE,) else None
        if not status:
            return self.generated(name)
        if stat.S_ISLNK(status.st_mode):
            return self._follow(name)
        return self._stored(node) if (node := self.node.node(name, status)) else None

    def generated(self, name: str, reader: str = "") -> Entry | None:
        """What answers to a name that no real file has."""
        if name == ".search":
            return self.work.tree.searches.folder(self, name)
        if (name == "README.md" and self.place in WITH_README) or _INDEX_PAGE.fullmatch(name):
            return self._text(name, partial(lines.index_page, self.work, self.place, name))
        if name == MANIFEST and not self.place:
            return self._text(name, partial(lines.manifest, self.work, reader or self.work.tree.reader))
        saved = _SAVED_QUERY.fullmatch(name)
        if saved and (status := self.work.store.directory.stat((*self.place, saved[1]))):
            query = self.node.node(saved[1], status)
            if isinstance(query, StoredFile):
                return Answer(self, name, partial(self._run, WorkFile(self, saved[1], query), saved[2] == "jsonl"))
        return None

    def _text(self, name: str, text: "partial[str]") -> Entry:
        page = Generated(self, name, text, volatile=True)
        page.trust, page.mtime = AGENT_WRITTEN, self.work.changed_at()
        return page

    def _run(self, query: WorkFile, jsonl: bool, answer: Answer) -> Iterable[bytes]:
        queries = self.work.tree.queries
        if query.node.size > queries.MAX_QUERY:
            raise QueryError(f"a query has at most {queries.MAX_QUERY:,} bytes")
        sql = b"".join(query.stream()).decode("utf-8-sig", errors="surrogateescape")
        answer.reads(query)
        source = _SOURCE_LINE.match(sql)
        return queries.result(answer, sql, source[1] if source else None, jsonl)

    def _stored(self, node: Node) -> Entry:
        if isinstance(node, StoredFile):
            return WorkFile(self, node.name, node)
        return WorkFolder(self.work, (*self.place, node.name))

    def _follow(self, name: str) -> Entry:
        """With no kernel to do it, a link is followed in the tree, and never on the disk."""
        with self.work.store.directory.folder(self.place) as folder:
            target = posixpath.normpath(posixpath.join(self.path, os.readlink(name, dir_fd=folder)))
        if target.startswith(("/", "../")):
            raise SourceError(f"{self.path}/{name} is a link that leaves the tree")
        try:
            return self.work.tree.resolve(target)
        except RecursionError:
            raise SourceError(f"{self.path}/{name} is a link that goes round in a circle") from None


class Work:
    """The store, and what search needs of a source."""

    name = path = "work"
    has_text = True

    def __init__(self, tree: "Tree", salt: str) -> None:
        config = tree.config
        self.tree = tree
        self.store = Store(config.work_dir, config.history_size)
        self.readers = Readers(config.data_dir)
        self.scope = Scope(tree.stores, {}, trust=AGENT_WRITTEN, salt=salt)

    def settled_view(self) -> WorkFolder:
        return WorkFolder(self, ())

    def settled_root(self) -> StoredFolder:
        return self.views()[0].node

    def views(self) -> Sequence[WorkFolder]:
        """With a version for all of it, which costs a `stat` of each file."""
        top, hasher = self.settled_view(), hashlib.sha256()
        for place, status in self.store.directory.files():
            hasher.update(f"{place!a}{content_version(status)}".encode())
        top.node.version = hasher.hexdigest()
        return [top]

    def problem_shown(self) -> str:
        return ""

    def progress(self) -> str:
        return ""

    def files(self, place: Place = (), suffix: str = "") -> list[StoredFile]:
        self.store.directory.check_format()
        return [StoredFile(self.store, *found) for found in self.store.directory.files(place, suffix=suffix)]

    def tables(self, files: Iterable[StoredFile]) -> dict[Table, StoredFile]:
        return dict(tables_of(files))

    def entry(self, file: StoredFile) -> WorkFile:
        return WorkFile(WorkFolder(self, file.place[:-1]), file.name, file)

    def changed_at(self) -> float | None:
        status = self.store.directory.stat((".log",))
        return status.st_mtime if status else self.tree.mtime

    def note_read(self, entry: Entry, pid: int, reader: str) -> None:
        """Every front end calls this before it hands an entry's content to a process."""
        if entry.trust == "untrusted":
            self.readers.exposed(pid, entry.node.origins if isinstance(entry, WorkFile) else [entry.origin])
        if isinstance(entry, WorkFile):
            self.readers.has_read(reader, entry.path, entry.node.version)
