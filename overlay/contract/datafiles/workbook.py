"""The sheets of an xlsx file. Calamine reads the values; the XML is searched for what it would drop in silence."""

import html
import io
import posixpath
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from ..errors import SourceError
from .file import LocalFile
from .grid import Grid
from .margins import Row
from .packing import CHUNK

MAX_BYTES = 512 * 2**20  # Unpacked.
MAX_CELLS = 20_000_000  # From A1 to the farthest value. A sheet is held in memory whole, empty cells too.
_TOO_LARGE = "Save it as CSV."

_VALUE = re.compile(rb"<(?:\w+:)?(?:v|is|f)[ >]")
_FILLED = re.compile(rb'c [^<>]*?\br="([A-Z]+)(\d+)"[^<>]*(?<!/)>')
_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"([^<>]*)>(?:<f[^<>]*?(?:/>|>([^<]*)</f>))?(?:<v>([^<]*)</v>|<v ?/>)?</c>')
_DIMENSION = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


class Sheet(Grid):
    def __init__(self, file: LocalFile, name: str, member: str) -> None:
        super().__init__(file)
        self.name, self.member = name, member

    def decimal_marks(self, cell: str, shown: set[str]) -> set[str]:
        return super().decimal_marks(cell, shown) if "," in cell else {"."}  # As `_text` spells a stored number.

    def cells(self) -> Iterator[Row]:
        try:
            from python_calamine import CalamineError, CalamineWorkbook
        except ImportError:
            raise SourceError("reading xlsx needs python-calamine", "Install ctxfs[xlsx].") from None
        with _opened(self.file, CalamineError) as (data, archive):
            xml = archive.read(self.member)
            if _is_too_large(xml):
                raise self.file.unreadable(f"a sheet spans over {MAX_CELLS:,} cells", _TOO_LARGE)
            faults = _faults(xml)
            del xml
            with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
                sheet = book.get_sheet_by_name(self.name, load_merged_cells=False)
        margin = [""] * (sheet.start or (0, 0))[1]
        for number, row in enumerate(sheet.iter_rows() if sheet.height else (), 1):
            yield _with(faults.pop(number, {}), margin + [cell if type(cell) is str else _text(cell) for cell in row])
        yield from (_with(others, []) for others in faults.values())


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


def _is_too_large(xml: bytes) -> bool:
    """The stated size counts cells that are only formatted, so a large one is checked."""
    if (stated := _DIMENSION.search(xml, 0, 4096)) and _place(stated[1]) * int(stated[2]) <= MAX_CELLS:
        return False
    columns, last_row = {b"A"}, 0
    for cell in _FILLED.finditer(xml):
        columns.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    return max(map(_place, columns)) * last_row > MAX_CELLS


def _faults(xml: bytes) -> dict[int, dict[int, str]]:
    """Errors such as #DIV/0!, and formulas that were never calculated, by row and column."""
    found: dict[int, dict[int, str]] = {}
    for cell in _CELL.finditer(xml) if b't="e"' in xml or re.search(rb"<f[ >]", xml) else ():
        column, row, attributes, formula, value = cell.groups()
        if b't="e"' in attributes or (b"<f" in cell[0] and not value and b't="str"' not in attributes):
            text = value or b"=" + (formula or b"")
            found.setdefault(int(row), {})[_place(column)] = html.unescape(text.decode(errors="replace"))
    return found


def _with(faults: dict[int, str], row: Row) -> Row:
    for place, text in faults.items():
        row += [""] * (place - len(row))
        row[place - 1] = text
    return row


def _place(letters: bytes) -> int:
    """1 for column A."""
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters[:3])))


def _text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
