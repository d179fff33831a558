"""`rows/`: a table cut into files of about 1 MB, each named for its range of keys."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING

from overlay.contract import Key, Scan, SourceError
from overlay.contract.cancel import time_limit
from overlay.contract.chunks import within

from . import names
from .entry import Entry, Leaf
from .folder import Folder
from .index import Intro, Item, Line

if TYPE_CHECKING:
    from .tables import TableFolder

PART_BYTES = 1_000_000
READ_AHEAD = 4

_NAME = re.compile(r"\d+-(.*)\.jsonl")
_readers_ahead = ThreadPoolExecutor(3, thread_name_prefix="read-ahead")


def range_name(scan: Scan) -> str:
    """`start..5001`, or `5001,a..9000,b` for a key of two columns."""

    def spell(key: Key) -> str:
        text = ",".join(names.escape(value).replace(".", "%2E") for value in key)
        return names.percent(text[0]) + text[1:] if text in ("start", "end") else text

    return f"{spell(scan.low) if scan.low else 'start'}..{spell(scan.high) if scan.high else 'end'}"


def parse_range(text: str) -> Scan | None:
    low, _, high = text.partition("..")
    with suppress(UnicodeDecodeError):
        scan = Scan(
            None if low == "start" else tuple(map(names.unescape, low.split(","))),
            None if high == "end" else tuple(map(names.unescape, high.split(","))),
        )
        return scan if range_name(scan) == text else None
    return None


def rows_per_part(rows: int | None, size: int | None) -> int:
    """A round number, so that parts keep their names while the table changes a little."""
    ideal = PART_BYTES * rows / size if rows and size else 5000
    steps = [step * 10**power for power in range(6) for step in (1, 2, 5)]
    return int(min(steps, key=lambda step: max(step / ideal, ideal / step)))


class RowsFolder(Folder):
    def __init__(self, owner: "TableFolder") -> None:
        super().__init__(owner, "rows")
        self.owner, self.table = owner, owner.table
        self.problem = owner.problem
        self.parts: list[Part] = []
        self.last_read = -2

    def members(self) -> Sequence[Entry]:
        if self.problem:
            return []
        rows, size, _ = self.owner.extent
        edges = [None, *self.table.boundaries(rows_per_part(rows, size)), None]
        width = max(4, len(str(len(edges))))
        self.parts = [
            Part(self, f"{n + 1:0{width}}-{self._short_range(Scan(low, high))}.jsonl", Scan(low, high), n)
            for n, (low, high) in enumerate(pairwise(edges))
        ]
        return self.parts

    def member(self, name: str) -> Entry | None:
        """Any range resolves, so that names outlive a new division of the table."""
        if self.problem or not (match := _NAME.fullmatch(name)):
            return None
        text = self.scope.stores.stamps.recall(match[1]) if match[1].startswith("~") else match[1]
        return Part(self, name, scan) if text and (scan := parse_range(text)) else None

    former_member = member

    def items(self, members: Sequence[Entry]) -> Sequence[Item]:
        return [Line(member.name.partition("-")[0], member.name) for member in members]

    def extension(self, members: Sequence[Entry]) -> str:
        return ".jsonl"

    def intro(self) -> Intro:
        about = (
            f"The rows of [the table](../README.md) ({self.owner.facts()}), one JSON object a line. "
            "A part `N-low..high` holds the keys from low up to, but not including, high. A full part is "
            "about 250k tokens, so filter it and do not read it whole."
        )
        example = self.example("grep -h WORD {path}/*.jsonl", "rows that hold a word")
        return Intro([about], examples=[] if self.problem else [example])

    def _short_range(self, scan: Scan) -> str:
        text = range_name(scan)
        if len(text.encode()) <= names.MAX_NAME - 20:
            return text
        alias = f"~{names.short_hash(text)}"
        self.scope.stores.stamps.remember(alias, text)
        return alias


class Part(Leaf):
    is_data = True
    deadline = 120  # A table with no key is one part.
    _requested = False

    def __init__(self, folder: RowsFolder, name: str, scan: Scan, number: int | None = None) -> None:
        super().__init__(folder, name)
        self.folder, self.scan, self.number = folder, scan, number
        self.version = folder.table.version

    def render(self) -> Iterable[bytes]:
        return within(self.folder.table.rows(self.scan), self.scope.walk_limit, "this part is over the walk_limit")

    def will_be_read(self) -> None:
        """Once two parts are read in order, fetch the next few side by side."""
        folder = self.folder
        if self.number is None or not folder.table.reads_in_parallel:
            return
        if self.number == folder.last_read + 1:
            for part in folder.parts[self.number + 1 : self.number + 1 + READ_AHEAD]:
                if not part.known and not part._requested:
                    part._requested = True
                    _readers_ahead.submit(part._fetch_ahead)
        folder.last_read = self.number

    def _fetch_ahead(self) -> None:
        late = SourceError("reading ahead took too long")
        with suppress(SourceError), time_limit(self.deadline, late):  # Its reader will try again.
            self.open()[1].close()
