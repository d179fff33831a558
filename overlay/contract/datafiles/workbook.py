"""The sheets of an xlsx file."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..errors import SourceError
from .file import LocalFile
from .grid import Grid
from .margins import Row

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

MAX_BYTES = 512 * 2**20  # Unpacked. A sheet is held in memory whole.
_TOO_LARGE = "Save it as CSV."


class Sheet(Grid):
    usual_decimal = "."

    def __init__(self, file: LocalFile, name: str) -> None:
        super().__init__(file)
        self.name = name

    def cells(self) -> Iterator[Row]:
        with _opened(self.file) as book:
            sheet = book.get_sheet_by_name(self.name)
        for row in sheet.iter_rows() if sheet.height else ():
            yield [cell if isinstance(cell, str) else _text(cell) for cell in row]


def sheets_of(file: LocalFile) -> dict[str, Sheet]:
    """Those with cells, by name. The only one needs no name."""
    with _opened(file) as book:
        from python_calamine import SheetTypeEnum

        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if len(names) > 1:
            names = [name for name in names if book.get_sheet_by_name(name).height] or names[:1]
    return {name if len(names) > 1 else "": Sheet(file, name) for name in names}


@contextmanager
def _opened(file: LocalFile) -> Iterator["CalamineWorkbook"]:
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise SourceError("reading xlsx needs python-calamine", "Run: pip install 'ctxfs[xlsx]'") from None
    data = file.whole(MAX_BYTES, _TOO_LARGE)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise file.unreadable(f"it unpacks to over {MAX_BYTES // 2**20} MiB", _TOO_LARGE)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            yield book
    except (CalamineError, zipfile.BadZipFile) as error:
        raise file.unreadable(f"it is damaged, has a password, or is not xlsx ({error})") from None


def _text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
