"""What one client has read: its origins, and which of its reads no longer hold."""

import os
import posixpath
import re
import shlex
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from overlay.contract import Source, SourceError, visible
from overlay.tree import Entry, Leaf, NotFound, Tree
from overlay.tree.answers import Answer
from overlay.tree.feed import Feed
from overlay.tree.names import printable_path
from overlay.tree.trust import frame
from overlay.tree.work import WorkFile
from overlay.tree.work.nodes import content_version
from overlay.work.directory import Place, shown

WATCHED = 100  # Of the latest reads outside work/.
KEPT_RESULTS = 50
STALE_SHOWN = 10
CHECK_PATIENCE = 0.15  # What takes longer to find out is told with a later result.


class Read(NamedTuple):
    leaf: Leaf
    digest: str


class Connection:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        tree.reader = f"mcp {os.urandom(8).hex()}"
        for feed in tree.feeds:
            feed.questions_wait = False
        self.origins: dict[str, None] = {}
        self.versions: dict[Place, str] = {}  # Of files in work/, as last read or written.
        self.results: dict[str, Answer] = {}
        self._reads: dict[str, Read] = {}
        self._stale: dict[str, None] = {}  # Not yet told.
        self._told: dict[Place, str] = {}
        self._checks: dict[Feed, threading.Thread] = {}
        self._kept = 0
        self._lock = threading.Lock()

    def resolve(self, path: str) -> Entry:
        """Also takes a path as `printable_path` gave it, since no shell stands between the client and the tree."""
        try:
            return self.tree.resolve(path)
        except NotFound:
            with suppress(ValueError, NotFound):
                [word] = shlex.split(path) if path.startswith("'") else [path]
                with suppress(NotFound):
                    return self.tree.resolve(word)
                return self.tree.resolve(re.sub(r"<U\+([0-9A-F]{4,5})>", lambda code: chr(int(code[1], 16)), word))
            raise

    def speaker_at(self, path: str) -> Entry:
        """The source that a path leads into, whose words an error there may repeat."""
        steps = posixpath.normpath(path.lstrip("'/")).split("/")
        return next((feed for feed in self.tree.feeds if feed.path.split("/") == steps[:2]), self.tree)

    def shown(self, entry: Entry, data: bytes, *, is_framed: bool = False) -> str:
        """All that comes from an entry goes to the client through here."""
        text = data.decode(errors="backslashreplace")
        self.tree.work.note_read(entry, os.getpid(), self.tree.reader)
        if entry.trust != "untrusted":
            return text
        self.origins.update(dict.fromkeys(entry.node.origins if isinstance(entry, WorkFile) else [entry.origin]))
        return text if is_framed else frame(visible(text).encode(), entry.origin).decode()

    def has_read(self, leaf: Leaf) -> bool:
        """Whether it differs from the last time."""
        with self._lock:
            self._stale.pop(leaf.path, None)
            if isinstance(leaf, WorkFile):
                last = self.versions.get(leaf.node.place, leaf.node.version)
                self.versions[leaf.node.place] = leaf.node.version
                return last != leaf.node.version
            if leaf.volatile or not leaf.known:
                return False
            earlier = self._reads.pop(leaf.path, None)
            self._reads[leaf.path] = Read(leaf, leaf.known.digest)
            if len(self._reads) > WATCHED:
                del self._reads[next(iter(self._reads))]
            return earlier is not None and earlier.digest != leaf.known.digest

    def keep(self, answer: Answer) -> str:
        """A path at which the rest can be read without asking again."""
        with self._lock:
            if not (path := next((path for path, kept in self.results.items() if kept is answer), "")):
                self._kept += 1
                self.results[path := f".results/{self._kept}"] = answer
                self.results.pop(f".results/{self._kept - KEPT_RESULTS}", None)
            return path

    def version_of(self, place: Place) -> str:
        """Empty if there is no such file."""
        status = self.tree.work.store.directory.stat(place)
        return content_version(status) if status else ""

    def stale_notice(self) -> str:
        """Each change is told once. No remote source is asked just for this."""
        sources = {read.leaf.scope.source for read in list(self._reads.values())}
        deadline, started = time.monotonic() + CHECK_PATIENCE, []
        with self._lock:
            for feed in self.tree.feeds:
                is_busy = feed in self._checks and self._checks[feed].is_alive()
                if feed.name in sources and not is_busy and (feed.is_fresh() or feed.ttl <= Source.LOCAL_TTL):
                    started.append(check := threading.Thread(target=self._check, args=[feed], daemon=True))
                    self._checks[feed] = check
                    check.start()
        for check in started:
            check.join(max(0, deadline - time.monotonic()))
        with self._lock:
            for place, version in list(self.versions.items()):
                if (now := self.version_of(place)) not in (version, self._told.get(place)):
                    self._told[place], self._stale[shown(place)] = now, None
            paths, self._stale = [printable_path(path) for path in self._stale], {}
        more = f" and {len(paths) - STALE_SHOWN} more" if len(paths) > STALE_SHOWN else ""
        return f"[STALE: changed or gone since you read it: {', '.join(paths[:STALE_SHOWN])}{more}]" if paths else ""

    def _check(self, feed: Feed) -> None:
        scope = feed.view().scope
        for path, read in list(self._reads.items()):
            if read.leaf.scope.source == feed.name and read.leaf.scope is not scope:
                with suppress(SourceError):  # Nothing can be told until the source is back.
                    now = self._still_holding(path, read)
                    with self._lock:
                        if self._reads.get(path) is read and now:
                            self._reads[path] = Read(now, read.digest)
                        elif self._reads.get(path) is read:
                            del self._reads[path]
                            self._stale[path] = None

    def _still_holding(self, path: str, read: Read) -> Leaf | None:
        with suppress(NotFound):
            if isinstance(now := self.tree.resolve(path), Leaf) and now.content().digest == read.digest:
                return now
        return None
