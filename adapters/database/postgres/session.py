"""One PostgreSQL connection. The server renders the JSON, which keeps every type exact."""

import os
import re
import socket
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from overlay.contract import QueryError, Secrets, SourceError

from ..dialect import LOCK_SECONDS, Selection, ServerSession, TooSlow, UnknownColumn, chunked, quote
from ..grammar import Statement, not_allowed
from ..relation import Hidden, Relation
from ..spelling import tidy
from .catalog import read_catalog
from .confinement import FUNCTIONS, MAY_READ, REFUSE_HIDDEN_CALLS, REFUSED_NAME
from .ddl import read_ddl
from .exchange import Describe, Run, exchange, has_hung_up

# The URL may override these.
CONNECTION: dict[str, Any] = {
    "application_name": "ctxfs",
    "connect_timeout": 5,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}

# Set for each transaction, so that they hold behind a pooler and leave nothing behind.
SETTINGS = {
    "timezone": "UTC",
    "datestyle": "ISO, YMD",
    "intervalstyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "lock_timeout": f"{LOCK_SECONDS}s",
    "jit": "off",
    "standard_conforming_strings": "on",  # As the guard reads strings.
}
IN_PAGE_ORDER = {"synchronize_seqscans": "off", "max_parallel_workers_per_gather": "0"}  # For a scan with no sort.
BEGIN = "begin isolation level repeatable read read only"

# A part within these limits is joined on the server, which spares us all work per row.
JOINED_ROWS, JOINED_LINE_BYTES, JOINED_BYTES = 50_000, 4096, 8 * 2**20

SAMPLE_PAGES = 200

# Types that cannot hold JSON of a user's own spelling.
_SCALAR = re.compile(
    r"(smallint|integer|bigint|numeric|real|double precision|boolean|text|character( varying)?|bytea|uuid"
    r"|date|interval|time(stamp)?(\(\d\))? with(out)? time zone)(\([\d,]+\))?(\[\])?"
)


