"""CSV and TSV."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from ..lazy import lazy
from .file import WESTERN
from .grid import TOP, Grid
from .margins import Row, ends_wide
from .spellings import is_value

MAX_CELL = 16 * 2**20
SEPARATORS = "\t;,|"  # On a tie the first wins: commas are the likelier to be part of a value.

csv.field_size_limit(MAX_CELL)


class Dialect(NamedTuple):
    separator: str
    is_declared: bool  # By a first line such as `sep=;`.
    is_spaced: bool  # A space follows each separator.


class Delimited(Grid):
    def decimal_marks(self, cell: str, shown: set[str]) -> set[str]:
        separator = self._dialect.separator
        is_point_usual = separator == "," or (separator != ";" and "," not in cell and "," not in shown)
        return super().decimal_marks(cell, shown | {"."} if is_point_usual else shown)

    def first_names(self) -> Sequence[str]:
        start = Delimited(replace(self.file, first_chunk_only=True))
        return list(filter(None, start.heading.names))

    def notes(self) -> list[str]:
        notes = ["read as Windows-1252"] if self._encoding == WESTERN else []
        return [*notes, "quotes read as plain text"] if self._has_bare_quotes else notes

    def cells(self) -> Iterator[Row]:
        separator, is_declared, is_spaced = self._dialect
        lines = islice(self._lines(), is_declared, None)
        quote = None if self._has_bare_quotes else '"'
        reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=is_spaced, strict=True)
        try:
            yield from reader
        except csv.Error as error:
            cause = f"its quotes do not pair up at or before line {reader.line_num + is_declared} ({error})"
            raise self.file.unreadable(cause, 'Write a quote inside a quoted value as "".') from None

    def _lines(self) -> Iterator[str]:
        return chain.from_iterable(io.StringIO(text, newline="") for text in self.file.texts(self._encoding))

    @lazy
    def _encoding(self) -> str:
        return self.file.encoding()

    @lazy
    def _has_bare_quotes(self) -> bool:
        """TSV proper has no quoting: text may follow a closing quote, and every line has the same number of tabs."""
        if self._dialect.separator != "\t":
            return False
        count = TOP if self.file.first_chunk_only else None
        try:
            deque(csv.reader(islice(self._lines(), count), delimiter="\t", strict=True), maxlen=0)
        except csv.Error as error:
            lines = filter(str.strip, islice(self._lines(), count))
            return "expected after" in str(error) and len({line.count("\t") for line in lines}) == 1
        return False

    @lazy
    def _dialect(self) -> Dialect:
        top = list(islice(filter(str.strip, self._lines()), TOP))
        if top and (declared := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', top[0])):
            return Dialect(declared[1], True, False)
        scores = {separator: _score(top, separator) for separator in SEPARATORS}
        separator = max(scores, key=scores.__getitem__)
        if self.file.inner_name.suffix.lower() == ".tsv" and not scores["\t"] and separator not in "".join(top[:1]):
            return Dialect("\t", False, False)  # Else one column of `Lee, Bo` would be two, under a title.
        if not scores[separator]:  # One column, in which a comma can only be a decimal mark.
            is_numbers = all(is_value(line.strip()) for line in top[1:]) and "," not in "".join(top[:1])
            return Dialect(";" if is_numbers and "," in "".join(top) else ",", False, False)
        first = next(line for line in top if separator in line)
        return Dialect(separator, False, first.count(separator) == first.count(separator + " "))


def _score(lines: list[str], separator: str) -> float:
    """Higher the more lines it cuts, and the more evenly. 0 if it is only part of the values in one column."""
    rows: list[Row] = []
    widths, done = Counter[int](), 0
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            if len(row) > 1:  # By lines, or the lines within a quoted cell would outvote the rows.
                widths[len(row)] += reader.line_num - done
            done = reader.line_num
    if not widths:
        return 0
    width = max(widths, key=lambda width: (widths[width], width))
    first = next(row for row in rows if len(row) > 1)
    if len(rows[0]) == 1 and (is_value(separator.join(first)) or not ends_wide(list(map(len, rows)))):
        return 0
    stray_quotes = sum(cell.count('"') for row in rows for cell in row)
    return widths.total() + widths[width] + 1 / (2 + stray_quotes)
