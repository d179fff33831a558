"""Rows of text cells as a typed table. Cells are handled a column of a batch at a time, which keeps the work in C."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice
from json.encoder import encode_basestring
from typing import NamedTuple

from ..cancel import check_cancelled
from ..lazy import lazy
from ..table import Column
from ..text import plural
from .content import Content, Shape
from .margins import Row, filled, first_row, is_header, is_total, is_units, notes_at_end, reach
from .spellings import SPELLINGS, Spelling, fitting, mostly_numbers, read_text

BATCH = 500
TOP = 60
MAX_COLUMNS = 16_384
_RIVALS = {".": ",", ",": ".", "dmy": "mdy", "mdy": "dmy"}


class Heading(NamedTuple):
    names: list[str]  # Empty where a column has none.
    row: Row | None
    body: int  # The index of the first row below it.
    notes: list[str]


class Survey(NamedTuple):
    shape: Shape
    places: dict[str, int]
    spellings: dict[str, Spelling | None]  # None for text.
    doubts: dict[str, str]  # Why a column cannot be read.


class Grid(Content):
    def decimal_marks(self, cell: str, shown: set[str]) -> set[str]:
        """What the decimal mark may be in a cell such as 1.234, given those that other columns show."""
        return {self.file.conventions.decimal} if self.file.conventions.decimal else shown

    def narrowed(self, spellings: Sequence[Spelling], cells: Sequence[str]) -> list[Spelling]:
        """Those that fit these cells of a column too."""
        return fitting(spellings, cells)

    def cells(self) -> Iterator[Row]:
        """Every row of the file, empty ones too."""
        raise NotImplementedError

    def notes(self) -> list[str]:
        return []

    def shape(self) -> Shape:
        return self._survey.shape

    def columns(self) -> Sequence[Column]:
        types = {
            name: spelling.sql_type if spelling else "VARCHAR" for name, spelling in self._survey.spellings.items()
        }
        return [Column(name, kind or "number", sql_type=kind) for name, kind in types.items()]

    def rows(self, names: Sequence[str] | None) -> Iterator[bytes]:
        survey = self._survey
        names = names or survey.shape.names
        for name in survey.doubts.keys() & names:
            raise self.file.unreadable(survey.doubts[name], "Until then, queries that do not use this column work.")
        keys = (encode_basestring(name).replace("%", "%%") for name in names)
        template = "{" + ",".join(f"{key}:%s" for key in keys) + "}\n"
        readers = [(survey.places[n], s.read if (s := survey.spellings[n]) else read_text) for n in names]
        for batch in self._batches([]):
            values = [read([row[place] for row in batch]) for place, read in readers]
            yield "".join(map(template.__mod__, zip(*values, strict=True))).encode()

    @lazy
    def heading(self) -> Heading:
        rows = dropwhile(lambda numbered: not filled(numbered[1]), enumerate(self.cells()))
        if not (numbered := list(islice(rows, TOP))):
            raise self.file.unreadable("it is empty")
        blank, top = numbered[0][0], [row for _, row in numbered]
        start = first_row(top)
        row, below = top[start], top[start + 1 :]
        width = len(row)
        if width > MAX_COLUMNS:
            raise self.file.unreadable(f"it has over {MAX_COLUMNS:,} columns")
        titles = sum(1 for above in top[:start] if filled(above))
        notes = [f"{plural(titles, 'title row')} left out"] if titles else []
        if not is_header(row, below):
            return Heading([""] * width, None, blank + start, [*notes, "no header"])
        names = [" ".join(cell.lstrip("\ufeff").split()) for cell in row]
        if is_units(below):
            return Heading(names, row, blank + start + 2, [*notes, "row of units left out"])
        return Heading(names, row, blank + start + 1, notes)

    def _batches(self, notes: list[str]) -> Iterator[list[Row]]:
        """The table's own rows, all of one length. What is left out at the end is added to `notes`."""
        heading = self.heading
        rows, number = islice(self.cells(), heading.body, None), heading.body + 1
        batch = list(islice(rows, BATCH))
        while len(following := list(islice(rows, BATCH))) == BATCH:
            check_cancelled()
            yield self._tidy(batch, number)
            batch, number = following, number + BATCH
        batch += following
        while batch and not filled(batch[-1]):
            batch.pop()
        if len(heading.names) > 1 and (count := notes_at_end(batch)):
            notes.append(f"{plural(sum(1 for row in batch[-count:] if filled(row)), 'note')} below left out")
            del batch[-count:]
        if batch and filled(batch[-1]) and is_total(batch[-1], lambda: islice(self.cells(), heading.body, None)):
            notes.append("total row left out")
            batch.pop()
        yield self._tidy(batch, number)

    def _tidy(self, batch: list[Row], first_number: int) -> list[Row]:
        width, header = len(self.heading.names), self.heading.row
        if set(map(len, batch)) != {width}:
            for number, row in enumerate(batch, first_number):
                if reach(row) > width:
                    cause = f"row {number} has {reach(row)} cells, but the table has {plural(width, 'column')}"
                    raise self.file.unreadable(cause, "Put quotes around values that hold the separator.")
            batch = [(row + [""] * width)[:width] for row in batch]
        # It is repeated where files were joined, each perhaps with its byte order mark.
        marks = ("{}", "\ufeff{}", '\ufeff"{}"')
        headers = [[mark.format(header[0]), *header[1:]] for mark in marks] if header and width > 1 else []
        return [row for row in batch if (row[0].strip() or filled(row)) and row not in headers]

    @lazy
    def _survey(self) -> Survey:
        heading, count, notes = self.heading, 0, [*self.notes(), *self.heading.notes]
        candidates = [SPELLINGS] * len(heading.names)
        has_cells = [False] * len(heading.names)
        clashes: dict[int, str] = {}
        mixed = set()
        for batch in self._batches(notes):
            count += len(batch)
            for place, cells in enumerate(zip(*batch, strict=True)):
                has_cells[place] = has_cells[place] or any(map(str.strip, cells))
                if candidates[place]:
                    candidates[place] = self.narrowed(candidates[place], cells)
                    if not candidates[place] and mostly_numbers(cells):
                        mixed.add(place)
                    if place not in clashes and (clash := _clash(candidates[place], cells)):
                        clashes[place] = clash

        places = _named([(name, place) for place, name in enumerate(heading.names) if name or has_cells[place]])
        shown = {options[0].convention for options in candidates if options and not _rival(options)}
        spellings: dict[str, Spelling | None] = {}
        doubts = {}
        for name, place in places.items():
            options = candidates[place] if has_cells[place] else []
            spellings[name] = options[0] if options else None
            if place in clashes and (rival := _rival(options)):
                if chosen := self._choose(options[0], rival, clashes[place], shown):
                    spellings[name] = chosen
                else:
                    doubts[name] = _doubt(name, clashes[place], rival)
        if numbers := [str(number) for number, place in enumerate(places.values(), 1) if place in mixed]:
            notes.append(f"column {'/'.join(numbers[:5])} is text as not all cells are plain numbers")
        notes += [f"{plural(len(doubts), 'column')} ambiguous"] if doubts else []
        return Survey(Shape(count, list(places), notes), places, spellings, doubts)

    def _choose(self, first: Spelling, second: Spelling, cell: str, shown: set[str]) -> Spelling | None:
        order = self.file.conventions.date_order
        evidence = ({order} if order else shown) if first.sql_type else self.decimal_marks(cell, shown)
        chosen = [each for each in (first, second) if each.convention in evidence]
        return chosen[0] if len(chosen) == 1 else None


