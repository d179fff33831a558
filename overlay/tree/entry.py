"""Entries of the tree, and files in particular."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from overlay.contract import SourceError
from overlay.contract.chunks import closing_chunks
from overlay.stores.blobs import Blob
from overlay.stores.stamps import Stamp

from .scope import Scope
from .trust import frame_stream


class Entry:
    """Something at a path, as of one snapshot. What it has once answered, it goes on answering."""

    is_folder = False
    label = ""  # Short for the name, in indexes.
    title = ""  # Outside text.
    deadline: float = 30  # Seconds that a reader waits for it at most.

    def __init__(self, parent: "Entry", name: str, origin: str = "", mtime: float | None = None) -> None:
        self.name = name
        self.folder_path: str = parent.path
        self.path: str = f"{parent.path}/{name}" if parent.path else name
        self.scope: Scope = parent.scope
        self.origin: str = self.scope.stores.errors.secrets.scrub(origin) if origin else parent.origin
        self.mtime: float | None = mtime
        self.trust = self.scope.trust

    @property
    def lane(self) -> str:
        """Slow work in one lane holds up no other."""
        return self.scope.source

    @property
    def mtime_ns(self) -> int:
        """0 if it is not known."""
        return int((self.mtime or 0) * 1e9)

    def provenance(self) -> dict[str, object]:
        return {"path": self.path, "trust": self.trust, "origin": self.origin}

    def facts(self) -> str:
        """Our own words for the index line, with the cost of reading. May ask the source."""
        return ""


class Content(NamedTuple):
    """One version of a file."""

    digest: str
    size: int
    mtime_ns: int
    failure: SourceError | None = None  # The bytes are a message, and reading past them fails.


class Leaf(Entry):
    version: str | None = None  # The same version promises the same bytes.
    cheap_size: int | None = None  # Set, roughly, if it costs so little that it is rendered with its listing.
    volatile = False  # Rendered anew for every reader.
    is_data = False  # Outside bytes with no delimiters of their own.
    refusal: SourceError | None = None  # It has a size, but does not open.
    known: Content | None = None  # Set once it has been rendered, or is remembered from an earlier time.

    def __init__(self, parent: Entry, name: str, origin: str = "", mtime: float | None = None) -> None:
        super().__init__(parent, name, origin, mtime)
        self._lock = threading.Lock()

    def render(self) -> Iterable[bytes]:
        raise NotImplementedError

    def will_be_read(self) -> None:
        """A hint that returns at once."""

    def content(self) -> Content:
        if self.known:
            return self.known
        content, blob = self.open()
        blob.close()
        return content

    def open_ready(self, content: Content) -> Blob | None:
        """The bytes of `content`, if they can be had at once."""
        return self.scope.stores.blobs.open_ready(content.digest)

    def open(self) -> tuple[Content, Blob]:
        """The bytes. They differ from `known` only if the cache had dropped them and the source has moved on."""
        stores = self.scope.stores
        with self._lock, self.scope.guard(self.path):
            last = None if self.volatile else stores.stamps.of_file(self.folder_path, self.name)
            self.recall(last)
            if self.known and (blob := stores.blobs.open(self.known.digest)):
                return self.known, blob
            if stamp := self.render_after(last):
                stores.stamps.save(self.folder_path, [(self.name, stamp)])
            assert self.known
            if not (blob := stores.blobs.open(self.known.digest)):
                raise SourceError("the cache dropped the file at once", "Raise `cache_size` in the config.")
            return self.known, blob

    def stream(self, *, delimited: bool = False) -> Iterator[bytes]:
        """All the bytes. A reader that sees neither path nor xattrs asks for untrusted data `delimited`."""
        if self.refusal:
            raise self.refusal
        self.will_be_read()
        content, blob = self.open()
        if content.failure:
            blob.close()
            raise content.failure
        if delimited and self.is_data and self.trust == "untrusted":
            yield from frame_stream(blob.chunks(), content.digest, self.origin)
        else:
            yield from blob.chunks()

    def recall(self, last: Stamp | None) -> None:
        if last and not self.known and last.version and last.version == self._salted_version():
            self.known = Content(last.digest, last.size, last.mtime_ns)

    def render_after(self, last: Stamp | None) -> Stamp | None:
        """Set `known` from new bytes. Gives the stamp to save, if it differs from the last."""
        with closing_chunks(self.render()) as chunks:
            digest, size = self.scope.stores.blobs.put(chunks)
        mtime_ns = self.mtime_ns or time.time_ns()
        if last and last.digest == digest:
            mtime_ns = last.mtime_ns
        elif last and mtime_ns // 10**9 <= last.mtime_ns // 10**9:  # rsync looks at whole seconds.
            mtime_ns = max(time.time_ns(), last.mtime_ns + 1)
        self.known = Content(digest, size, mtime_ns)
        stamp = Stamp(self._salted_version(), digest, size, mtime_ns)
        return None if self.volatile or stamp == last else stamp

    def _salted_version(self) -> str | None:
        return None if self.version is None else f"{self.scope.salt}:{self.version}"


class Generated(Leaf):
    """Text of our own."""

    def __init__(self, parent: Entry, name: str, text: Callable[[], str], *, volatile: bool = False) -> None:
        super().__init__(parent, name)
        self.text, self.volatile = text, volatile

    def render(self) -> Iterable[bytes]:
        return [self.text().encode(errors="backslashreplace")]


def tokens(size: int | None) -> str:
    """The cost of reading so many bytes of text."""
    if size is None:
        return ""
    count = max(1, size // 4)
    rounded = round(count, 2 - len(str(count)))
    return f"~{rounded // 1000}k tokens" if rounded >= 10_000 else f"~{rounded} tokens"


def join_facts(*facts: str) -> str:
    return ", ".join(filter(None, facts))
