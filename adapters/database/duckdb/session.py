"""One read of a DuckDB file.

A DuckDB writer that finds the file locked fails at once. So the lock is given up as soon as the file is open,
and it is the read that fails if a writer then changes the file.
"""

import json
import os
import time
import uuid
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from overlay.contract import QueryError, SourceError, check_cancelled
from overlay.contract.duckdb_json import as_json, quote_non_finite

from ..dialect import CHUNK_BYTES, LOCK_SECONDS, Selection, Session, TooSlow, quote
from ..files import file_state, log_beside
from ..relation import Relation
from ..spelling import tidy
from .catalog import OURS, read_catalog

SETTINGS = {
    "memory_limit": "1GiB",  # DuckDB works on 2,048 rows at once, however wide. A larger sort spills.
    "threads": "2",
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "python_enable_replacements": "false",
}
DDL = f"""
select sql from (
    select 0 as place, database_name, schema_name, table_name, sql from duckdb_tables()
    union all select 0, database_name, schema_name, view_name, sql from duckdb_views()
    union all select 1, database_name, schema_name, table_name, sql from duckdb_indexes()
) {OURS} and format('"{{}}"."{{}}"', replace(schema_name, '"', '""'), replace(table_name, '"', '""')) = $1
order by place, sql
"""


class DuckDbSession(Session):
    reusable = False

    def __init__(self, path: Path, cache_dir: Path) -> None:
        self._path = Path(os.path.realpath(path))
        self._seconds = 0.0
        self._interrupted = False
        spill = str(cache_dir / f"spill-{uuid.uuid4().hex}")
        self._connection = duckdb.connect(config={**SETTINGS, "temp_directory": spill})
        try:
            with self._explained():
                self._attach()
        except BaseException:
            self.close()
            raise

    def _attach(self) -> None:
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            self._state = file_state(self._path).text
            self.stamp = file_state(self._path, log_beside(self._path, ".wal")).stamp
            try:
                self._connection.execute(f'attach {_literal(str(self._path))} as "the file" (type duckdb, read_only)')
                break
            except duckdb.IOException as error:
                if "Could not set lock" not in str(error):
                    raise
            if time.monotonic() > deadline:
                raise SourceError("another process has the file open for writing", "Try again when it has closed it.")
            check_cancelled()
            time.sleep(0.05)
        self._path.open("rb").close()  # Closing any descriptor of a file drops the process's POSIX locks on it.
        self._connection.execute("set enable_progress_bar = false")  # It would go to our standard output.
        self._connection.execute("""use "the file"; set timezone = 'UTC'; set enable_external_access = false""")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except duckdb.InterruptException:
            raise TooSlow(self._seconds) from None
        except duckdb.Error as error:
            self._check_unchanged()
            raise SourceError(f"{self._path.name}: {_cause(error)}", "Check the file with the duckdb shell.") from None

    def _check_unchanged(self) -> None:
        if file_state(self._path).text != self._state:
            raise SourceError("the file changed while it was read", "Try again when its writer is done.")

    @contextmanager
    def reading(self, seconds: float) -> Iterator[None]:
        self._seconds = seconds
        with self._explained():
            self._connection.execute(f"set max_execution_time = {seconds * 1000:.0f}")
            yield
        self._check_unchanged()

    def _execute(self, sql: str, values: Sequence[object]) -> duckdb.DuckDBPyConnection:
        if self._interrupted:
            raise TooSlow(self._seconds)
        if any(isinstance(value, str) and value != value.encode(errors="replace").decode() for value in values):
            raise QueryError("that is not a key of this table: it is not UTF-8")
        return self._connection.execute(sql, list(values))

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        return self._execute(sql, values).fetchall()

    def lines(self, relation: Relation, selection: Selection) -> Generator[bytes, None, None]:
        members = [
            f"{_literal(json.dumps(c.name, ensure_ascii=False))} || ':' "
            f"|| coalesce({as_json(f't.{quote(c.name)}', c.type)}, 'null')"
            for c in relation.columns
        ]
        holds_json = any("JSON" in column.type for column in relation.columns)
        try:
            rows = self._execute(f"select concat_ws(',', {', '.join(members)}) {selection.clauses}", selection.values)
            size = 1
            while batch := rows.fetchmany(size):
                chunk = quote_non_finite("".join([f"{{{line}}}\n" for (line,) in batch]).encode())
                self._check_unchanged()
                yield tidy(chunk) if holds_json else chunk
                size = max(1, min(size * 8, size * CHUNK_BYTES // len(chunk)))
        except duckdb.ConversionException as error:
            if not selection.values:
                raise
            raise QueryError(f"that is not a value of its column: {_cause(error)}") from None

    def catalog(self) -> list[Relation]:
        return read_catalog(self)

    def ddl(self, relation: Relation) -> str:
        if not (found := self.query(DDL, [relation.sql])):
            raise relation.gone()
        return "".join(f"{sql.rstrip().removesuffix(';')};\n" for (sql,) in found)

    def estimate(self, relation: Relation) -> int:
        return relation.rows or 0

    def interrupt(self) -> None:
        self._interrupted = True
        self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _cause(error: duckdb.Error) -> str:
    return str(error).partition("\n")[0]