class PostgresSession(ServerSession):
    def __init__(self, url: str, secrets: Secrets) -> None:
        super().__init__()
        self._secrets = secrets
        self._seconds = 0.0
        try:
            options: dict[str, Any] = CONNECTION | conninfo_to_dict(url) | {"client_encoding": "UTF8"}
            self._connection = psycopg.connect(
                **options,
                autocommit=True,
                prepare_threshold=None,
                cursor_factory=psycopg.RawCursor,
            )
        except psycopg.Error as error:
            remedy = "Check the url, and that the server is running."
            raise SourceError(self._describe(error), remedy) from None

    @contextmanager
    def reading(self, seconds: float) -> Iterator[None]:
        self._seconds = seconds
        try:
            if has_hung_up(self._connection.pgconn):
                raise SourceError("the server closed the connection", "Try again.")
            yield
            if self._connection.pgconn.pipeline_status:  # Rows were left unread.
                self.reusable = False
            elif not self._is_idle():
                self._connection.execute("rollback")
        except psycopg.errors.QueryCanceled:
            raise TooSlow(seconds) from None
        except psycopg.errors.LockNotAvailable:
            raise SourceError("another transaction has locked the table", "Try again later.") from None
        except psycopg.Error as error:
            remedy = "Check the server and the role's grants, then read .refresh."
            raise SourceError(self._describe(error), remedy) from None

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        if self._is_idle():
            self._connection.execute(f"{BEGIN}; {self._setting(IN_PAGE_ORDER)}")
        return self._connection.execute(sql, values).fetchall()

    def _exchange(self, *steps: Run | Describe, settings: dict[str, str] = IN_PAGE_ORDER) -> Iterator[bytes]:
        """One round trip, which holds the whole transaction unless one is open."""
        if self._is_idle():
            steps = (Run(BEGIN), Run(self._setting(settings)), *steps, Run("rollback"))
        return (value for value in exchange(self._connection.pgconn, steps) if value is not None)

    def _setting(self, more: dict[str, str]) -> str:
        """A statement whose one value is NULL."""
        settings = SETTINGS | more | {"statement_timeout": f"{self._seconds * 1000:.0f}"}
        return "select null, " + ", ".join(f"set_config('{name}', '{value}', true)" for name, value in settings.items())

    def _is_idle(self) -> bool:
        return self._connection.pgconn.transaction_status == TransactionStatus.IDLE

    def lines(self, relation: Relation, selection: Selection) -> Generator[bytes, None, None]:
        columns = ", ".join(f"t.{quote(column.name)}" for column in relation.columns)
        line = "row_to_json(r.*)::text"
        holds_json = not all(_SCALAR.fullmatch(column.type) for column in relation.columns)
        sql = (
            f"select {_on_one_line(line) if holds_json else line} as line from (select {columns} {selection.clauses}) r"
        )
        try:
            joined = self._joined(sql, selection.values) if _is_part(relation, selection) else None
            streaming = Run(f"select convert_to(line, 'UTF8') from ({sql}) lines", selection.values)
            for chunk in chunked(self._exchange(streaming)) if joined is None else filter(None, [joined]):
                yield tidy(chunk) if holds_json else chunk
        except (psycopg.DataError, UnicodeEncodeError) as error:
            if not selection.values or getattr(error, "sqlstate", "") == "22021":  # Bad bytes in a row.
                raise
            raise QueryError(f"that is not a value of its column: {self._describe(error)}") from None

    def _joined(self, sql: str, values: Sequence[object]) -> bytes | None:
        """All the lines at once, or None if they prove too large for that."""
        short = f"octet_length(line) <= {JOINED_LINE_BYTES}"
        joining = f"""
            select case when count(*) = 0 then ''
                        when count(*) < {JOINED_ROWS} and bool_and({short})
                             and sum(octet_length(line)) <= {JOINED_BYTES}
                        then convert_to(string_agg(line, chr(10)) filter (where {short}) || chr(10), 'UTF8')
                   end
            from ({sql} limit {JOINED_ROWS}) lines"""
        return next(iter(list(self._exchange(Run(joining, values)))), None)

    def answer(self, statement: Statement) -> Generator[bytes, None, None]:
        names = [_array(statement.calls | statement.fields), _array(statement.fields - FUNCTIONS), statement.sql]
        cells = "select string_agg(value::text, ',') from json_each(row_to_json(answer.*))"  # Names may repeat.
        line = _on_one_line(f"concat('[', ({cells}), ']')")
        found = self._exchange(
            Run(REFUSE_HIDDEN_CALLS, names),
            Describe(statement.sql),
            Run("select ''"),  # No name is empty, so this ends the names.
            Run(f"select convert_to({line}, 'UTF8') from ({statement.sql}) answer"),
            settings={},
        )
        try:
            yield msgspec.json.encode([name.decode() for name in iter(found.__next__, b"")]) + b"\n"
            yield from map(tidy, chunked(found))
        except psycopg.Error as error:
            state, message = error.sqlstate or "08", self._describe(error)
            if state == "22P02" and (refused := REFUSED_NAME.search(message)):
                raise not_allowed(refused[1]) from None
            if state.startswith(("08", "55P03", "57", "58", "XX")):  # The server's trouble, not the statement's.
                raise
            raise (UnknownColumn if state == "42703" else QueryError)(message) from None

    def withholds(self, hidden: Sequence[Hidden]) -> bool:
        return not self.query(
            MAY_READ, [[each.relation.sql for each in hidden], [each.column or "" for each in hidden]]
        )

    def catalog(self) -> list[Relation]:
        return read_catalog(self)

    def ddl(self, relation: Relation) -> str:
        return read_ddl(self, relation)

    def estimate(self, relation: Relation) -> int:
        if relation.rows is not None:
            return relation.rows
        percent = min(100.0, 100 * SAMPLE_PAGES * 8192 / max(relation.weight or 0, 1))
        sample = f"select count(*) from {relation.sql} tablesample system ({percent}) repeatable (0)"
        return round(float(self.query(sample)[0][0]) * 100 / percent)

    def pages(self, relation: Relation) -> int:
        sql = "select pg_relation_size($1::regclass) / current_setting('block_size')::int"
        return int(self.query(sql, [relation.sql])[0][0])

    def _stop(self) -> None:
        with suppress(psycopg.Error):
            self._connection.cancel_safe(timeout=1)
        # A server that hangs takes no cancel request, so wake the reader from this end too.
        with (
            suppress(psycopg.Error, OSError),
            socket.socket(fileno=os.dup(self._connection.fileno())) as line,
        ):
            line.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        if self._connection.pgconn.transaction_status == TransactionStatus.ACTIVE:  # Stop it on the server too.
            self.interrupt()
        if self._stopper:
            self._stopper.join()
        self._connection.close()

    def _describe(self, error: Exception) -> str:
        return self._secrets.scrub(str(error).partition("\n")[0])


def _is_part(relation: Relation, selection: Selection) -> bool:
    """Whether the selection is likely to be small, and made of short lines."""
    if relation.weight is None:
        return False
    is_narrow = not relation.rows or relation.weight / relation.rows < JOINED_LINE_BYTES / 2
    return is_narrow and (selection.small or relation.weight < JOINED_BYTES)


def _on_one_line(json: str) -> str:
    """JSON has raw line ends only between tokens."""
    return f"replace(replace({json}, chr(10), ''), chr(13), '')"


def _array(names: Iterable[str]) -> str:
    return "{" + ",".join('"' + re.sub(r'["\\]', r"\\\g<0>", name) + '"' for name in names) + "}"
