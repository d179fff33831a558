"""The sheets of an xlsx file. Calamine reads the values; the XML is searched for what it would drop in silence."""

import html
import io
import posixpath
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from ..errors import SourceError
from ..lazy import lazy
from .file import LocalFile
from .grid import Grid
from .margins import Row
from .packing import CHUNK
from .spellings import COMMA, Spelling

MAX_BYTES = 512 * 2**20  # Unpacked.
MAX_CELLS = 20_000_000  # From A1 to the farthest value. A sheet is held in memory whole, empty cells too.
_TOO_LARGE = "Save it as CSV."

_VALUE = re.compile(rb"<(?:\w+:)?(?:v|is|f)[ >]")
_FILLED = re.compile(rb'c [^<>]*?\br="([A-Z]+)(\d+)"[^<>]*(?<!/)>')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
_UNCALCULATED = re.compile(
    rb'<(\w+:|)c (?![^<>]*\bt="str")[^<>]*?\br="([A-Z]+)(\d+)"[^<>]*>\s*'
    rb"<\1f[^<>]*?(?:/>|>([^<]*)</\1f>)\s*(?:<\1v></\1v>|<\1v ?/>)?\s*</\1c>"
)


class Stored(str):
    """A stored number such as 1.234, whose point cannot mean thousands."""


class Sheet(Grid):
    def __init__(self, file: LocalFile, name: str, member: str) -> None:
        super().__init__(file)
        self.name, self.member = name, member

    def decimal_marks(self, cell: str, shown: set[str]) -> set[str]:
        return super().decimal_marks(cell, shown if "," in cell + "".join(shown) else {"."})

    def narrowed(self, spellings: Sequence[Spelling], cells: Sequence[str]) -> list[Spelling]:
        has_point = any(isinstance(cell, Stored) for cell in cells)
        return super().narrowed([each for each in spellings if not (has_point and each is COMMA)], cells)

    def cells(self) -> Iterator[Row]:
        try:
            from python_calamine import CalamineError, CalamineWorkbook, CellError
        except ImportError:
            raise SourceError("reading xlsx needs python-calamine", "Install ctxfs[xlsx].") from None

        def text(cell: object) -> str:
            if isinstance(cell, float):
                spelled = repr(cell).removesuffix(".0")
                return Stored(spelled) if spelled[-4:-3] == "." else spelled
            return cell.value if isinstance(cell, CellError) else str(cell)

        with _opened(self.file, CalamineError) as (data, archive):
            if self._is_too_large:
                raise self.file.unreadable(f"a sheet spans over {MAX_CELLS:,} cells", _TOO_LARGE)
            formulas = _uncalculated(archive.read(self.member))
            with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
                sheet = book.get_sheet_by_name(self.name, load_merged_cells=False)
        margin = [""] * (sheet.start or (0, 0))[1]
        rows: Iterable[Sequence[object]] = sheet.iter_rows(preserve_errors=True) if sheet.height else ()
        for number, row in enumerate(rows, 1):
            yield _with(formulas.pop(number, {}), margin + [cell if type(cell) is str else text(cell) for cell in row])
        yield from (_with(others, []) for others in formulas.values())

    @lazy
    def _is_too_large(self) -> bool:
        """By its cells, since the size that a sheet states may be stale, or count cells that are only formatted."""
        columns, last_row = {b"A"}, 0
        with _opened(self.file) as (_, archive):
            for cell in _FILLED.finditer(archive.read(self.member)):
                columns.add(cell[1])
                last_row = max(last_row, int(cell[2]))
        return max(map(_place, columns)) * last_row > MAX_CELLS


def sheets_of(file: LocalFile) -> dict[str, Sheet]:
    """Those with cells, by name. The only one needs no name."""
    with _opened(file) as (_, archive):
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        members = {link.get("Id"): posixpath.join("/xl", link.get("Target", ""))[1:] for link in links}
        sheets = [
            Sheet(file, element.attrib["name"], members[link])
            for element in ElementTree.fromstring(archive.read("xl/workbook.xml")).findall("{*}sheets/{*}sheet")
            for key, link in element.items()
            if key.endswith("}id")
        ]
        sheets = [sheet for sheet in sheets if _has_values(archive, sheet.member)]
    if not sheets:
        raise file.unreadable("it is empty")
    return {sheet.name if len(sheets) > 1 else "": sheet for sheet in sheets}


@contextmanager
def _opened(file: LocalFile, *faults: type[Exception]) -> Iterator[tuple[bytes, ZipFile]]:
    data = file.whole(MAX_BYTES, _TOO_LARGE)
    damage: tuple[type[Exception], ...] = (BadZipFile, KeyError, ElementTree.ParseError, zlib.error, *faults)
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise file.unreadable(f"it unpacks to over {MAX_BYTES // 2**20} MiB", _TOO_LARGE)
            yield data, archive
    except damage as error:
        raise file.unreadable(f"it is damaged, has a password, or is not xlsx ({error})") from None


def _has_values(archive: ZipFile, member: str) -> bool:
    with archive.open(member) as stream:
        head = stream.read(CHUNK)
    return len(head) == CHUNK or bool(_VALUE.search(head))


def _uncalculated(xml: bytes) -> dict[int, dict[int, str]]:
    """Formulas with no stored result, by row and column."""
    found: dict[int, dict[int, str]] = {}
    for _, column, row, formula in _UNCALCULATED.findall(xml) if _FORMULA.search(xml) else ():
        found.setdefault(int(row), {})[_place(column)] = "=" + html.unescape(formula.decode(errors="replace"))
    return found


def _with(formulas: dict[int, str], row: Row) -> Row:
    for place, text in formulas.items():
        row += [""] * (place - len(row))
        row[place - 1] = text
    return row


def _place(letters: bytes) -> int:
    """1 for column A."""
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters[:3])))
