"""Which tables a file holds, and how an index describes it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from ..cancel import Cancelled, check_cancelled
from ..errors import SourceError
from ..table import Column, Extent, Scan, Table
from ..text import plural
from .content import Content
from .delimited import Delimited
from .file import LocalFile, marked_encoding
from .packing import unpacked_name
from .parquet import Parquet
from .records import Records
from .titles import MAX_TITLE, text_title

HEAD = 4096
COUNT_LIMIT = 256 * 2**20

_WORKBOOKS = (".xlsx", ".xlsm")
_FORMATS: dict[str, type[Content]] = {
    ".csv": Delimited,
    ".tsv": Delimited,
    ".json": Records,
    ".jsonl": Records,
    ".ndjson": Records,
    ".parquet": Parquet,
}


class FileTable(Table):
    """Nothing is read until a query needs it."""

    def __init__(self, name: str, file: LocalFile, part: str) -> None:
        self.name, self.file, self.part = name, file, part
        self.version = ascii((str(file.path), file.version, part))

    @property
    def content(self) -> Content:
        return _contents(self.file)[self.part]

    @property
    def columns(self) -> Sequence[Column]:  # type: ignore[override]
        return self.content.columns()

    def extent(self) -> Extent:
        return Extent(self.content.shape().rows, None, exact=True)

    def rows(self, scan: Scan) -> Iterable[bytes]:
        left = scan.limit
        for chunk in self.content.rows(scan.columns):
            yield chunk
            if left is not None and not scan.filters and (left := left - chunk.count(b"\n")) <= 0:
                return

    def parquet(self) -> Iterable[bytes] | None:
        return self.content.parquet()


def is_data(name: str) -> bool:
    suffix = unpacked_name(name).suffix.lower()
    return (suffix in _FORMATS or suffix in _WORKBOOKS) and not name.startswith("~$")  # Excel's lock files.


def parts_of(file: LocalFile) -> list[str]:
    """The names of a workbook's sheets, or just "". A broken file has one part, which tells a query the cause."""
    if _suffix(file) in _WORKBOOKS:
        with suppress(SourceError):
            return list(_contents(file))
        check_cancelled()
    return [""]


def title_of(file: LocalFile) -> str:
    """A text's title and first sentence, or a table's column names. Quick for a file of any size."""
    try:
        return _title(file)
    except Cancelled:
        raise
    except SourceError:
        return ""


def describe(file: LocalFile) -> str:
    """The exact rows and columns of a data file. It takes a pass over the file, once."""
    if not is_data(file.path.name):
        return ""
    if file.size > COUNT_LIMIT / (8 if file.is_packed else 1) and _suffix(file) != ".parquet":
        return "too large to count here"
    try:
        shapes = [content.shape() for content in _contents(file).values()]
    except Cancelled:
        raise
    except SourceError:
        return "not readable as a table (a query gives the cause)"
    lines = [", ".join([plural(s.rows, "row"), plural(len(s.names), "column"), *s.notes]) for s in shapes]
    return lines[0] if len(lines) == 1 else f"{len(lines)} sheets ({'; '.join(lines[:3])})"


def _suffix(file: LocalFile) -> str:
    return file.inner_name.suffix.lower()


@lru_cache(4096)
def _contents(file: LocalFile) -> Mapping[str, Content]:
    if _suffix(file) not in _WORKBOOKS:
        return {"": _FORMATS[_suffix(file)](file)}
    from .workbook import sheets_of  # Its XML parser is slow to import.

    return sheets_of(file)


@lru_cache(32_768)
def _title(file: LocalFile) -> str:
    if is_data(file.path.name):
        contents = _contents(file)
        return ", ".join(contents[""].first_names() if "" in contents else contents)[:MAX_TITLE]
    with file.open() as stream:
        head = stream.read(HEAD)
    text = head.decode(marked_encoding(head) or "utf-8", errors="replace")
    return "" if "\0" in text or file.is_packed else text_title(text, _suffix(file))
