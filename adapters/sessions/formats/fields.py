"""Reads fields that may be absent, null or of another type, and names records by their content."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from ..model import Message, Record, Role, Usage
from .jsonl import decode_any

Object = dict[str, Any]


def fields(value: object, *path: str) -> Object:
    for key in path:
        value = fields(value).get(key)
    return value if isinstance(value, dict) else {}


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def string(value: object) -> str:
    return "" if value is None else str(value)


def count(value: object) -> int:
    return value if isinstance(value, int) and 0 <= value < 2**53 else 0


def without(entry: Object, *keys: str) -> Object:
    return {key: value for key, value in entry.items() if key not in keys and value not in (None, "", [], {})}


def line_object(line: bytes) -> Object:
    entry = decode_any(line)
    if not isinstance(entry, dict):
        raise ValueError("not a JSON object")
    return entry


def moment(value: object) -> str:
    """ISO 8601, also from seconds or milliseconds since 1970."""
    if isinstance(value, int | float):
        return (
            datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC).isoformat() if 0 < value < 1e14 else ""
        )
    return string(value)


def usage_with_cache(prompt: object, output: object, cached: object) -> Usage:
    """For makers whose count of prompt tokens includes the cached ones."""
    return Usage(max(count(prompt) - count(cached), 0), count(output), count(cached))


def digest(*values: object) -> str:
    return hashlib.blake2b(ascii(values).encode(), digest_size=8).hexdigest()


def said(message: Message) -> str:
    """The same for every copy of a message."""
    return digest(message.role.value, msgspec.structs.astuple(message.part))


def apart(record: Record) -> Iterator[Record]:
    """One record for each message, so that an entry which is edited in place adds only what is new in it."""
    repeats = Counter[str]()
    for place, message in enumerate(record.messages):
        repeats[key := said(message)] += 1
        is_prompt = place == 0 and message.role in (Role.USER, Role.TASK)
        name = record.id if is_prompt and record.id else digest(record.id, key, repeats[key])
        yield msgspec.structs.replace(record, id=name, messages=[message])
    if not record.messages:
        yield record
