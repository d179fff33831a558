"""Slack's message markup as Markdown. Its emphasis and code marks read well as they are."""

import re
from collections.abc import Mapping

_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}
_REFERENCE = re.compile(r"<([^<>|\s]+)(?:\|([^<>]*))?>")


def from_slack(text: str, names: Mapping[str, str]) -> str:
    resolved = _REFERENCE.sub(lambda match: _reference(match[1], match[2] or "", names) or match[0], text)
    return re.sub("|".join(_ENTITIES), lambda match: _ENTITIES[match[0]], resolved)


def _reference(target: str, label: str, names: Mapping[str, str]) -> str:
    sign, id = target[0], target[1:]
    if sign in "@#":
        return sign + (names.get(id) or label or id)
    if sign == "!":  # @here, a group or a date.
        return label or f"@{id}"
    if ":" not in target:
        return ""
    return target if label in ("", target) else f"[{label}]({target})"
