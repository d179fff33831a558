"""Answers requests on standard input, one at a time, each with a database of its own."""

import os
import resource
import select
import shutil
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection

import duckdb
import msgspec

from ..protocol import DATA, DONE, FAILED, IDLE_SECONDS, Copy, Parse, Request
from .copying import make_copy
from .running import run


def serve(parent: Connection, scratch: str, memory: int, spill: int) -> None:
    settings: dict[str, str | bool | int | float | list[str]] = {
        "memory_limit": f"{memory // 2}B",  # Only a hint: past it DuckDB spills what it can.
        "threads": max(1, min(os.cpu_count() or 1, 8, memory // 2**28)),
        "temp_directory": f"{scratch}/spill",
        "max_temp_directory_size": f"{spill}B",
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
    }
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    database = None
    while True:
        if database is None:
            database = duckdb.connect(config=settings)
            database.execute("set timezone = 'UTC'; set enable_progress_bar = false")
        if not parent.poll(IDLE_SECONDS):
            return
        request: Request = msgspec.json.decode(parent.recv_bytes(), type=Request)
        try:
            for chunk in answer(database, request, parent, scratch):
                parent.send_bytes(DATA + chunk)
            parent.send_bytes(DONE)
        except (duckdb.Error, msgspec.DecodeError, MemoryError, OSError) as error:
            parent.send_bytes(FAILED + (str(error) or "Out of Memory").encode(errors="replace"))
        if not isinstance(request, Parse):
            database.close()
            database = None


def answer(database: duckdb.DuckDBPyConnection, request: Request, parent: Connection, scratch: str) -> Iterable[bytes]:
    if isinstance(request, Parse):
        serialize = "select json_serialize_sql(?, skip_null := true, skip_empty := true)"
        return [database.execute(serialize, [request.sql]).fetchall()[0][0].encode()]
    if isinstance(request, Copy):
        chunks = iter(parent.recv_bytes, b"")
        try:
            make_copy(database, request, chunks, f"{scratch}/cells")
        finally:
            for _ in chunks:  # The parent hears of a failure only once it has sent them all.
                pass
        return []
    return run(database, request)


def end_with_parent(scratch: str) -> None:
    """Also in the midst of a query."""
    hang_up = select.poll()
    hang_up.register(0, select.POLLHUP)
    hang_up.poll()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=end_with_parent, args=[sys.argv[1]], daemon=True).start()
    try:
        with suppress(EOFError, ConnectionError):
            serve(Connection(0), sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    finally:
        shutil.rmtree(sys.argv[1], ignore_errors=True)
