"""Files that answer a question in their name: `.sql/<query>` and `.by/<column>/<value>.jsonl`."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from overlay.contract import QueryError, SourceError, Table, visible
from overlay.contract.cancel import Cancelled, time_limit
from overlay.contract.chunks import closing_chunks, within
from overlay.stores.stamps import Stamp

from .entry import Content, Entry, Leaf
from .errors import explain
from .folder import Folder
from .index import Intro
from .scope import Scope
from .trust import LEVELS

_KEYWORDS = (
    " all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by case cast check "
    "collate collation column columns concurrently constraint create cross default deferrable desc describe "
    "distinct do else end except false fetch for foreign freeze from full generated glob group having ilike in "
    "initially inner intersect into is isnull join lambda lateral leading left like limit map natural not notnull "
    "null offset on only or order outer overlaps pivot pivot_longer pivot_wider placing positional primary qualify "
    "references returning right select semi show similar some struct summarize symmetric table tablesample then to "
    "trailing true try_cast tuple union unique unpack unpivot using variadic verbose when where window with "
)
_SLASH = re.compile("%2F", re.IGNORECASE)
_SQL_STRING = re.compile(r"""--[^\n]*|"[^"]*"|('[^']*'|\$(\w*)\$.*?\$\2\$)""", re.DOTALL)


class Answer(Leaf):
    """Made whole before its first byte is read. If that fails it holds the message, and then the read fails."""

    volatile = is_data = True

    def __init__(self, parent: Entry, name: str, produce: Callable[["Answer"], Iterable[bytes]]) -> None:
        super().__init__(parent, name, mtime=time.time())
        self.produce, self.limits = produce, self.scope.stores.limits
        self.time_limit: float = self.limits.time_limit
        self.deadline = self.time_limit + 10
        self.trust = "untrusted"  # Until it is known what was read.
        self._inputs: list[Entry] = []
        self.relies_on: list[Scope] = []  # The snapshots whose rows it asks for.
        self.structure: dict[str, Any] = {}  # What a search or a locate found, for programs.

    @property
    def lane(self) -> str:
        return f"questions to {self.scope.source}"

    def reads(self, entry: Entry) -> None:
        self._inputs.append(entry)

    def render_after(self, last: Stamp | None) -> None:
        blobs, limits, failure = self.scope.stores.blobs, self.limits, None
        late = QueryError(
            f"stopped at the time limit of {self.time_limit:g} s", "Ask for less, or raise sql.time_limit."
        )
        too_large = "the result is over the limit", "Aggregate, add a LIMIT, or raise sql.result_limit."
        try:
            with (
                time_limit(self.time_limit, late),
                closing_chunks(within(self.produce(self), limits.result_limit, *too_large)) as chunks,
            ):
                digest, size = blobs.put(chunks)
        except Cancelled:
            raise
        except Exception as error:
            for scope in self.relies_on:
                scope.doubt(error)
            failure = self.scope.stores.errors.record(self.path, error)
            digest, size = blobs.put([f"ERROR: {visible(explain(failure))[:20_000]}\n".encode()])
        self.trust = min((entry.trust for entry in self._inputs), key=LEVELS.index, default="trusted")
        self.origin = (
            ", ".join(dict.fromkeys(entry.origin for entry in self._inputs if entry.trust == self.trust)) or self.origin
        )
        self.known = Content(digest, size, self.mtime_ns, failure)


class Questions(Folder):
    """Lists only its README: any other name is a question."""

    def __init__(self, parent: Entry, name: str, about: str, ask: Callable[["Questions", str], Entry | None]) -> None:
        super().__init__(parent, name)
        self.about, self.ask = about, ask

    def members(self) -> Sequence[Entry]:
        return ()

    def intro(self) -> Intro:
        return Intro([self.about])

    def surely_lacks(self, name: str) -> bool:
        return False

    def ready_child(self, name: str) -> Entry | None:
        """A question costs nothing until it is read."""
        return self.lookup(name) if self.scope.time_left() and name != "README.md" else None

    def lookup(self, name: str) -> Entry | None:
        return super().lookup(name) if name in ("README.md", ".index.md") else self.ask(self, name)


def sql_folder(parent: Entry, name: str, dialect: str, query: Callable[[Answer, str], Iterable[bytes]]) -> Folder:
    about = (
        f"Any name here is a query in {dialect}'s SQL, and reading it gives the result as CSV; below `jsonl/`, as JSON "
        "Lines. Write a slash as %2F. `show tables` lists the tables at the root."
    )

    def ask(folder: Questions, text: str) -> Entry:
        if text == "jsonl" and folder.name != "jsonl":
            return Questions(folder, text, about, ask)
        return Answer(folder, text, lambda answer: formatted(query(answer, _sql_in(text)), folder.name == "jsonl"))

    return Questions(parent, name, about, ask)


def formatted(result: Iterable[bytes], jsonl: bool) -> Iterable[bytes]:
    from overlay.sql.formats import as_csv, as_jsonl

    with closing_chunks(result):
        yield from (as_jsonl if jsonl else as_csv)(result)


def by_folder(parent: Folder, name: str, table: Table) -> Folder:
    about = "`<column>/<value>.jsonl` below `.by/` holds the rows with that value. Write a slash as %2F."

    def rows(answer: Answer, column: str, value: str) -> Iterable[bytes]:
        from overlay.sql.engine import choose

        answer.reads(parent)
        if problem := parent.scope.problem or table.problem:
            raise SourceError(problem)
        answer.relies_on.append(parent.scope)
        return table.matching(choose(with_slashes(column), (c.name for c in table.columns), "column"), value)

    def ask(column: Questions, name: str) -> Entry | None:
        value = with_slashes(name.removesuffix(".jsonl"))
        return (
            Answer(column, name, lambda answer: rows(answer, column.name, value)) if name.endswith(".jsonl") else None
        )

    return Questions(parent, name, about, lambda folder, column: Questions(folder, column, about, ask))


def sql_name(source: str, table: str) -> str:
    """How root SQL spells a table, or "" if that takes characters which do not belong in a printed command."""
    if not re.fullmatch(r"[\w .-]{1,64}", table):
        return ""
    # After the dot even a keyword is a name. Before it, some are not.
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", source) and f" {source.lower()} " not in _KEYWORDS
    first = source if is_plain else f'"{source}"'
    return f"{first}.{table}" if re.fullmatch(r"[A-Za-z_]\w*", table) else f'{first}."{table}"'


def sql_example(template: str, source: str, table: str) -> str:
    name = sql_name(source, table)
    return name and f"cat '.sql/{template.format(name)}'"


def with_slashes(name: str) -> str:
    return _SLASH.sub("/", name)


def _sql_in(name: str) -> str:
    if any(match[1] and _SLASH.search(match[1]) for match in _SQL_STRING.finditer(name)):
        raise QueryError(
            "inside a string, %2F could be a slash or those three characters",
            "Save the query as work/NAME.sql and read work/NAME.sql.csv, or write chr(47) for a slash.",
        )
    return with_slashes(name)
