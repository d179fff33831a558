"""Bodies in other markups, as Markdown."""

from collections.abc import Mapping
from typing import Any

from ..records import text_of


def as_markdown(value: Any, markup: str, names: Mapping[str, str]) -> str:
    """`names` gives the name of each person or channel by its id."""
    return text_of(value)
