"""Bodies in other markups, as Markdown. Formatting may be lost, but words are not, and none is escaped out of grep."""

from collections.abc import Mapping
from typing import Any

from ..records import text_of
from .adf import from_adf
from .html import from_html
from .notion import from_notion
from .slack import from_slack


def as_markdown(value: Any, markup: str, names: Mapping[str, str]) -> str:
    """`names` gives the name of each person or channel by its id."""
    if markup == "adf" and isinstance(value, dict) and "type" in value:
        return from_adf(value, names)
    if markup == "html" and isinstance(value, str):
        return from_html(value)
    if markup == "slack" and isinstance(value, str):
        return from_slack(value, names)
    if markup == "notion" and isinstance(value, str):
        return from_notion(value)
    return text_of(value)
