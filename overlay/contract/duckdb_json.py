"""DuckDB's values as JSON, spelled as every table spells them."""

import re

NUMBER = r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DECIMAL\([\d,]+\)|BIGNUM"
_NOT_FINITE = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")|(NaN|-?Infinity)')


def as_json(value: str, kind: str) -> str:
    """SQL for a value's JSON text. `to_json` alone would round numbers, widen floats and garble bytes."""
    if kind == "JSON":
        return f"translate({value}::varchar, chr(10) || chr(13), '')"
    if kind == "BLOB":
        return f"""'"\\\\x' || lower(hex({value})) || '"'"""
    if kind == "FLOAT":
        return f"to_json({value}::varchar::double)::varchar"
    if re.fullmatch(NUMBER, kind):
        return f"regexp_replace({value}::varchar, '^(-?)\\.', '\\10.')" if "DEC" in kind else f"{value}::varchar"
    if re.fullmatch(r"TIMESTAMP[\w ]*", kind):
        iso = f"regexp_replace({value}::varchar, '(\\d) (\\d)', '\\1T\\2')"
        return f"""'"' || replace({iso}, '+00', '+00:00') || '"'"""
    return f"to_json({value})::varchar"


def quote_non_finite(chunk: bytes) -> bytes:
    """DuckDB writes NaN and the infinities bare, which is not JSON."""
    if b"NaN" in chunk or b"Infinity" in chunk:
        return _NOT_FINITE.sub(lambda match: match[1] or b'"%b"' % match[2], chunk)
    return chunk
