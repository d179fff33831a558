"""DuckDB's types, and the test of a column for a value."""

import re

from overlay.contract import Column
from overlay.contract.duckdb_json import NUMBER, as_json

from ..dialect import Bind, not_a_value

_COMPARED = r"BOOLEAN|DOUBLE|FLOAT|UUID|TIME|TIMESTAMP(TZ|_NS|_MS|_S)?|INTERVAL"


def sql_type(type: str) -> str:
    if type == "TIMESTAMP WITH TIME ZONE":
        return "TIMESTAMPTZ"
    if re.fullmatch(r"ENUM\(.*\)|BIT", type, re.DOTALL):
        return "VARCHAR"
    return "" if type.startswith(("UNION", "VARIANT", "BIGNUM", "GEOMETRY")) else type


def match_test(name: str, column: Column, value: str, bind: Bind) -> str:
    mark, spelled = bind(value), as_json(name, column.type)
    exact = f"{spelled} in ({mark}::varchar, to_json({mark}::varchar)::varchar)"
    if value == "null":
        return f"({name} is null or {exact})"
    if re.fullmatch(NUMBER, column.type):
        number = re.fullmatch(r"-?[0-9]+(?:\.([0-9]*?)0*)?", value)
        scale = re.search(r",(\d+)", column.type)
        if not number or len(number[1] or "") > int(scale[1] if scale else 0):  # A cast would round it.
            raise not_a_value(column, value)
    elif column.type in ("VARCHAR", "DATE"):
        return f"{name} = {mark}::{column.type} and {exact}"
    elif not re.fullmatch(_COMPARED, column.sql_type):
        return exact
    return f"{name} = {mark}::{column.type}"
