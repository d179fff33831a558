"""What the dialects of local files share."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from overlay.contract import SourceError

SETTLE_SECONDS = 2  # File times are coarse: a file written this recently may change again and keep its time.


class FileState(NamedTuple):
    text: str  # Any write changes it.
    is_settled: bool

    @property
    def stamp(self) -> str | None:
        return self.text if self.is_settled else None


def file_state(path: Path, log: os.stat_result | None = None) -> FileState:
    try:
        file = path.stat()
    except OSError as error:
        raise SourceError(f"cannot open {path}: {error.strerror}", "Check the url.") from None
    state = [(each.st_ino, each.st_size, each.st_mtime_ns) for each in (file, log) if each]
    changed_at = max(file.st_ctime, log.st_mtime if log else 0)
    return FileState(f"{state} {file.st_ctime_ns}", abs(time.time() - changed_at) > SETTLE_SECONDS)


def log_beside(path: Path, suffix: str) -> os.stat_result | None:
    """The log with this suffix, unless it is missing or empty."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        if (log := os.stat(f"{path}{suffix}")).st_size:
            return log
    return None


def with_its_logs(path: Path) -> list[Path]:
    return [Path(os.path.realpath(path) + suffix) for suffix in ("", "-wal", "-shm", "-journal", ".wal")]


def is_duckdb(path: Path) -> bool:
    """By its header, since both kinds are often called `.db`. By its name while it has none."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size:
            if _is_sqlite(path):
                return False
            with path.open("rb") as file:
                return file.read(12)[8:] == b"DUCK"
    return path.suffix in (".duckdb", ".ddb")


def _is_sqlite(path: Path) -> bool:
    """Only SQLite may open its files: closing one by other means drops the lock of each read in this process."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as connection:
            connection.execute("pragma schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CANTOPEN")
    return True
