"""The SQL tables. Their text is read from the pages, and only when a query needs it."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import astuple

from overlay.contract import Column, Extent, Scan, Table, check_cancelled, lazy

from .journal import Journal, MessageRow
from .layout import Archive
from .model import Usage
from .pages import CODE, QUOTE, page_name, unquote
from .session import Shelf
from .store import Archived, Kind

_TOKENS = "input_tokens:BIGINT output_tokens:BIGINT cache_read_tokens:BIGINT cache_write_tokens:BIGINT"
_QUOTED_ROLES = ("user", "task", "assistant")

Row = Sequence[Any]  # A costly value is a function that gives it.


class Reading:
    """One session's rows."""

    def __init__(self, shelf: Shelf, session: Archived) -> None:
        self.store, self.session, self.summary = shelf.store, session, session.summary
        self.path = shelf.path_of(session)
        earlier = "SELECT 1 FROM sessions WHERE own_id = ? AND key < ? AND +id IS NOT NULL"
        is_unique = self.summary.session and not self.store.query(earlier, self.summary.session, session.key)
        self.start = (self.summary.session if is_unique else session.id, session.project)  # So a join counts once.

    @lazy
    def journal(self) -> Journal:
        return self.store.journal(self.session.key)

    def sessions(self) -> Iterator[Row]:
        one = self.summary
        yield (
            *(*self.start, self.path, one.headline(), one.request, one.answer, one.cwd or None, one.model or None),
            *(_iso(one.started), _iso(one.ended), one.messages, one.parent or None, one.forked_from or None),
            *(self.session.live_until > 0, self.session.origin),
            *(partial(self._total, name) for name in Usage.__struct_fields__),
        )

    def messages(self) -> Iterator[Row]:
        pages, page = self.store.texts(self.session.key, Kind.PAGE), self._page_reader()
        ends = [each.last for each in pages]
        for number, row in islice(self.journal.messages.items(), self.summary.messages):
            tokens = self.journal.tokens.get(number)
            yield (
                *(*self.start, self.path, number, row.id or None, row.role, row.kind or None, _iso(row.time)),
                self._is_abandoned(number),
                *(f"{self.path}/.messages/{number}.md", f"{self.path}/{pages[bisect_left(ends, number)].name}"),
                partial(self._text, page, row),
                lambda row=row: "\n".join(unquote(page, spans, QUOTE) for spans in row.thinking),
                *((tokens.model or None, *astuple(tokens.usage)) if tokens else [None] * 5),
            )

    def tool_calls(self) -> Iterator[Row]:
        page, messages = self._page_reader(), self.journal.messages
        for call in self.journal.calls:
            number, outcome = call.number, self.journal.outcomes.get((call.number, call.position))
            result = outcome and outcome.result
            yield (
                *(*self.start, self.path, number, call.position, call.id or None, call.tool, call.origin or None),
                *(_iso(messages[number].time), self._is_abandoned(number), f"{self.path}/.messages/{number}.md"),
                partial(unquote, page, call.arguments, CODE),
                *(outcome and outcome.failed, result, result and f"{self.path}/.messages/{result}.md"),
                result and partial(self._text, page, messages[result]),
            )

    def _total(self, name: str) -> int | None:
        counts = [getattr(tokens.usage, name) for tokens in self.journal.tokens.values()]
        return min(sum(counts), 2**63 - 1) if counts else None

    def _page_reader(self) -> Callable[[int], bytes]:
        return lru_cache(4)(lambda number: self.store.read(self.session.key, Kind.PAGE, page_name(number)))

    def _text(self, page: Callable[[int], bytes], row: MessageRow) -> str:
        parts = [self.store.read(self.session.key, Kind.OUTPUT, row.output).decode()] if row.output else []
        margin = QUOTE if row.role in _QUOTED_ROLES else CODE
        return "\n".join([*parts, *(unquote(page, spans, margin) for spans in row.text)])

    def _is_abandoned(self, number: int) -> bool:
        return any(low <= number <= high for low, high in self.summary.abandoned)


class ArchiveTable(Table):
    def __init__(self, root: Archive, read: Callable[[Reading], Iterator[Row]], columns: str) -> None:
        self.shelf, self.read = root.shelf, read
        self.name, self.version, self.problem = read.__name__, root.version, root.problem
        typed = [(name, kind or "VARCHAR") for name, _, kind in (each.partition(":") for each in columns.split())]
        self.columns = [Column(name, kind, sql_type=kind) for name, kind in typed]

    def ddl(self) -> str:
        return f"CREATE TABLE {self.name} ({', '.join(f'{one.name} {one.type}' for one in self.columns)});\n"

    def extent(self) -> Extent:
        return Extent(None, None, False)

    def rows(self, scan: Scan) -> Iterable[bytes]:
        wanted = [
            (at, one.name) for at, one in enumerate(self.columns) if scan.columns is None or one.name in scan.columns
        ]
        chunk = bytearray()
        for row in islice(self._rows(scan), scan.limit):
            chunk += msgspec.json.encode({name: row[at]() if callable(row[at]) else row[at] for at, name in wanted})
            chunk += b"\n"
            if len(chunk) > 2**18:
                yield bytes(chunk)
                chunk.clear()
        yield bytes(chunk)

    def _rows(self, scan: Scan) -> Iterator[Row]:
        filters = [each for each in scan.filters if each.operator == "in" and not scan.limit]
        for session in self.shelf.sessions("true ORDER BY key"):
            check_cancelled()
            reading = Reading(self.shelf, session)
            known = dict(zip((one.name for one in self.columns), (*reading.start, reading.path), strict=False))
            if all(known[each.column] in each.values for each in filters if each.column in known):
                yield from self.read(reading)


def tables_of(root: Archive) -> list[Table]:
    start = "session_id project session_path"
    return [
        ArchiveTable(
            root,
            Reading.sessions,
            "session_id project path title request answer cwd model started:TIMESTAMPTZ ended:TIMESTAMPTZ"
            f" messages:BIGINT parent_id forked_from live:BOOLEAN origin {_TOKENS}",
        ),
        ArchiveTable(
            root,
            Reading.messages,
            f"{start} number:BIGINT message_id role kind time:TIMESTAMPTZ abandoned:BOOLEAN path page text thinking"
            f" model {_TOKENS}",
        ),
        ArchiveTable(
            root,
            Reading.tool_calls,
            f"{start} message:BIGINT position:BIGINT call_id tool origin time:TIMESTAMPTZ abandoned:BOOLEAN path"
            " arguments failed:BOOLEAN result_message:BIGINT result_path result",
        ),
    ]


def _iso(time: float | None) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, UTC).isoformat()
