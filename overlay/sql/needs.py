"""How little of each table a query needs. Whenever in doubt, it needs more."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from overlay.contract import Column, Filter, QueryError, Scan, Table

from .syntax import Syntax, parts_of

Names = tuple[str, ...]

_OPERATORS: dict[str, Any] = {
    "COMPARE_EQUAL": "in",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
}
_MIRRORED = {"in": "in", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_DAY = r"[1-9]\d{3}-\d\d-\d\d"
_TEXT_FOR_TYPE = {
    "DATE": _DAY,
    "TIMESTAMP": rf"{_DAY}([ T]\d\d:\d\d:\d\d)?",
    "TIMESTAMPTZ": rf"{_DAY}([ T]\d\d:\d\d:\d\d)?",
    "UUID": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "VARCHAR": r"[^\0]*",
}


def table_names(query: Syntax) -> list[Names]:
    """The qualified tables that it reads. A bare name must be one of its own WITH clauses."""
    own = {entry["key"].lower() for part in parts_of(query) for entry in part.get("cte_map", {}).get("map", ())}
    found = dict.fromkeys(_names(part) for part in parts_of(query) if part.get("type") == "BASE_TABLE")
    return [names for names in found if len(names) > 1 or names[0].lower() not in own]


def scans_for(query: Syntax, tables: Mapping[Names, Table]) -> dict[Table, Scan]:
    references: dict[Table, list[Syntax]] = {}
    for part in parts_of(query):
        if part.get("type") == "BASE_TABLE" and (table := tables.get(_names(part))):
            references.setdefault(table, []).append(part)
    selects = [part for part in parts_of(query) if part.get("type") == "SELECT_NODE"]

    scans = {}
    for table, uses in references.items():
        if not table.columns:
            raise QueryError(f"{'.'.join(_names(uses[0]))} has no records, so its columns are unknown")
        filters: list[Filter] = []
        limit = None
        for select in selects if len(uses) == 1 else ():
            if any(item is uses[0] for item in _plainly_joined(select["from_table"])) and "sample" not in select:
                filters = list(_filters(select, uses[0], table))
                limit = _limit(select)
        scans[table] = Scan(limit=limit, columns=_columns(query, uses, table), filters=tuple(filters), ordered=False)
    return scans


def _names(reference: Syntax) -> Names:
    return tuple(reference["qualified_name"]["path"])


def _alias(reference: Syntax) -> str:
    return str(reference.get("alias") or reference["table_name"]).lower()


def _columns(query: Syntax, uses: list[Syntax], table: Table) -> tuple[str, ...] | None:
    """Those that the query names anywhere, unless it can reach columns without naming them."""
    aliases = {_alias(use) for use in uses}
    words = set()
    for part in parts_of(query):
        kind = part.get("type")
        if kind in ("STAR", "POSITIONAL_REFERENCE", "PIVOT") or part.get("ref_type") == "NATURAL":
            return None
        # `name.upper()` parses as a function in a schema called `name`.
        named = part["qualified_name"]["path"][:-1] if kind == "FUNCTION" else part.get("column_names", ())
        if named and named[-1].lower() in aliases:  # The whole row, as a struct.
            return None
        words |= {word.lower() for word in [*named, *part.get("using_columns", ())]}
    names = [column.name for column in table.columns]
    if any("column_name_alias" in use for use in uses) or len({name.lower() for name in names}) < len(names):
        return None
    return tuple(name for name in names if name.lower() in words) or (next(iter(table.key), names[0]),)


def _plainly_joined(item: Syntax) -> Iterator[Syntax]:
    """The tables where dropping a row that WHERE would reject changes nothing else."""
    if item["type"] == "JOIN" and item["ref_type"] in ("REGULAR", "CROSS") and "sample" not in item:
        yield from _plainly_joined(item["left"])
        if item["join_type"] in ("INNER", "LEFT", "RIGHT", "FULL", "OUTER"):
            yield from _plainly_joined(item["right"])
    elif item["type"] == "BASE_TABLE" and not item.keys() & {"sample", "column_name_alias"}:
        yield item


def _filters(select: Syntax, use: Syntax, table: Table) -> Iterator[Filter]:
    columns = {column.name.lower(): column for column in table.columns}
    around = list(parts_of(select["from_table"]))
    merged = {name.lower() for part in around for name in part.get("using_columns", ())}
    if len(columns) < len(table.columns) or any(part.get("ref_type") == "NATURAL" for part in around):
        return
    for subject, operator, operands in _comparisons(select.get("where_clause")):
        *qualifier, name = [word.lower() for word in subject.get("column_names", [""])]
        is_ours = qualifier == [_alias(use)] if qualifier else name not in merged
        if is_ours and (column := columns.get(name)):
            values = [_constant(operand, column) for operand in operands]
            if None not in values and (operator == "in" or column.sql_type not in ("VARCHAR", "UUID")):
                yield Filter(column.name, operator, tuple(value for value in values if value is not None))


def _comparisons(test: Syntax | None) -> Iterator[tuple[Syntax, Any, list[Syntax]]]:
    if test is None:
        return
    if test["type"] == "CONJUNCTION_AND":
        for child in test["children"]:
            yield from _comparisons(child)
    elif test["type"] == "COMPARE_IN":
        yield test["children"][0], "in", test["children"][1:]
    elif test["type"] == "COMPARE_BETWEEN":
        yield test["input"], ">=", [test["lower"]]
        yield test["input"], "<=", [test["upper"]]
    elif operator := _OPERATORS.get(test["type"]):
        yield test["left"], operator, [test["right"]]
        yield test["right"], _MIRRORED[operator], [test["left"]]


def _constant(operand: Syntax, column: Column) -> str | int | None:
    """The operand's value, if any database compares it with this column as DuckDB does."""
    if re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DECIMAL\([\d, ]+\)", column.sql_type):
        return _integer(operand)
    cast_to = operand.get("type_expr", {}).get("type_name", "").upper()
    if cast_to == column.sql_type and cast_to in ("DATE", "TIMESTAMP", "TIMESTAMPTZ", "UUID"):
        operand = operand["child"]
    literal, pattern = operand.get("literal", {}), _TEXT_FOR_TYPE.get(column.sql_type)
    text = str(literal.get("text", ""))
    return text if literal.get("kind") == "STRING" and pattern and re.fullmatch(pattern, text) else None


def _integer(operand: Syntax) -> int | None:
    literal = operand.get("literal", {})
    is_plain = literal.get("kind") == "INTEGER" and re.fullmatch(r"-?[0-9]{1,18}", literal["text"])
    return int(literal["text"]) if is_plain else None


def _limit(select: Syntax) -> int | None:
    """For `select columns from table limit n`, and nothing more."""
    plain = {"type", "modifiers", "cte_map", "select_list", "from_table", "aggregate_handling"}
    is_plain = (
        select.keys() == plain
        and select["aggregate_handling"] == "STANDARD_HANDLING"
        and select["from_table"]["type"] == "BASE_TABLE"
        and all(part["class"] in ("COLUMN_REF", "STAR") for part in parts_of(select["select_list"]) if "class" in part)
    )
    match select.get("modifiers") if is_plain else None:
        case [{"type": "LIMIT_MODIFIER", "limit_type": "ROW_COUNT", "limit": count, **rest}] if not rest:
            limit = _integer(count)
            return limit if limit and limit > 0 else None
    return None
