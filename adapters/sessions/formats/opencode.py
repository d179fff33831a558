"""OpenCode: a SQLite database, an export, or the folders of JSON files that came before the database."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from .documents import document, keys
from .fields import Object, digest, fields, listed, string
from .kinds import Bundle, Bundled, Unreadable
from .opencode_messages import records
from .tools import embedded

# The database also holds logins, in tables that no statement here can read.
_READABLE = {"sqlite_master", "session", "message", "part", "session_v2", "session_message"}


class OpenCodeDatabase(Bundle):
    name = "OpenCode"

    @staticmethod
    def recognises(path: Path, head: bytes) -> bool:
        if not head.startswith(b"SQLite format 3\0"):
            return False
        try:
            with _opened(path) as database:
                tables = _tables(database)
        except Unreadable:
            return b"session_id" in head  # So that reading it reports the cause.
        return tables >= {"session", "message", "part"} or "session_message" in tables

    @staticmethod
    def sessions(path: Path) -> Iterator[Bundled]:
        with _opened(path) as database:
            tables = _tables(database)
            sessions = {
                row["id"]: dict(row)
                for table in ("session", "session_v2")
                if table in tables
                for row in database.execute(f"SELECT * FROM {table} ORDER BY time_created, id")
            }
            for key, session in sessions.items():
                changes = {
                    table: tuple(
                        database.execute(
                            f"SELECT count(*), total(time_updated) FROM {table} WHERE session_id = ?", [key]
                        ).fetchone()
                    )
                    for table in ("message", "part", "session_message")
                    if table in tables
                }
                entries = _entries(database, key, tables)
                yield Bundled(key, digest(session, changes), partial(records, session, entries))


class OpenCodeExport(Bundle):
    name = "OpenCode export"

    @staticmethod
    def recognises(path: Path, head: bytes) -> bool:
        found = keys(path)
        return "messages.item.parts" in found and ("info" in found or "messages.item.info" in found)

    @staticmethod
    def sessions(path: Path) -> Iterator[Bundled]:
        export = document(path)
        entries = [(fields(one, "info"), listed(fields(one).get("parts"))) for one in listed(export.get("messages"))]
        yield Bundled(string(fields(export, "info").get("id")), "", partial(records, fields(export, "info"), entries))


class OpenCodeStorage(Bundle):
    name = "OpenCode storage"

    @staticmethod
    def recognises(path: Path, head: bytes) -> bool:
        return path.parent.parent.name == "session" and keys(path) >= {"id", "projectID", "time.created"}

    @staticmethod
    def sessions(path: Path) -> Iterator[Bundled]:
        def below(kind: str, owner: Object) -> list[Object]:
            if not re.fullmatch(r"[\w-]+", name := string(owner.get("id"))):
                raise Unreadable(f"has a {kind} folder with an invalid id")
            return [document(file) for file in sorted((path.parents[2] / kind / name).glob("*.json"))]

        session = document(path)
        entries = ((message, below("part", message)) for message in below("message", session))
        yield Bundled(string(session.get("id")), "", partial(records, session, entries))


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    # Without a log of recent writes, even a read-only connection would create one beside the original.
    mode = "mode=ro" if Path(f"{path.resolve()}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = partial(bytes.decode, errors="replace")
            database.set_authorizer(_authorize)
            database.execute("BEGIN")
            yield database
    except sqlite3.Error as error:
        raise Unreadable(f"cannot be read as a database: {error}") from None


def _authorize(action: int, table: str | None, *_: str | None) -> int:
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_READ and table not in _READABLE else sqlite3.SQLITE_OK


def _tables(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def _entries(database: sqlite3.Connection, key: str, tables: set[str]) -> Iterator[tuple[Object, Iterable[object]]]:
    def rows(table: str, owner: str, value: str, order: str) -> Iterator[Object]:
        query = f"SELECT * FROM {table} WHERE {owner} = ? ORDER BY {order}"
        try:
            for row in map(dict, database.execute(query, [value]) if table in tables else ()):
                data = fields(embedded(row["data"])) or {"type": "damaged", "text": row["data"]}
                yield {"id": row["id"], "type": row.get("type"), "time": {"created": row["time_created"]}} | data
        except sqlite3.Error as error:
            raise Unreadable(f"cannot be read as a database: {error}") from None

    # An upgraded database keeps stale 1.x rows, and 1.x writes markers among the 2.x rows.
    is_new = any(row["type"] in ("user", "assistant") for row in rows("session_message", "session_id", key, "seq"))
    if is_new:
        yield from ((row, ()) for row in rows("session_message", "session_id", key, "seq"))
    else:
        for message in rows("message", "session_id", key, "time_created, id"):
            yield message, rows("part", "message_id", message["id"], "id")
