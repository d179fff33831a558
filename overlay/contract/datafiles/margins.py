"""Tells a table from what people put above and below it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from itertools import dropwhile, pairwise

from .spellings import COMMA, POINT, fitting, is_value

Row = list[str]

_TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt):?", re.IGNORECASE)
_UNIT = re.compile(r"\[.{1,12}\]|\(.{1,12}\)|[%$€£¥]|°[CF]|[kmc]?[gm]|m?[ls]|min|h|k?Wh?|USD|EUR|GBP|pcs")
_MAX_NOTES = 10


def filled(row: Row) -> Row:
    return [cell for cell in row if cell.strip()]


def reach(row: Row) -> int:
    """The place of the last filled cell."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


def ends_wide(widths: Sequence[int]) -> bool:
    """Whether rows of one cell are titles above a wider table, and not a column with a stray separator in it."""
    rest = list(dropwhile(lambda width: width == 1, widths))
    return len(rest) - rest.count(1) > max(1, len(rest) / 2)


def first_row(top: Sequence[Row]) -> int:
    """The index of the table's first row, among the first rows of a file that is not empty."""
    reaches = list(filter(None, map(reach, top)))
    counts = Counter(width for width in reaches if width > 1)
    usual = max(counts, key=lambda width: (counts[width], width)) if ends_wide(reaches) else 1
    for index, row in enumerate(top):
        below = top[index + 1] if index + 1 < len(top) else []
        cells = filled(row)
        is_above_header = _names_values(below, top[index + 2 :])
        is_comment = cells and cells[0].startswith("# ") and filled(below) and _labels(below)
        if is_comment and (is_above_header or not reach(row) == usual > 1):  # Or else a name such as `# of items`.
            continue
        is_ragged = len(row) < len(below) and not is_above_header and not "".join(cells[:1]).endswith(":")
        is_title = _is_wider(below, row) and not is_ragged
        is_short_header = 2 * len(cells) > usual and _labels(row) and filled(below) and not is_title
        if reach(row) >= usual or is_short_header:
            return index
    return next(index for index, row in enumerate(top) if filled(row))


def is_header(row: Row, below: Sequence[Row]) -> bool:
    """It is, unless it holds values just where the rows below do. Years and the columns' numbers may be names."""
    values = [cell.strip() for cell in row if is_value(cell)]
    if all(re.fullmatch(r"(19|20)\d\d", cell) for cell in values):
        return True
    first = 0 if is_value(row[0]) or values[0] == "0" else 1
    is_numbered = values == [str(first + n) for n in range(len(values))] and len(values) > 1 + bool(row[0])
    return is_numbered or _names_values(row, below)


def is_units(below: Sequence[Row]) -> bool:
    """Whether the first row under the header holds only units, each above a column of numbers."""
    units = [(place, cell.strip()) for place, cell in enumerate(below[0] if below else ()) if cell.strip()]
    return bool(units) and all(
        _UNIT.fullmatch(unit)
        and not is_value(unit)
        and (column := filled([row[place] for row in below[1:] if place < len(row)]))
        and fitting([POINT, COMMA], column)
        for place, unit in units
    )


def notes_at_end(rows: Sequence[Row]) -> int:
    """How many of the last rows are notes: lone texts in the first column, set off by an empty row."""
    if len(rows) > 3 and not any(filled(one) and filled(other) for one, other in pairwise(rows)):
        return 0  # Every row is set off, as by the line end CR CR LF.
    count = 0
    for back, row in enumerate(reversed(rows[-_MAX_NOTES:]), 1):
        if reach(row) > 1 or (row and is_value(row[0])):
            break
        if not reach(row):
            count = back
    return count


def is_total(row: Row, all_rows: Callable[[], Iterable[Row]]) -> bool:
    """Whether it is labelled as a total, and a number in it is the sum of those above."""
    label, *numbers = filled(row)
    if not _TOTAL.fullmatch(label.strip()) or not all(map(is_value, numbers)):
        return False
    for place in [place for place, cell in enumerate(row) if cell in numbers]:
        cells = filled([other[place] for other in all_rows() if place < len(other)])
        cells = cells[: len(cells) - cells[::-1].index(row[place])]
        for spelling in fitting([POINT, COMMA], cells):
            *parts, total = map(Decimal, spelling.read(cells))
            if len(parts) > 1 and abs(sum(parts) - total) <= abs(total) / 10**12:
                return True
    return False


def _labels(row: Row) -> bool:
    return not any(map(is_value, row))


def _names_values(row: Row, below: Sequence[Row]) -> bool:
    """Whether a cell of it stands above a column of values of another kind."""
    for place, cell in enumerate(row):
        column = filled([other[place] for other in below if place < len(other)])
        if column and cell.strip() and all(map(is_value, column)) and _kind(cell) != _kind(column[0]):
            return True
    return False


def _is_wider(below: Row, row: Row) -> bool:
    return reach(below) > reach(row) and _labels(below)


def _kind(cell: str) -> str:
    return "number" if cell.isdigit() or fitting([POINT, COMMA], [cell]) else "value" if is_value(cell) else "text"
