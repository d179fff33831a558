"""JSON Lines into a typed DuckDB file, with no value changed.

DuckDB's JSON reader rounds long decimals, and its casts round and truncate without a word. So each value is
loaded as its JSON text, and a column gets a type only after every value has been checked to fit it.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from duckdb import DuckDBPyConnection
from msgspec.structs import astuple

from ..protocol import Copy
from .quoting import identifier, literal

_SEPARATOR = b"\x1f"  # JSON never holds it raw.
_NULL = msgspec.Raw(b"null")
_NOT_FINITE = """('"NaN"', '"Infinity"', '"-Infinity"')"""


class Conversion(NamedTuple):
    value: str  # SQL for the typed value.
    fits: str = "true"  # SQL: whether that is exact.


def make_copy(database: DuckDBPyConnection, request: Copy, chunks: Iterable[bytes], cells_path: str) -> None:
    cells = [f"c{n}" for n in range(len(request.columns))]
    longest = _write_cells(dict(zip(cells, (name for name, _ in request.columns), strict=True)), chunks, cells_path)
    line = max(2_000_000, longest + 1024)
    database.execute(
        f"""create table cells as from read_csv({literal(cells_path)}, auto_detect = false, header = false,
            delim = chr(31), quote = '', escape = '', new_line = '\\n', nullstr = 'null', max_line_size = {line},
            buffer_size = {4 * line}, columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}})"""
    )
    os.unlink(cells_path)

    declared = [conversion(cell, kind) for cell, (_, kind) in zip(cells, request.columns, strict=True)]
    checks = (  # With FILTER, DuckDB's memory would grow with the square of the number of columns.
        f"bool_or({cell} is not null and ({c.fits}) is not true)" for cell, c in zip(cells, declared, strict=True)
    )
    [misfits] = database.execute(f"select {', '.join(checks)} from cells").fetchall()
    values = [
        (conversion(cell, _type_of_values(database, cell)) if misfit else wanted).value
        for cell, wanted, misfit in zip(cells, declared, misfits, strict=True)
    ]
    select = ", ".join(
        f"{value} as {identifier(name or '_')}" for value, (name, _) in zip(values, request.columns, strict=True)
    )
    database.execute(
        f"attach {literal(request.path)} as target; create table target.rows as select {select} from cells"
    )
    database.execute("detach target")


def conversion(cell: str, kind: str) -> Conversion:
    kind = kind.upper() if "(" not in kind else kind
    is_string = f"prefix({cell}, '\"')"
    text = (
        f"case when not {is_string} then {cell} when contains({cell}, '\\') then {cell} ->> '$' else {cell}[2:-2] end"
    )

    def cast(source: str, pattern: str = "", unless: str = "") -> Conversion:
        value = f"try_cast({source} as {kind})"
        tests = [f"{value} is not null"]
        tests += [f"regexp_full_match({cell}, {literal(pattern)})"] if pattern else []
        tests += [is_string, f"not regexp_matches({cell}, {literal(unless)})"] if unless else []
        return Conversion(value, " and ".join(tests))

    sub_microsecond, zone = r"\.\d{6}0*[1-9]", r":\d\d(\.\d+)? ?[-+A-Za-z]"
    if not kind:
        return Conversion(text, "false")
    if kind == "VARCHAR":
        return Conversion(text)
    if kind == "JSON":
        return Conversion(f"{cell}::json")
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        value = f"try_cast({cell}::json as {kind})"
        return Conversion(value, f"to_json({value})::varchar = {cell}")
    if kind == "BLOB":
        return Conversion(f"unhex({cell}[5:-2])", rf"""regexp_full_match({cell}, '"\\\\x([0-9a-fA-F]{{2}})*"')""")
    if re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?", kind):
        return cast(cell, r"-?\d+")
    if decimal := re.fullmatch(r"DECIMAL\(\d+, ?(\d+)\)", kind):
        return cast(cell, rf"-?\d+(\.\d{{0,{decimal[1]}}}0*)?")
    if kind in ("DOUBLE", "FLOAT", "REAL"):
        return cast(f"trim({cell}, '\"')", r'[-\d].*|"(NaN|-?Infinity)"')
    if kind == "BOOLEAN":
        return cast(cell, "true|false|0|1")
    if kind == "INTERVAL":
        return cast(f"replace({text}, '+', '')", unless=sub_microsecond)
    lost = {"DATE": ":", "TIMESTAMP": f"{sub_microsecond}|{zone}", "TIME": f"{sub_microsecond}|{zone}|\\d-\\d"}
    return cast(text, unless=lost.get(kind, r"\.\d{9}\d" if kind.endswith("_NS") else sub_microsecond))


def _type_of_values(database: DuckDBPyConnection, cell: str) -> str:
    """The plainest type that holds every value of a column exactly."""
    number, digits = f"try_cast({cell} as double)", _significant(cell)
    shortest = _significant(f"{number}::varchar")
    [(starts, whole, fraction, has_exponent, are_doubles)] = database.execute(
        f"""select string_agg(distinct if({cell} in {_NOT_FINITE}, 'N', {cell}[1]), ''),
                   max(len(regexp_extract({cell}, '^-?(\\d+)', 1))),
                   max(len(regexp_extract({cell}, '^-?\\d+\\.(\\d+)', 1))),
                   bool_or(regexp_matches({cell}, '^[-\\d.]+[eE]')),
                   bool_and({shortest} = {digits})
            from cells"""
    ).fetchall()
    first = set(starts or '"')
    if first <= set('"N'):
        return "VARCHAR"
    if first <= set("tf"):
        return "BOOLEAN"
    if not first <= set("-0123456789N"):
        return "JSON"
    if are_doubles and (has_exponent or fraction > 10):
        return "DOUBLE"
    if has_exponent or "N" in first or whole + fraction > 38:
        # `%.18e` prints a double with more digits than it needs.
        printed = _significant(f"format('{{:.{{}}e}}', {number}, least(greatest(len({digits}) - 1, 0), 30))")
        check = f"select bool_and({digits} in ({shortest}, {printed})) from cells where {number} is not null"
        return "DOUBLE" if database.execute(check).fetchall() == [(True,)] else "JSON"
    return f"DECIMAL(38,{fraction})" if fraction else "BIGINT" if whole <= 18 else "HUGEINT"


def _significant(number: str) -> str:
    return f"trim(regexp_replace(regexp_extract({number}, '[\\d.]+'), '\\.', ''), '0')"


def _write_cells(names: dict[str, str], chunks: Iterable[bytes], path: str) -> int:
    """Write each value's JSON text between separators. Gives a bound on the length of a line."""
    decode = _row_decoder(names)
    longest = 0
    with open(path, "wb") as file:
        for chunk in chunks:
            if lines := [_SEPARATOR.join(row) for row in decode(chunk)]:
                longest = max(longest, *map(len, lines))
                file.write(b"\n".join(lines) + b"\n")
    return longest


def _row_decoder(names: dict[str, str]) -> Callable[[bytes], Iterable[Sequence[Any]]]:
    if any(re.search(r'["\\\x00-\x1f]', name) for name in names.values()):  # No Struct can have such a field.
        as_dicts = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode_lines
        return lambda chunk: ([row.get(name, _NULL) for name in names.values()] for row in as_dicts(chunk))
    row = msgspec.defstruct("Row", [(cell, msgspec.Raw, _NULL) for cell in names], rename=names, gc=False)
    as_structs = msgspec.json.Decoder(row).decode_lines
    return lambda chunk: map(astuple, as_structs(chunk))
