"""PostgreSQL's types as root SQL sees them, and conditions on their values."""

import re
from datetime import datetime

from overlay.contract import Column, Filter

from ..dialect import Bind, not_a_value
from ..spelling import is_json

_SQL_TYPES = {
    "smallint": "SMALLINT",
    "integer": "INTEGER",
    "bigint": "BIGINT",
    "real": "FLOAT",
    "double precision": "DOUBLE",
    "boolean": "BOOLEAN",
    "bytea": "BLOB",
    "uuid": "UUID",
    "date": "DATE",
    "time without time zone": "TIME",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": "TIMESTAMPTZ",
    "json": "JSON",
    "jsonb": "JSON",
}
_TEXT_CATEGORIES = ("S", "E", "I")  # Strings, enums and network addresses. All can be compared.


def sql_type(type: str, category: str) -> str:
    if type.endswith("[]"):
        element = sql_type(type[:-2], "S" if _is_text(type[:-2]) else "")
        return f"{element}[]" if element not in ("", "BLOB", "JSON") else "JSON"
    if (decimal := re.fullmatch(r"numeric\((\d+),(\d+)\)", type)) and int(decimal[2]) <= int(decimal[1]) <= 38:
        return f"DECIMAL({decimal[1]},{decimal[2]})"
    if category == "T":
        return "INTERVAL"
    return "VARCHAR" if category in _TEXT_CATEGORIES else _SQL_TYPES.get(re.sub(r"\(\d\)", "", type), "")


def match_test(name: str, column: Column, value: str, bind: Bind) -> str:
    kind = column.sql_type
    is_compared = column.type.startswith("numeric") or kind not in ("", "JSON")
    if kind == "DATE" and not re.fullmatch(r"\d{4,}-\d\d-\d\d( BC)?|-?infinity|null", value):
        raise not_a_value(column, value)  # The server would drop a time of day.
    if _is_text(column.type) or (kind == "VARCHAR" and value != "null"):  # The first test is for the index.
        test = f"""{name} = {bind(value)} and to_json({name}) #>> '{{}}' = {bind(value)} collate "C\""""
    elif is_compared and "[]" not in kind + column.type and value != "null":
        test = f"{name} = {bind(value)}"
    else:
        as_json = f", {bind(value)}::jsonb" if is_json(value) else ""
        test = f"to_jsonb({name}) in (to_jsonb({bind(value)}::text){as_json})"
    return f"({test} or {name} is null)" if value == "null" else test


def filter_cast(column: Column, filter: Filter) -> str | None:
    """The type as which the filter's values compare here as in DuckDB, if there is one."""
    if all(isinstance(value, int) for value in filter.values):
        return "bigint"
    if column.sql_type in ("DATE", "TIMESTAMP", "TIMESTAMPTZ"):
        try:
            for value in filter.values:
                datetime.fromisoformat(str(value))
        except ValueError:
            return None
        return column.sql_type
    if column.sql_type == "UUID":
        return "uuid"
    return "text" if _is_text(column.type) else None


def _is_text(type: str) -> bool:
    return bool(re.fullmatch(r"text|character varying(\(\d+\))?", type))
