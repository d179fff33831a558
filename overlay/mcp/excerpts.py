"""Small pieces of large things: a range of a file, and the matches of a glob."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import product
from math import prod
from typing import NamedTuple

from overlay.contract import QueryError, check_cancelled
from overlay.tree import Entry, Folder

MAX_FOLDERS = 20_000
MAX_CHOICES = 100


class Excerpt(NamedTuple):
    data: bytes
    next: tuple[int, int] | None  # The line at which the file goes on, and how many of its bytes have been given.


def excerpt(chunks: Iterable[bytes], start: int, end: int | None, skip: int, limit: int) -> Excerpt:
    """Lines `start` to `end`, less the first `skip` bytes. It ends inside a line only if that alone is too long."""
    line, to_skip, data = 1, skip, b""
    for chunk in chunks:
        check_cancelled()
        if line < start:
            passed = min(start - line, chunk.count(b"\n"))
            line += passed
            chunk = chunk.split(b"\n", passed)[-1] if line == start else b""
        data += chunk[to_skip:]
        to_skip = max(0, to_skip - len(chunk))
        if len(data) > limit:
            break
    if not data and (start > 1 or skip):
        raise QueryError(f"the file ends before that, at or just before line {line:,}")
    size = len(data) if len(data) <= limit else data.rfind(b"\n", 0, limit) + 1
    if end is not None and data.count(b"\n", 0, size) > end - start:
        size = len(data) - len(data.split(b"\n", end - start + 1)[-1])
    if size == len(data):
        return Excerpt(data, None)
    if size:
        return Excerpt(data[:size], (start + data.count(b"\n", 0, size), 0))
    size = next((at for at in range(limit, limit - 4, -1) if data[at] & 0xC0 != 0x80), limit)  # Between characters.
    return Excerpt(data[:size], (start, skip + size))


class Glob:
    """Enters only the directories that can hold a match."""

    def __init__(self, pattern: str) -> None:
        steps = [step for step in pattern.split("/") if step not in ("", ".")] or ["*"]
        if ".." in steps:
            raise QueryError("a glob cannot hold ..", "Start further up.")
        if re.search(r"\{[^{}]*[/{][^{}]*\}", pattern):
            raise QueryError("braces do not nest, and give choices within one name")
        literal = next((at for at, step in enumerate(steps) if re.search(r"[*?[{]", step)), len(steps) - 1)
        self.start = "/".join(steps[:literal])  # To be looked up, since a listing leaves out the likes of `.history`.
        self.steps = steps[literal:]
        self.wants_folders = pattern.endswith("/")
        self._choices = [_choices(step) for step in self.steps]
        self.problems: dict[str, str] = {}  # Each with the first directory that has it.
        self._entered = 0

    def matches(self, folder: Folder, positions: Iterable[int] = (0,)) -> Iterator[Entry]:
        check_cancelled()
        if (entered := self._entered) >= MAX_FOLDERS:
            raise QueryError(f"this glob enters more than {MAX_FOLDERS:,} directories", "Start further down.")
        self._entered = entered + 1
        listing, steps = folder.listing(), self.steps
        if listing.problem:
            self.problems.setdefault(listing.problem, folder.path)
        live = set(positions)
        for at, step in enumerate(steps[:-1]):
            if at in live and step == "**":
                live.add(at + 1)
        for name, entry in listing.entries.items():
            after = {at + 1 for at in live if any(fnmatchcase(name, each) for each in self._choices[at])}
            after |= {at for at in live if steps[at] == "**"}
            if len(steps) in after and (entry.is_folder or not self.wants_folders):
                yield entry
            if isinstance(entry, Folder) and (deeper := after - {len(steps)}):
                yield from self.matches(entry, deeper)


def _choices(step: str) -> list[str]:
    """`*.{md,txt}` gives `*.md` and `*.txt`."""
    pieces = re.split(r"\{([^{},]*,[^{}]*)\}", step)
    options = [piece.split(",") if at % 2 else [piece] for at, piece in enumerate(pieces)]
    if prod(map(len, options)) > MAX_CHOICES:
        raise QueryError(f"braces give at most {MAX_CHOICES} choices for a name")
    return ["".join(each) for each in product(*options)]
