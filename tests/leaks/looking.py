"""Ways to see all that a store or a process holds."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import duckdb
import zstandard

ZSTD = b"\x28\xb5\x2f\xfd"


def everything_in(folder):
    """Names, attributes and bytes, and the values in databases and Parquet files with their compression undone."""
    pieces = []
    for path in folder.rglob("*"):
        pieces.append(os.fsencode(path.relative_to(folder)))
        if path.is_file():
            data = path.read_bytes()
            pieces += [data, *(os.getxattr(path, name) for name in os.listxattr(path)), *_values(path, data)]
    return b"\n".join(map(_unpacked, pieces)).decode("latin-1")


def _values(path, data):
    if data.startswith(b"SQLite format 3"):
        with closing(sqlite3.connect(path)) as db:
            for (table,) in db.execute("select name from sqlite_schema where type = 'table'").fetchall():
                yield from (value for row in db.execute(f'select * from "{table}"') for value in row)
    elif data.startswith(b"PAR1"):
        yield duckdb.execute("from read_parquet(?)", [str(path)]).fetchall()


def _unpacked(value):
    if not isinstance(value, bytes):
        return str(value).encode()
    return zstandard.ZstdDecompressor().decompressobj().decompress(value) if value.startswith(ZSTD) else value


def processes_naming(folder):
    """The folder in /proc, and the arguments, of each process that has this folder in an argument."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if str(folder) in (arguments := (process / "cmdline").read_text("latin-1")):
                yield process, arguments
