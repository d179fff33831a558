"""Trino's types: what they are in root SQL, and how their values on the wire are spelled as JSON."""

import base64
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from ..wire import binary, clock, document, number

Speller = Callable[[Any], Any]

SAME_NAME = {"boolean", "tinyint", "smallint", "integer", "bigint", "real", "double", "date", "uuid", "json"}
NESTED = {"array", "map", "row"}


def sql_type(type: str) -> str:
    name, details, rest = map(str, re.findall(r"(?s)(\w+)(?:\((.*)\))?(.*)", type)[0])
    if name in SAME_NAME or name == "decimal":
        return type.upper().replace(" ", "").replace("REAL", "FLOAT")
    if name == "array" and (element := sql_type(details)) != "JSON":
        return f"{element}[]"
    if name in NESTED:
        return "JSON"
    if name in ("time", "timestamp") and int(details or 3) <= 6:
        return name.upper() + ("TZ" if rest else "")
    return {"varbinary": "BLOB", "interval": "INTERVAL"}.get(name, "VARCHAR")


def in_utc(value: str, type: str) -> str:
    """SQL for a value whose instants are in UTC. A zone's name leaves open which of a repeated hour is meant."""
    if re.fullmatch(r"timestamp\S* with time zone", type):
        return f"at_timezone({value}, 'UTC')"
    if type.startswith("array(") and (element := in_utc("each", type[6:-1])) != "each":
        return f"transform({value}, each -> {element})"
    return value


def speller(signature: dict[str, Any]) -> Speller | None:
    """What turns a value other than NULL into what we encode. None if it is that already."""
    name, arguments = signature["rawType"].lower(), [argument["value"] for argument in signature["arguments"]]
    if name == "array":
        element = _or_null(arguments[0])
        return lambda values: [element(value) for value in values]
    if name == "map":
        key, item = _or_null(arguments[0]), _or_null(arguments[1])
        return lambda entries: {_as_key(key, name): item(value) for name, value in entries.items()}
    if name == "row":
        names = [(field.get("fieldName") or {}).get("name") for field in arguments]
        fields = [_or_null(field["typeSignature"]) for field in arguments]
        if not all(names) or len(set(names)) < len(names):
            names = [f"f{position}" for position in range(1, len(names) + 1)]
        return lambda values: {name: spell(value) for name, spell, value in zip(names, fields, values, strict=True)}
    return SCALARS.get(name)


def _or_null(signature: dict[str, Any]) -> Speller:
    spell = speller(signature)
    return lambda value: value if spell is None or value is None else spell(value)


def _as_key(spell: Speller, name: str) -> str:
    """A map's keys arrive as text. Only those that we also spell as text are spelled anew."""
    if name.startswith(("[", "{")):
        return name
    spelled = spell(name)
    return spelled if isinstance(spelled, str) else name


def _instant(text: str) -> str:
    """In UTC. A time that its zone passes twice keeps the server's spelling, which does not say which."""
    day, time, zone = text.split(" ")
    whole, dot, fraction = time.partition(".")
    try:
        if zone[0] in "+-":
            moment = datetime.fromisoformat(f"{day}T{whole}{zone}")
        else:
            moment = datetime.fromisoformat(f"{day}T{whole}").replace(tzinfo=UTC if zone == "UTC" else ZoneInfo(zone))
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            return text
        return clock(moment.astimezone(UTC).isoformat()[:19] + dot + fraction) + "+00:00"
    except (ValueError, OverflowError, KeyError):  # A year or a zone that Python lacks.
        return text


def _units(sign: str, **amounts: str) -> list[str]:
    counts = {unit: int(sign + amount) for unit, amount in amounts.items()}
    return [f"{count} {unit}{'s' * (count != 1)}" for unit, count in counts.items() if count]


def _months(text: str) -> str:
    sign, years, months = re.findall(r"(-?)(\d+)-(\d+)", text)[0]
    return " ".join(_units(sign, year=years, mon=months)) or "00:00:00"


def _days(text: str) -> str:
    sign, days, time = re.findall(r"(-?)(\d+) (.*)", text)[0]
    rest = [sign + clock(time)] if time.strip("0:.") else []
    return " ".join(_units(sign, day=days) + rest) or "00:00:00"


def _float(value: float | str) -> float | str | msgspec.Raw:
    """Whole numbers as the other servers write them. NaN and the infinities arrive as text."""
    return msgspec.Raw(repr(value).removesuffix(".0")) if isinstance(value, float) else value


SCALARS: dict[str, Speller] = {
    "decimal": number,
    "real": _float,
    "double": _float,
    "json": document,
    "varbinary": lambda text: binary(base64.b64decode(text)),
    "time": clock,
    "time with time zone": lambda text: clock(text[:-6]) + text[-6:].removesuffix(":00"),
    "timestamp": clock,
    "timestamp with time zone": _instant,
    "interval year to month": _months,
    "interval day to second": _days,
}
