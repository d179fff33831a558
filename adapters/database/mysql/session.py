"""One connection to MySQL or MariaDB. Each statement is a read-only transaction of its own."""

import socket
import ssl
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import msgspec
import pymysql
from pymysql.constants import FIELD_TYPE
from pymysql.cursors import SSCursor

from overlay.contract import QueryError, Secrets, SourceError

from ..address import Address
from ..dialect import LOCK_SECONDS, STATEMENT_SECONDS, Selection, ServerSession, TooSlow, UnknownColumn, chunked
from ..grammar import Statement, not_allowed
from ..relation import Hidden, Relation
from ..wire import binary, clock, document, filled, number
from .catalog import Catalog, quote
from .grammar import refuse_double_minus
from .types import family, shortest_single

CONNECT_SECONDS = 5
MAX_WARNINGS = 65_535  # The most that a server keeps, or counts in its reply.

# IGNORE_SPACE keeps `sum (x)` from calling a stored function. The modes left out would change how text is read.
SETTINGS = f"""
set sql_mode = 'IGNORE_SPACE', time_zone = '+00:00', lock_wait_timeout = {LOCK_SECONDS}, sql_quote_show_create = 1,
    net_write_timeout = {STATEMENT_SECONDS:.0f}, sql_select_limit = {2**64 - 1}, group_concat_max_len = {2**24},
    sql_auto_is_null = 0, sql_notes = 0
"""
STORED_FUNCTIONS = """
select lower(routine_name) from information_schema.routines
where routine_schema = database() and routine_type = 'FUNCTION'
"""

# The server's error codes.
UNKNOWN_COLUMN, LOCKED = 1054, 1205
DENIED = {1142, 1143}
TIMED_OUT = {1969, 3024}
CONNECTION_LOST = {0, 1053, 1317, 1927, *range(2000, 3000)}
CUT_SHORT = {1260, 1301, 1931}  # These are mere warnings.


def _instant(text: str) -> str:
    return clock(text) + ("" if text.startswith("0000") else "+00:00")


def _text_or_binary(value: str | bytes) -> str:
    return value if isinstance(value, str) else binary(value)


# The driver's own would round decimals in JSON and lose zero dates.
SPELLERS: dict[Any, Any] = {
    getattr(FIELD_TYPE, name): spell
    for names, spell in [
        ("TINY SHORT INT24 LONG LONGLONG YEAR", int),
        ("DECIMAL NEWDECIMAL FLOAT DOUBLE", number),
        ("DATETIME TIME", clock),
        ("TIMESTAMP", _instant),
        ("JSON", document),
        ("BIT GEOMETRY STRING VAR_STRING VARCHAR TINY_BLOB BLOB MEDIUM_BLOB LONG_BLOB", _text_or_binary),
    ]
    for name in names.split()
}

# What to add to a column for all its digits, and how to spell the result.
ADDENDS = {"float": " + 0e0", "bit": " + 0"}
RESPELLERS: dict[str, Callable[[Any], object]] = {
    "float": lambda raw: shortest_single(float(bytes(raw))),
    "json": lambda value: document(value) if isinstance(value, str) else value,
}


