"""What a reader's SQL may call and read in SQLite."""

import re
import sqlite3
from collections.abc import Sequence

from overlay.contract import QueryError

from ..grammar import COMMON_FUNCTIONS, Grammar, Statement, words
from ..relation import Hidden
from ..spelling import mentions

MAX_VALUE_BYTES = 32 * 2**20
MAX_HEAP_BYTES = 512 * 2**20

GRAMMAR = Grammar(
    "sqlite",
    COMMON_FUNCTIONS
    | words("""
        bm25 char datetime group_concat hex highlight ifnull iif instr json json_array_length json_each json_extract
        json_group_array json_group_object json_insert json_patch json_quote json_remove json_replace json_set
        json_tree json_type json_valid julianday match nvarchar printf quote snippet strftime time timediff total
        typeof unhex unicode unixepoch zeroblob
    """),
    quoted_name=r'"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]',
    line_comment=r"--[^\n]*",
    symbols="(),.;*/+-<>=!|%&~",
)
_QUOTED = re.compile(f"{GRAMMAR.string}|{GRAMMAR.quoted_name}")


def strictly_quoted(sql: str) -> str:
    """SQLite takes a misspelt "name" for a string, but never a misspelt `name`."""

    def requote(match: re.Match[str]) -> str:
        name = match[0][1:-1].replace('""', '"').replace("`", "``")
        return f"`{name}`" if match[0].startswith('"') else match[0]

    return _QUOTED.sub(requote, sql)


def joins_unseen(sql: str, column: str) -> bool:
    """Whether a join may compare the column without the authorizer being asked, as NATURAL and USING do."""
    return mentions(sql, "natural") or (mentions(sql, "using") and mentions(sql, column))


def excluded() -> QueryError:
    return QueryError("the query may read a column that the config excludes", "Name each column, and join with ON.")


def confine(connection: sqlite3.Connection, statement: Statement, hidden: Sequence[Hidden]) -> None:
    """For the rest of the connection's life. It is `query_only` already."""
    named = {relation.name for relation in statement.relations}
    if any(column and r.name in named and joins_unseen(statement.sql, column) for r, column in hidden):
        raise excluded()
    denied = {(relation.name, column) for relation, column in hidden}

    def authorize(action: int, table: str | None, column: str | None, *_: str | None) -> int:
        is_hidden = action == sqlite3.SQLITE_READ and ((table, column) in denied or (table, None) in denied)
        return sqlite3.SQLITE_DENY if is_hidden else sqlite3.SQLITE_OK

    connection.execute(f"pragma hard_heap_limit = {MAX_HEAP_BYTES}")
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.set_authorizer(authorize)
