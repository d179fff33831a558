"""DuckDB's values as JSON, spelled as in the other dialects."""

import re

from overlay.contract import Column

from ..dialect import Bind, not_a_value

_NUMBER = r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DECIMAL\([\d,]+\)|BIGNUM"
_COMPARED = r"BOOLEAN|DOUBLE|FLOAT|UUID|TIME|TIMESTAMP(TZ|_NS|_MS|_S)?|INTERVAL"
_NOT_FINITE = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")|(NaN|-?Infinity)')


def sql_type(type: str) -> str:
    if type == "TIMESTAMP WITH TIME ZONE":
        return "TIMESTAMPTZ"
    if re.fullmatch(r"ENUM\(.*\)|BIT", type, re.DOTALL):
        return "VARCHAR"
    return "" if type.startswith(("UNION", "VARIANT", "BIGNUM", "GEOMETRY")) else type


def as_json(name: str, column: Column) -> str:
    """SQL for a value's JSON text. `to_json` alone would round numbers, widen floats and garble bytes."""
    kind = column.sql_type
    if kind == "JSON":
        return f"translate({name}::varchar, chr(10) || chr(13), '')"
    if kind == "BLOB":
        return f"""'"\\\\x' || lower(hex({name})) || '"'"""
    if kind == "FLOAT":
        return f"to_json({name}::varchar::double)::varchar"
    if re.fullmatch(_NUMBER, column.type):
        return f"regexp_replace({name}::varchar, '^(-?)\\.', '\\10.')" if "DEC" in kind else f"{name}::varchar"
    if re.fullmatch(r"TIMESTAMP\w*", kind):
        iso = f"regexp_replace({name}::varchar, '(\\d) (\\d)', '\\1T\\2')"
        return f"""'"' || replace({iso}, '+00', '+00:00') || '"'"""
    return f"to_json({name})::varchar"


def quote_non_finite(chunk: bytes) -> bytes:
    """DuckDB writes NaN and the infinities bare, which is not JSON."""
    if b"NaN" in chunk or b"Infinity" in chunk:
        return _NOT_FINITE.sub(lambda match: match[1] or b'"%b"' % match[2], chunk)
    return chunk


def match_test(name: str, column: Column, value: str, bind: Bind) -> str:
    mark, spelled = bind(value), as_json(name, column)
    exact = f"{spelled} in ({mark}::varchar, to_json({mark}::varchar)::varchar)"
    if value == "null":
        return f"({name} is null or {exact})"
    if re.fullmatch(_NUMBER, column.type):
        number = re.fullmatch(r"-?[0-9]+(?:\.([0-9]*?)0*)?", value)
        scale = re.search(r",(\d+)", column.type)
        if not number or len(number[1] or "") > int(scale[1] if scale else 0):  # A cast would round it.
            raise not_a_value(column, value)
    elif column.type in ("VARCHAR", "DATE"):
        return f"{name} = {mark}::{column.type} and {exact}"
    elif not re.fullmatch(_COMPARED, column.sql_type):
        return exact
    return f"{name} = {mark}::{column.type}"
