"""The Atlassian Document Format as Markdown. A node of an unknown type shows its text, attributes and children."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..records import iso, pick, text_of, time_of

MAX_DEPTH = 40  # Below this, only the words are kept.

_INLINE = ("text", "hardBreak", "mention", "emoji", "inlineCard", "status", "date", "mediaInline", "placeholder")
_LISTS = ("bulletList", "orderedList", "taskList", "decisionList")
_MARKS = {"strong": "**", "em": "*", "strike": "~~"}
_SHOWN_ATTRIBUTE = "attrs.text|attrs.title|attrs.url|attrs.data.url|attrs.shortName|attrs.alt"


def from_adf(node: Any, names: Mapping[str, str], depth: int = 0) -> str:
    if not isinstance(node, dict):
        return text_of(node)
    if depth > MAX_DEPTH:
        return " ".join(_words(node))
    children = _listed(node.get("content"))
    parts = [from_adf(child, names, depth + 1) for child in children]
    is_inline = all(pick(child, "type") in _INLINE for child in children)
    inside = _own_text(node) + ("" if is_inline else "\n\n").join(filter(None, parts))
    shown = _attribute(node, _SHOWN_ATTRIBUTE)
    match kind := node.get("type"):
        case "text":
            return _marked(inside, _listed(node.get("marks")))
        case "hardBreak":
            return "\n" + inside
        case "rule":
            return "---" + inside
        case "heading":
            level = pick(node, "attrs.level")
            return "#" * (level if type(level) is int and 0 < level < 7 else 1) + f" {inside}"
        case "codeBlock":
            fence = _fence(inside, 3)
            return f"{fence}{_attribute(node, 'attrs.language')}\n{inside}\n{fence}"
        case "blockquote" | "panel":
            return "> " + inside.replace("\n", "\n> ")
        case "taskItem":
            return f"[{'x' if pick(node, 'attrs.state') == 'DONE' else ' '}] {inside}"
        case "mention":
            id = _attribute(node, "attrs.id")
            return f"@{shown.removeprefix('@') or names.get(id, id)}{inside}"
        case "date":
            stamp = _attribute(node, "attrs.timestamp")
            return (iso(moment)[:10] if (moment := time_of(stamp)) else stamp) + inside
        case "media" | "mediaInline":
            return f"(attachment: {shown or _attribute(node, 'attrs.id')}){inside}"
        case "tableRow" if parts:
            return "| " + " | ".join(re.sub(r"\n+", "<br>", part.replace("|", r"\|")) for part in parts) + " |"
        case "table" if parts:
            return "\n".join([parts[0], "|" + " --- |" * len(_listed(pick(children[0], "content"))), *parts[1:]])
        case _ if kind in _LISTS and parts:
            order = pick(node, "attrs.order")
            numbered = enumerate(parts, order if type(order) is int else 1)
            return "\n".join(_item(f"{n}. " if kind == "orderedList" else "- ", part) for n, part in numbered)
    return "\n\n".join(filter(None, [shown, inside]))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _attribute(node: Any, path: str) -> str:
    return text_of(pick(node, path))


def _own_text(node: Any) -> str:
    return text_of(node.get("text"))


def _item(bullet: str, text: str) -> str:
    return bullet + text.replace("\n", "\n" + " " * len(bullet))


def _fence(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", code))])


def _marked(text: str, marks: list[Any]) -> str:
    if not (core := text.strip()):
        return text
    before, _, after = text.partition(core)  # Markdown's marks must touch their words.
    kinds = [_attribute(mark, "type") for mark in marks]
    if "code" in kinds:
        fence, gap = _fence(core, 1), " " * ("`" in core)
        core = f"{fence}{gap}{core}{gap}{fence}"
    for kind, sign in _MARKS.items():
        core = f"{sign}{core}{sign}" if kind in kinds else core
    if "link" in kinds and (url := _attribute(marks[kinds.index("link")], "attrs.href")) != core:
        core = f"[{core}]({url})"
    return before + core + after


def _words(top: Any) -> Iterator[str]:
    waiting = [top]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            yield from filter(None, [_attribute(node, _SHOWN_ATTRIBUTE), _own_text(node)])
            waiting += reversed(_listed(node.get("content")))
        else:
            yield text_of(node)