class MySqlSession(ServerSession):
    def __init__(self, address: Address, ssl_mode: str, secrets: Secrets) -> None:
        super().__init__()
        self._address, self._ssl_mode, self._secrets = address, ssl_mode, secrets
        self._database = address.path[0] if address.path else None
        try:
            self._connection, self._line = self._connect()
        except (pymysql.MySQLError, OSError, RuntimeError) as error:
            raise SourceError(self._describe(error), "Check the url, and that the server is running.") from None
        self._is_mariadb = "MariaDB" in self._connection.get_server_info()

    def _connect(self) -> tuple[Any, socket.socket]:
        """A connection, and a second handle on its socket, by which another thread can hang up."""
        address, tls = self._address, None
        if self._ssl_mode == "verify_identity":
            tls = ssl.create_default_context(cafile=address.options.get("ssl_ca"))
        connection: Any = pymysql.connect(
            host=address.host,
            user=address.user,
            password=address.password.encode(),
            database=self._database,
            charset="utf8mb4",
            conv=SPELLERS,
            autocommit=True,
            init_command="set session transaction isolation level repeatable read, read only",
            read_timeout=STATEMENT_SECONDS + 10,
            ssl={"verify_mode": False} if self._ssl_mode == "required" else tls,
            ssl_disabled=self._ssl_mode == "disabled",
            defer_connect=True,
        )
        line = socket.create_connection((address.host, address.port or 3306), CONNECT_SECONDS)
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        patience = threading.Timer(CONNECT_SECONDS, _hang_up, [line])
        patience.start()
        try:
            connection.connect(line.dup())
        except BaseException:
            line.close()
            raise
        finally:
            patience.cancel()
        return connection, line

    @contextmanager
    def reading(self, seconds: float) -> Iterator[None]:
        limit = f"max_statement_time = {seconds}" if self._is_mariadb else f"max_execution_time = {seconds * 1000:.0f}"
        if self._is_mariadb:  # It keeps 64. MySQL keeps 1,024, and lets only an administrator ask for more.
            limit += f", max_error_count = {MAX_WARNINGS}"
        try:
            self.query(f"{SETTINGS}, {limit}")
            yield
        except UnicodeDecodeError:
            raise SourceError("a text value is not valid UTF-8", "Read it through hex() in .sql/.") from None
        except pymysql.MySQLError as error:
            if _code(error) in TIMED_OUT:
                raise TooSlow(seconds) from None
            if _code(error) == LOCKED:
                raise SourceError("another transaction has locked the table", "Try again later.") from None
            remedy = "Check the server and the role's grants, then read .refresh."
            raise SourceError(self._describe(error), remedy) from None

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        with self._connection.cursor() as cursor:
            cursor.execute(filled(sql, values))
            return list(cursor.fetchall())

    def lines(self, relation: Relation, selection: Selection) -> Generator[bytes, None, None]:
        kinds = {column.name: family(column.type) for column in relation.columns}
        columns = ", ".join(f"t.{quote(name)}{ADDENDS.get(kind, '')}" for name, kind in kinds.items())
        respellers = [(name, RESPELLERS[kind]) for name, kind in kinds.items() if kind in RESPELLERS]

        def line(row: Sequence[object]) -> bytes:
            record = dict(zip(kinds, row, strict=True))
            for name, spell in respellers:
                if record[name] is not None:
                    record[name] = spell(record[name])
            return msgspec.json.encode(record)

        with self._streaming(filled(f"select {columns} {selection.clauses}", selection.values)) as cursor:
            yield from chunked(map(line, cursor.fetchall_unbuffered()))

    def answer(self, statement: Statement) -> Generator[bytes, None, None]:
        refuse_double_minus(statement.sql)
        if calls := {name.lower() for name in statement.calls}:
            for (name,) in self.query(STORED_FUNCTIONS):
                if name in calls:  # It bears the name of a function that is allowed.
                    raise not_allowed(name)
        try:
            with self._streaming(statement.sql) as cursor:
                yield msgspec.json.encode([field[0] for field in cursor.description]) + b"\n"
                yield from chunked(map(msgspec.json.encode, cursor.fetchall_unbuffered()))
        except pymysql.MySQLError as error:
            if _code(error) in {LOCKED, *TIMED_OUT, *CONNECTION_LOST}:
                raise
            raise (UnknownColumn if _code(error) == UNKNOWN_COLUMN else QueryError)(self._describe(error)) from None

    @contextmanager
    def _streaming(self, sql: str) -> Iterator[Any]:
        cursor = self._connection.cursor(SSCursor)
        try:
            cursor.execute(sql)
            yield cursor
        finally:
            if (result := self._connection._result) and result.unbuffered_active:
                result.unbuffered_active = False  # Or the driver would read on to the last row.
                self.interrupt()
        warnings = self.query("show warnings") if cursor.warning_count else []
        for _, code, message in warnings:
            if code in CUT_SHORT:
                raise QueryError(f"the server cut the result short: {message}")
        if len(warnings) < cursor.warning_count or len(warnings) == MAX_WARNINGS:
            raise QueryError(
                "the server gave too many warnings to tell whether it cut the result short",
                "Avoid their cause, which is often a comparison of text with a number.",
            )

    def withholds(self, hidden: Sequence[Hidden]) -> bool:
        for relation, column in hidden:
            try:
                self.query(f"select {quote(column) if column else 1} from {relation.sql} limit 0")
                return False
            except pymysql.MySQLError as error:
                if _code(error) not in DENIED:
                    raise
        return True

    def catalog(self) -> list[Relation]:
        return Catalog(self, self._database, self._is_mariadb).read()

    def ddl(self, relation: Relation) -> str:
        return f"{self.query(f'show create table {relation.sql}')[0][1]};\n"

    def estimate(self, relation: Relation) -> int:
        return relation.rows or 0

    def _stop(self) -> None:
        _hang_up(self._line)  # The server notices that only when it next sends a row.
        with suppress(pymysql.MySQLError, OSError, RuntimeError):
            other, line = self._connect()
            with closing(other), line:
                other.query(f"kill {self._connection.thread_id():d}")

    def close(self) -> None:
        if self._stopper:
            self._stopper.join(CONNECT_SECONDS)
        self._connection.close()
        self._line.close()

    def _describe(self, error: Exception) -> str:
        return self._secrets.scrub(str(error.args[-1] if _code(error) else error))


def _code(error: Exception) -> int:
    return error.args[0] if error.args and isinstance(error.args[0], int) else 0


def _hang_up(line: socket.socket) -> None:
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)
