"""MySQL's column types: what they are in root SQL, and how a statement writes their values."""

import re
import struct
import sys

from .. import wire

INTEGERS = {"tinyint": "TINYINT", "smallint": "SMALLINT", "mediumint": "INTEGER", "int": "INTEGER", "bigint": "BIGINT"}
BINARY = {"binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"}
SPATIAL = {"geometry", "geometrycollection", "geomcollection"} | {
    many + shape for many in ("", "multi") for shape in ("point", "linestring", "polygon")
}
OTHERS = {
    "year": "SMALLINT",
    "bit": "UBIGINT",
    "float": "FLOAT",
    "double": "DOUBLE",
    "date": "DATE",
    "datetime": "TIMESTAMP",
    "timestamp": "TIMESTAMPTZ",
    "time": "TIME",
    "json": "JSON",
    "uuid": "UUID",
} | dict.fromkeys(BINARY | SPATIAL, "BLOB")

EXACT_NUMBERS = {*INTEGERS, "decimal", "bit"}
MOMENTS = {"date", "datetime", "timestamp"}
TEXT = {"char", "varchar", "tinytext", "text", "mediumtext", "longtext"}
LARGEST = {"float": 3.4028235e38, "double": sys.float_info.max}
TEXT_PREFIX = "_utf8mb4 "

# These sort as they compare with a literal. An enum, for one, sorts by number and compares as text.
KEYS = {*INTEGERS, "decimal", "char", "varchar", "binary", "varbinary", *MOMENTS, "uuid"}


def family(type: str) -> str:
    """`int` for `int(10) unsigned`."""
    return re.split(r"\W", type, maxsplit=1)[0]


def sql_type(type: str) -> str:
    name = family(type)
    if name in INTEGERS:
        return "U" * ("unsigned" in type) + INTEGERS[name]
    if name == "decimal":
        digits, places = re.findall(r"\d+", type)
        return f"DECIMAL({digits},{places})" if int(digits) <= 38 else "VARCHAR"
    return OTHERS.get(name, "VARCHAR")


def literal(type: str, text: str) -> str | None:
    """SQL for the value that a row spells so. None if there is none: the server would take `1x` for 1."""
    name = family(type)
    if name in EXACT_NUMBERS:
        return text if wire.NUMBER.fullmatch(text) else None
    if name in LARGEST:
        if not wire.FLOAT.fullmatch(text) or abs(float(text)) > LARGEST[name]:
            return None
        return f"{_single(float(text)) if name == 'float' else float(text):.17e}"
    if name in BINARY | SPATIAL:
        return f"x'{text[2:]}'" if wire.BINARY.fullmatch(text) else None
    if name in MOMENTS:
        moment = wire.moment(text)
        is_valid = moment and wire.is_on_calendar(re.sub("^0000", "2000", moment).replace("-00", "-01"))
        return f"'{moment}'" if is_valid else None
    if name == "time":
        return f"'{text}'" if re.fullmatch(r"-?[0-9]{2,3}(:[0-5][0-9]){2}(\.[0-9]{1,6})?", text) else None
    if name == "year":
        return text if re.fullmatch("0|[0-9]{4}", text) else None
    if name == "uuid":
        return f"'{text}'" if re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){4}[0-9a-f]{8}", text) else None
    return f"{TEXT_PREFIX}x'{text.encode(errors='replace').hex()}'"


def shortest_single(value: float) -> float:
    """The number with the fewest digits that is the same FLOAT."""
    shorter = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return next((each for each in shorter if abs(each) <= LARGEST["float"] and _single(each) == value), value)


def _single(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])
