"""Values to and from text, for servers that send rows as text and take values as literals."""

import re
from collections.abc import Sequence
from datetime import datetime

import msgspec

from .spelling import is_json, tidy

NUMBER = re.compile(r"-?[0-9]{1,65}(\.[0-9]{1,65})?")
FLOAT = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
BINARY = re.compile(r"\\x([0-9a-f]{2})*")

_MOMENT = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})(?:[T ]([0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,12})?))?(\+00:00)?")


def number(text: str) -> msgspec.Raw:
    """With every digit, and without the zeros that pad it."""
    return msgspec.Raw(re.sub(r"^0+(?=[0-9])", "", text) if text[0] == "0" else text)


def binary(data: bytes) -> str:
    return "\\x" + data.hex()


def clock(text: str) -> str:
    """A time or a timestamp in ISO 8601, whose fraction has no trailing zeros."""
    return (text.rstrip("0").rstrip(".") if "." in text else text).replace(" ", "T")


def document(text: str) -> msgspec.Raw | str:
    """JSON on one line, with its numbers untouched. What is not valid JSON stays text."""
    return msgspec.Raw(tidy(text.encode().translate(None, b"\r\n"))) if is_json(text) else text


def moment(text: str) -> str | None:
    """An ISO date or UTC timestamp as SQL writes it, whether or not the calendar has it."""
    match = _MOMENT.fullmatch(text)
    return f"{match[1]} {match[2] or '00:00:00'}" if match else None


def is_on_calendar(text: str) -> bool:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return True


def mark(position: int) -> str:
    """A placeholder for `filled`. No identifier holds a NUL."""
    return f"\0{position}\0"


def filled(sql: str, literals: Sequence[object]) -> str:
    return re.sub(r"\0([0-9]+)\0", lambda found: str(literals[int(found[1]) - 1]), sql) if literals else sql