def _rival(options: Sequence[Spelling]) -> Spelling | None:
    """The spelling that fits as well as the first, but under the other convention."""
    wanted = _RIVALS.get(options[0].convention) if options else None
    return next((other for other in options if other.convention == wanted), None)


def _clash(options: Sequence[Spelling], cells: Sequence[str]) -> str:
    """A cell that has two meanings."""
    if not (rival := _rival(options)):
        return ""
    readings = zip(cells, options[0].read(cells), rival.read(cells), strict=True)
    return next((cell for cell, one, other in readings if one != other), "")


def _doubt(name: str, cell: str, rival: Spelling) -> str:
    if rival.sql_type:
        return f"{cell!r} in column {name!r} may have the day or the month first. Set `date_order` to dmy or mdy"
    return f"{cell!r} in column {name!r} may be in thousands or have decimals. Set `decimal` to '.' or ','"


def _named(columns: Sequence[tuple[str, int]]) -> dict[str, int]:
    """Names that differ in more than letter case."""
    places: dict[str, int] = {}
    given, taken = {name.lower() for name, _ in columns}, set()
    for number, (name, place) in enumerate(columns, 1):
        unique, copy = name or f"column{number}", 1
        while unique.lower() in taken or (unique != name and unique.lower() in given):
            unique, copy = f"{name or f'column{number}'}_{copy + 1}", copy + 1
        taken.add(unique.lower())
        places[unique] = place
    return places
