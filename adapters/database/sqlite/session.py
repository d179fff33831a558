"""One SQLite connection. It lasts for one read, so it keeps no lock and notices a replaced file."""

import os
import sqlite3
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from overlay.contract import QueryError, SourceError

from ..dialect import LOCK_SECONDS, Selection, Session, TooSlow, UnknownColumn, chunked, quote
from ..files import FileState, file_state, log_beside
from ..grammar import Statement
from ..relation import Hidden, Relation
from .catalog import read_catalog
from .confinement import MAX_HEAP_BYTES, confine, excluded, strictly_quoted
from .values import json_value

# `json_value` in SQL, which is quicker.
AS_JSON_VALUE = r"""case typeof({0}) when 'blob' then '\x' || lower(hex({0}))
    when 'real' then case {0} when 9e999 then 'Infinity' when -9e999 then '-Infinity' else {0} end
    else {0} end"""

_closing = threading.Lock()  # Of two that close at once, neither would remove the WAL files.


class SqliteSession(Session):
    reusable = False

    def __init__(self, path: Path) -> None:
        self._path = Path(os.path.realpath(path))
        self._interrupted = self._unlocked = False
        self._deadline = self._seconds = float("inf")
        self._hidden: Sequence[Hidden] = ()
        self._state = self._file_state()
        self.stamp = self._state.stamp
        with self._explained():
            self._connection = self._open()

    def _open(self) -> sqlite3.Connection:
        # Only a connection that could write removes the -wal and -shm files that opening creates. But that
        # kind would also recover a log left by a crashed writer, which is not ours to do.
        if log_beside(self._path, "-wal") or log_beside(self._path, "-journal"):
            return self._connect("mode=ro")
        try:
            return self._connect("mode=rw")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname not in ("SQLITE_READONLY_DIRECTORY", "SQLITE_CANTOPEN"):
                raise
        self._unlocked = True  # WAL mode in a read-only folder, where no lock can be made.
        return self._connect("mode=ro&immutable=1")

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{self._path.as_uri()}?{mode}"
        connection = sqlite3.connect(uri, LOCK_SECONDS, uri=True, isolation_level=None, check_same_thread=False)
        try:
            connection.executescript("pragma query_only = on; pragma schema_version")
        except sqlite3.Error:
            connection.close()
            raise
        connection.text_factory = lambda data: data.decode(errors="backslashreplace")
        connection.set_progress_handler(lambda: self._interrupted or time.monotonic() > self._deadline, 100_000)
        return connection

    def _file_state(self) -> FileState:
        return file_state(self._path, log_beside(self._path, "-wal"))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_INTERRUPT:
                raise TooSlow(self._seconds) from None
            busy = code == sqlite3.SQLITE_BUSY
            remedy = "Try again when its writer is done." if busy else "Check the file with the sqlite3 shell."
            raise SourceError(f"{self._path.name}: {error}", remedy) from None

    @contextmanager
    def reading(self, seconds: float) -> Iterator[None]:
        self._seconds = seconds
        with self._explained():
            yield
        if self._unlocked and self._file_state().text != self._state.text:
            raise SourceError("the file changed while it was read", "Try again, or make its folder writable.")

    def _execute(self, sql: str, values: Sequence[object]) -> sqlite3.Cursor:
        self._deadline = time.monotonic() + self._seconds
        return self._connection.execute(sql, values)

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        return self._execute(sql, values).fetchall()

    def lines(self, relation: Relation, selection: Selection) -> Generator[bytes, None, None]:
        names = [column.name for column in relation.columns]
        values = ", ".join(AS_JSON_VALUE.format(f"t.{quote(name)}") for name in names) or "null"
        encode = msgspec.json.Encoder().encode
        with closing(self._execute(f"select {values} {selection.clauses}", selection.values)) as rows:
            yield from chunked(encode(dict(zip(names, row, strict=False))) for row in rows)

    def answer(self, statement: Statement) -> Generator[bytes, None, None]:
        confine(self._connection, statement, self._hidden)
        encode = msgspec.json.Encoder().encode
        try:
            with closing(self._execute(strictly_quoted(statement.sql), ())) as rows:
                yield encode([name for name, *_ in rows.description]) + b"\n"
                yield from chunked(encode(list(map(json_value, row))) for row in rows)
        except MemoryError:
            raise QueryError(f"the query was stopped at the memory limit of {MAX_HEAP_BYTES >> 20} MiB") from None
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            if code == sqlite3.SQLITE_AUTH or str(error).endswith("is prohibited"):
                raise excluded() from None
            if code not in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_MISMATCH):
                raise
            raise (UnknownColumn if str(error).startswith("no such column") else QueryError)(str(error)) from None

    def withholds(self, hidden: Sequence[Hidden]) -> bool:
        self._hidden = hidden
        return True

    def catalog(self) -> list[Relation]:
        self.query("begin")  # Ended by `close`.
        return read_catalog(self._connection, self._bytes())

    def ddl(self, relation: Relation) -> str:
        found = self.query(
            "select sql from sqlite_schema where tbl_name = ?1 collate nocase and type <> 'trigger'"
            " and sql is not null order by type = 'index', name",
            [relation.name],
        )
        if not found:
            raise relation.gone()
        return "".join(f"{sql};\n" for (sql,) in found)

    def estimate(self, relation: Relation) -> int:
        return relation.rows or 0

    def _bytes(self) -> int:
        return int(self.query("select page_count * page_size from pragma_page_count, pragma_page_size")[0][0])

    def interrupt(self) -> None:
        self._interrupted = True
        self._connection.interrupt()

    def close(self) -> None:
        with _closing:
            self._connection.close()
