"""JSON and JSON Lines. Values keep their own text, so no number is rounded."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

import msgspec
from msgspec import Raw

from ..lazy import lazy
from ..table import Column
from .content import Content, Shape
from .grid import MAX_COLUMNS

MAX_DOCUMENT = 256 * 2**20  # A document is held in memory whole. JSON Lines is streamed.
BATCH = 5000

Record = dict[str, Raw]
_values = msgspec.json.Decoder(Raw).decode_lines
_records = msgspec.json.Decoder(Record).decode_lines
_items = msgspec.json.Decoder(list[Raw]).decode
_FAULTS = (msgspec.DecodeError, RecursionError)

# What Python and people write beyond the standard. Strings are matched so as to be passed over.
_LAX = re.compile(rb'("(?:[^"\\]|\\.)*+")|(NaN|-?Infinity)|//[^\n]*|/\*.*?\*/|,(?=\s*[]}])', re.DOTALL)
# Its group is half of a surrogate pair, which JavaScript leaves where it cuts a text. UTF-8 cannot hold one.
_ESCAPE = re.compile(rb"(?i)\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)|\\.")


class Records(Content):
    def shape(self) -> Shape:
        return self._shape

    def first_names(self) -> Sequence[str]:
        head = next(self.file.chunks(), b"")
        return super().first_names() or list(_first_line(head))

    def columns(self) -> Sequence[Column]:
        return [Column(name, "JSON") for name in self._shape.names]

    def rows(self, names: Sequence[str] | None) -> Iterator[bytes]:
        return (lines for lines, _ in self._batches([]))

    @lazy
    def _shape(self) -> Shape:
        count, notes = 0, list[str]()
        names: dict[str, None] = {}
        for _, records in self._batches(notes):
            count += len(records)
            names |= dict.fromkeys(chain.from_iterable(records))
            if len(names) > MAX_COLUMNS:
                raise self.file.unreadable(f"its records have over {MAX_COLUMNS:,} different keys")
        return Shape(count, list(names), notes)

    @lazy
    def _encoding(self) -> str:
        return self.file.encoding()

    def _batches(self, notes: list[str]) -> Iterator[tuple[bytes, list[Record]]]:
        """Lines of objects, and the same decoded."""
        pieces = (text.encode() for text in self.file.texts(self._encoding))
        first = next(pieces, b"")
        if not _first_line(first):
            values = self._document(chain([first], pieces), notes)
            yield from (self._as_lines(values[start : start + BATCH]) for start in range(0, len(values), BATCH))
            return
        line = 1
        for piece in chain([first], pieces):
            try:
                records = _records(piece)
            except _FAULTS:
                records = []
            ends = piece.count(b"\n")
            is_clean = len(records) == ends > 0 and piece.endswith(b"\n")
            yield (piece, records) if is_clean else self._as_lines(self._parse(piece, line))
            line += ends

    def _document(self, pieces: Iterator[bytes], notes: list[str]) -> list[Raw]:
        """The items of an array, or of an object's only array of objects. Any other value is one row."""
        data = bytearray()
        for piece in pieces:
            data += piece
            if len(data) > MAX_DOCUMENT:
                raise self.file.unreadable(f"it is over {MAX_DOCUMENT // 2**20} MiB", "Save it as JSON Lines.")
        values = self._parse(data, 1)
        if len(values) != 1:
            return values
        if _starts(values[0], rb"\["):
            return _items(values[0])
        if _starts(values[0], rb"\{"):
            members = _records(values[0])[0].values()
            is_lines = self.file.inner_name.suffix.lower() != ".json"
            if not is_lines and len(arrays := [each for each in members if _starts(each, rb"\[\s*\{")]) == 1:
                notes.append("rows are the items of its one array")
                return _items(arrays[0])
        return values

    def _parse(self, data: bytes | bytearray, first_line: int) -> list[Raw]:
        with suppress(*_FAULTS):
            return _values(data)
        strict = _LAX.sub(_standard, data)
        try:
            return _values(strict)
        except _FAULTS as error:
            place = re.search(r" \(byte (\d+)\)", str(error))
            line = first_line + strict.rstrip().count(b"\n", 0, int(place[1]) if place else None)
            raise self.file.unreadable(f"line {line}: {str(error).replace(place[0], '') if place else error}") from None

    def _as_lines(self, values: Sequence[Raw]) -> tuple[bytes, list[Record]]:
        compact = (msgspec.json.format(value, indent=-1) for value in values)
        try:
            lines = b"".join(line + b"\n" if line[:1] == b"{" else b'{"value":%b}\n' % line for line in compact)
            return lines, _records(lines)
        except _FAULTS as error:
            raise self.file.unreadable(str(error)) from None


def _first_line(head: bytes) -> Record:
    """The first line, if it is a whole object and more follows."""
    match = re.match(rb"\s*(\{[^\n]*)\n\s*\S", head)
    try:
        return _records(_LAX.sub(_standard, match[1]))[0] if match else {}
    except (*_FAULTS, UnicodeError):
        return {}


def _standard(match: re.Match[bytes]) -> bytes:
    if match[1]:
        return _ESCAPE.sub(lambda escape: b"\\" + escape[1] if escape[1] else escape[0], match[1])
    return b'"%b"' % match[2] if match[2] else b"\n" * match[0].count(b"\n")


def _starts(value: Raw, pattern: bytes) -> bool:
    return bool(re.match(pattern, memoryview(value)))
