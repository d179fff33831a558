"""SQLite's declared types as root SQL sees them, and conditions on columns that can hold any kind of value."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from overlay.contract import Column, Filter

from ..dialect import Bind

# The first four follow SQLite's own rules of affinity, in its order.
_SQL_TYPES = {
    "INT": "BIGINT",
    "CHAR|CLOB|TEXT": "VARCHAR",
    "BLOB": "BLOB",
    "REAL|FLOA|DOUB": "DOUBLE",
    "^BOOL": "BOOLEAN",
    "^DATE$": "DATE",
    "^DATETIME|^TIMESTAMP": "TIMESTAMP",
}


def sql_type(declared: str) -> str:
    declared = declared.upper().replace(" ", "")
    decimal = re.fullmatch(r"(?:NUMERIC|DECIMAL)\(([1-9]\d?),(\d+)\)", declared)
    if decimal and int(decimal[2]) <= int(decimal[1]) <= 38:
        return f"DECIMAL({decimal[1]},{decimal[2]})"
    return next((kind for pattern, kind in _SQL_TYPES.items() if re.search(pattern, declared)), "")


def json_value(value: object) -> object:
    """JSON has no bytes and no infinity. These are PostgreSQL's spellings."""
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value


def match_test(name: str, value: str, bind: Bind) -> str:
    # The first comparison is for the index, and the rest undo affinity and collation.
    tests = [
        f"{name} = {mark} and {name} = {mark} collate binary and typeof({name}) in ({kinds})"
        for kinds, mark in _readings(value, bind)
    ]
    return f"({' or '.join([*tests, f'{name} is null'] if value == 'null' else tests)})"


def _readings(value: str, bind: Bind) -> Iterator[tuple[str, str]]:
    """Each stored value that is spelled so: its storage classes, and its SQL."""
    yield "'text'", bind(value)
    with suppress(msgspec.DecodeError):
        number = float(value) if value in ("Infinity", "-Infinity") else msgspec.json.decode(value, type=int | float)
        if isinstance(number, float) or -(2**63) <= number < 2**63:
            yield "'integer', 'real'", bind(number)
    if re.fullmatch(r"\\x([0-9a-f]{2})*", value):
        yield "'blob'", bind(bytes.fromhex(value[2:]))
    raw = re.sub(rb"\\x([89a-f][0-9a-f])", lambda byte: bytes([int(byte[1], 16)]), value.encode())
    if raw != value.encode() and raw.decode(errors="backslashreplace") == value:
        yield "'text'", f"cast({bind(raw)} as text)"


def other_kinds(column: Column, filter: Filter) -> str | None:
    """The least value of a kind that the filter cannot judge. Numbers sort before text, and text before blobs."""
    if all(isinstance(value, int) for value in filter.values):
        return "''"
    if column.sql_type == "VARCHAR" and not any("\\x" in str(value) for value in filter.values):
        return "x''"
    return None
