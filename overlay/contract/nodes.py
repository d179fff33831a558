"""Directories, files and documents.

Text on a node is of two kinds. *Outside* text comes from the data; the tree shortens and quotes it.
*Own* text is printed as it is, so it may hold only the adapter's words, numbers and dates.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from .text import visible


class Node:
    """Set the attributes that apply, or make them properties where they are costly.

    A node has a `name` or an `id`. A name is shown as it is, but for escapes. With an id, the tree names the
    node `<id>-<slug of title>`, and the id alone finds it, so its path outlives a change of title.
    """

    name: str = ""
    id: str = ""
    named_by_person: bool = False  # Keep spaces and punctuation in the name.
    title: str = ""  # Outside. What lets a reader choose this entry without opening it.
    facts: str = ""  # Own. For the index line: "2026-05-23, 41 messages".
    mtime: float | None = None
    origin: str = ""  # A URL or path for this node, where it has a more exact one than its parent.

    # The same version promises the same bytes, across restarts too. On a directory it promises that for all below.
    version: str | None = None


class Detail(NamedTuple):
    """A line at the top of a README."""

    label: str  # Own.
    text: str  # Outside.


class Example(NamedTuple):
    """A command for a README. It must succeed as printed; `{path}` stands for the directory."""

    command: str  # Own.
    purpose: str  # Own.


class Directory(Node):
    about: str = ""  # Own. A sentence or two that open the README.
    details: Sequence[Detail] = ()
    examples: Sequence[Example] = ()
    problem: str = ""  # Why something is missing here. It marks this directory and its buckets incomplete.
    live_until: float = 0  # Until this time it counts as still being written, and search ranks it last.
    unlisted: Mapping[str, Node] = MappingProxyType({})  # Service paths, such as ".messages".

    # Set to the number of children if this directory only keeps its parent's listing short.
    # The parent's index then points past it.
    bucket_size: int | None = None

    def children(self) -> Iterable[Node]:
        """Every child, in the order for the index. A SourceError marks the directory incomplete."""
        raise NotImplementedError

    def child(self, name: str) -> Node | None:
        """The child with this `name`, if it can be found without a listing. Else the tree tries the listing."""
        return None


class File(Node):
    """Bytes that are served exactly."""

    size: int | None = None  # An estimate will do: it is for the index. `stat` gives the true size.
    sql_names: Sequence[str] = ()  # The tables, among `Source.tables`, that this file holds.

    def read(self) -> Iterable[bytes]:
        """Raise SourceError if the bytes changed while they were read."""
        raise NotImplementedError


class Document(Node):
    """Text rendered from the data. The tree makes control characters visible and adds the trust delimiters."""

    extension: str = ".md"  # Follows a name made from `id`.
    size: int | None = None  # As on File. Small documents of known size are rendered with their listing.

    def text(self) -> str:
        raise NotImplementedError

    def searched_text(self) -> str:
        """The text as it is shown, so `visible`, with any lines that search must not find left empty."""
        return visible(self.text())


def bucket_for(id: str, created: str = "") -> str:
    """The lasting bucket of a record: `1200-1299`, `ENG-0-99`, the month of an ISO date, or a hash digit."""
    if match := re.fullmatch(r"([A-Za-z][A-Za-z0-9_]{0,15}-)?([0-9]{1,7})", id):
        first = int(match[2]) // 100 * 100
        return f"{match[1] or ''}{first}-{first + 99}"
    if re.match(r"[0-9]{4}-[0-9]{2}", created):
        return created[:7]
    return "x" + hashlib.sha256(id.encode(errors="replace")).hexdigest()[:2]
