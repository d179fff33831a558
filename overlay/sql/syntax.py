"""DuckDB's parse tree of a query, and the check that it only reads.

DuckDB's own statement type is no such check: it calls a WITH that deletes or copies a SELECT.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from overlay.contract import QueryError

Syntax = dict[str, Any]

_READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
_TABLE_FUNCTIONS = {"generate_series", "json_each", "json_tree", "range", "repeat", "unnest"}
# Scalar functions cannot reach files or the network. These wait, keep state, show settings or parse other SQL.
_REFUSED_FUNCTIONS = re.compile(
    r"sleep_ms|pg_sleep|write_log|setseed|(next|set|curr)val|current_setting|getenv|json_(de)?serialize_\w+"
)
_ONLY_SELECT = "Send one SELECT, DESCRIBE or SUMMARIZE. PIVOT needs its IN (...) list."


def parts_of(value: Any) -> Iterator[Syntax]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value


def checked(serialized: bytes) -> Syntax:
    try:
        parsed = json.loads(serialized)
    except RecursionError:
        raise QueryError("the query is nested too deeply") from None
    if parsed["error"] and parsed["error_type"] == "parser":
        raise QueryError(f"Parser Error: {parsed['error_message']}")
    if parsed["error"] or len(parsed.get("statements", ())) != 1:
        raise QueryError("only a single statement that reads is allowed", _ONLY_SELECT)
    query: Syntax = parsed["statements"][0]["node"]
    for part in parts_of(query):
        kind = part.get("type")
        if isinstance(kind, str) and kind.endswith("_NODE") and kind not in _READING_NODES:
            raise QueryError("a query may not write", _ONLY_SELECT)
        if kind == "TABLE_FUNCTION" and (name := _function_name(part["function"])) not in _TABLE_FUNCTIONS:
            raise QueryError(f"the table function {name} is not allowed", "Name a mounted table as source.table.")
        if _REFUSED_FUNCTIONS.fullmatch(name := _function_name(part)):
            raise QueryError(f"the function {name} is not allowed")
    return query


def _function_name(part: Syntax) -> str:
    return str(part.get("function_name", "")).lower()
