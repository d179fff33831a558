"""A record as Markdown: its title, a list of fields, and its body."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec

from .config import DocumentConfig
from .records import Record, encode, pick

STYLE = 1  # Part of every document's version. Raise it when the same record renders differently.

_LABELS = ("login", "username", "name", "display_name", "displayName", "title")


def render(record: Record, title: str, config: DocumentConfig) -> str:
    fields = [(name, _summary(pick(record, name))) for name in _shown_fields(record, config)]
    listed = "\n".join(f"- {_indented(name)}: {_indented(value)}" for name, value in fields if value)
    body = _text(pick(record, config.body)).replace("\r\n", "\n").strip("\n")
    return "\n\n".join(filter(None, [f"# {title}", listed, body])) + "\n"


def title_of(record: Record, config: DocumentConfig) -> str:
    return " ".join(_text(pick(record, config.title)).split())


def time_of(value: object) -> float | None:
    """An ISO 8601 time (UTC unless it says), or seconds or milliseconds since 1970."""
    text = _text(value)
    try:
        if text.replace(".", "", 1).isdigit():
            seconds = float(text) / (1000 if float(text) > 1e11 else 1)
        else:
            moment = datetime.fromisoformat(text)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        return None
    return seconds if 0 <= seconds < 2**33 else None


def _shown_fields(record: Record, config: DocumentConfig) -> Iterable[str]:
    if config.fields is not None:
        return config.fields
    return [name for name in record if name not in (config.title, config.body)]


def _summary(value: Any) -> str:
    """People, labels and the like go by their names."""
    if isinstance(value, list):
        return ", ".join(map(_summary, value))
    if isinstance(value, dict):
        for label in _LABELS:
            if value.get(label):
                return _text(value[label])
    return "" if value == {} else _text(value)


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.format(encode(value), indent=0).decode()


def _indented(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\n  ")
