"""The links in notes: which are broken, and what cites what."""

import posixpath
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from overlay.contract import SourceError
from overlay.work.directory import shown

from ..entry import Entry
from ..errors import NotFound, explain
from ..names import printable_path
from ..trust import quote
from .nodes import StoredFile

if TYPE_CHECKING:
    from .entries import Work

RESCAN_SECONDS = 5  # For edits made behind our back. Our own show at once.
_PLACE_IN_FILE = re.compile(r"(:[0-9]+(-[0-9]+)?|#[^/]*)$")
_NOT_NOTES = ("README.md", "todo.md", "continue.md")


def _paths(note: StoredFile, link: str) -> list[str]:
    """From the root, or else from the note."""
    bare = link if ".search/" in link else _PLACE_IN_FILE.sub("", link)
    return [posixpath.normpath(posixpath.join(start, bare)) for start in ("", shown(note.place[:-1]))]


class Citations:
    def __init__(self, work: "Work") -> None:
        self.work = work
        self._found: tuple[object, list[tuple[str, str]]] = (None, [])

    def below(self, folder: str) -> list[tuple[str, str]]:
        """Each cited path in a source, with the note that cites it."""
        moment = (self.work.changed_at(), time.monotonic() // RESCAN_SECONDS)
        if self._found[0] != moment:
            with suppress(SourceError):
                notes = self.work.files(suffix=".md")
                links = [(each, link) for each in notes for link in each.note.supported_by]
                self._found = moment, [(path, shown(each.place)) for each, link in links for path in _paths(each, link)]
        return [pair for pair in self._found[1] if pair[0].startswith(f"{folder}/")]


def lint(work: "Work") -> Iterator[str]:
    """Downloads, and the files of a repository, are not notes."""
    directory = work.store.directory
    for file in work.files(suffix=".md"):
        in_repository = any(directory.stat((*file.place[:depth], ".git")) for depth in range(1, len(file.place)))
        if file.place[0] != "inbox" and not in_repository:
            yield from (f"{printable_path(shown(file.place))}: {fault}" for fault in _faults(work, file))


def _faults(work: "Work", file: StoredFile) -> Iterator[str]:
    note = file.note
    if note.problem:
        yield note.problem
        return
    if file.name not in _NOT_NOTES:
        if not note.description:
            yield "no description"
        if file.place[0] == "memory" and not note.supported_by and not note.superseded_by:
            yield "a memory with no evidence: add supported_by"
    for link in [*note.supported_by, *note.superseded_by]:
        if cause := _why_broken(work, file, link):
            yield f"broken link {quote(link, 300)}: {cause}"


def _why_broken(work: "Work", file: StoredFile, link: str) -> str:
    for path in _paths(file, link):
        try:
            with suppress(NotFound):
                above, is_search, words = path.rpartition(".search/")
                entry: Entry = work.tree.resolve(above if is_search else path)
                if not is_search:
                    return ""
                hits = work.tree.searches.paths(entry.path, words)
                return "" if set(hits) - {shown(file.place)} else "the search finds nothing"
        except SourceError as error:
            return f"cannot be checked: {quote(explain(error), 200)}"
    return "nothing is there"
