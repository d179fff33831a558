"""One PostgreSQL connection. The server renders the JSON, which keeps every type exact."""

import json
import os
import re
import socket
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from overlay.contract import QueryError, Secrets, SourceError

from ..dialect import LOCK_SECONDS, Selection, Session, TooSlow, chunked, quote
from ..relation import Relation
from .catalog import read_catalog
from .ddl import read_ddl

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
    "synchronize_seqscans": "off",  # These two keep a scan without a sort in page order.
    "max_parallel_workers_per_gather": "0",
}
BEGIN = "begin isolation level repeatable read read only;" + "".join(
    f"set local {name} = '{value}';" for name, value in SETTINGS.items()
)

# A part within these limits is joined on the server, which spares us all work per row.
JOINED_ROWS, JOINED_LINE_BYTES, JOINED_BYTES = 50_000, 4096, 8 * 2**20

SAMPLE_PAGES = 200

# Types that cannot hold JSON of a user's own spelling.
_SCALAR = re.compile(
    r"(smallint|integer|bigint|numeric|real|double precision|boolean|text|character( varying)?|bytea|uuid"
    r"|date|interval|time(stamp)?(\(\d\))? with(out)? time zone)(\([\d,]+\))?(\[\])?"
)
_UNSPACED = re.compile(rb'(?:[^" \t]+|"[^"\\]*(?:\\.[^"\\]*)*")+')
_ESCAPE = re.compile(rb"(?i)\\\\|(\\ud[89ab]..\\ud[c-f]..|\\u(?!00[0-7]|d[89a-f])....)")


class PostgresSession(Session):
    def __init__(self, url: str, secrets: Secrets) -> None:
        self._secrets = secrets
        self._stopper: threading.Thread | None = None
        self._stopping = threading.Lock()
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
        try:
            self._connection.execute(f"{BEGIN} set local statement_timeout = {seconds * 1000:.0f}")
            yield
            self._connection.execute("rollback")
        except psycopg.errors.QueryCanceled:
            raise TooSlow(seconds) from None
        except psycopg.errors.LockNotAvailable:
            raise SourceError("another transaction has locked the table", "Try again later.") from None
        except psycopg.Error as error:
            remedy = "Check the server and the role's grants, then read .refresh."
            raise SourceError(self._describe(error), remedy) from None

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        return self._connection.execute(sql, values).fetchall()

    def lines(self, relation: Relation, selection: Selection) -> Generator[bytes, None, None]:
        columns = ", ".join(f"t.{quote(column.name)}" for column in relation.columns)
        line = "row_to_json(r.*)::text"
        holds_json = not all(_SCALAR.fullmatch(column.type) for column in relation.columns)
        if holds_json:  # JSON has raw line ends only between tokens.
            line = f"replace(replace({line}, chr(10), ''), chr(13), '')"
        sql = f"select {line} as line from (select {columns} {selection.clauses}) r"
        try:
            joined = self._joined(sql, selection.values) if _is_part(relation, selection) else None
            with closing(self._streamed(sql, selection.values)) as streamed:
                for chunk in chunked(streamed) if joined is None else filter(None, [joined]):
                    yield _tidy(chunk) if holds_json else chunk
        except (psycopg.DataError, UnicodeEncodeError) as error:
            if not selection.values or getattr(error, "sqlstate", "") == "22021":  # Bad bytes in a row.
                raise
            raise QueryError(f"that is not a key of this table: {self._describe(error)}") from None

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
        joined: bytes | None = self._connection.execute(joining, values, binary=True).fetchall()[0][0]
        return joined

    def _streamed(self, sql: str, values: Sequence[object]) -> Generator[bytes, None, None]:
        encoded = f"select convert_to(line, 'UTF8') from ({sql}) lines"
        for (line,) in self._connection.cursor(binary=True).stream(encoded, values):
            yield line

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

    def interrupt(self) -> None:
        with self._stopping:
            if not self._stopper:
                self.reusable = False
                self._stopper = threading.Thread(target=self._stop, daemon=True)
                self._stopper.start()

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
    return is_narrow and (bool(selection.values) or relation.weight < JOINED_BYTES)


def _tidy(chunk: bytes) -> bytes:
    """Drop the spaces between tokens and unescape non-ASCII, without parsing numbers."""
    chunk = b"".join(_UNSPACED.findall(chunk))
    if b"\\u" in chunk:
        return _ESCAPE.sub(lambda m: json.loads(b'"%b"' % m[1]).encode() if m[1] else m[0], chunk)
    return chunk
