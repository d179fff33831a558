"""What a text is about, from its first few kilobytes."""

import html
import re

MAX_TITLE = 300
_PROSE = {"", ".md", ".markdown", ".mdx", ".txt", ".text", ".rst", ".adoc", ".org"}
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
_HEADING = re.compile(r"(?:#{1,6}|=+) +(.*)\n?|(?:[=#*~-]{3,}\n)?(.+)\n[=#*~^-]{3,}[ \t]*(?:\n|$)")
_NOT_PROSE = re.compile(r"<!--.*?(?:-->|\Z)|^(```|~~~).*?(?:^\1|\Z)|\[?!\[[^\n]*", re.DOTALL | re.MULTILINE)
_COMMENT = re.compile(r'\s*(?:"""(.*?)(?:"""|\Z)|/\*(.*?)(?:\*/|\Z)|((?:(?:#|//+!?|--) [^\n]*\n)+))', re.DOTALL)


def text_title(text: str, suffix: str) -> str:
    text = re.sub(r"\r\n?", "\n", text)
    if suffix in _PROSE:
        parts = _of_prose(text)
    elif suffix in (".html", ".htm", ".svg"):
        parts = [html.unescape(title) for title in re.findall(r"(?i)<title[^<>]*>([^<]*)", text)[:1]]
    else:
        parts = [_of_code(text)]
    return ": ".join(dict.fromkeys(filter(None, (" ".join(part.split()) for part in parts))))[:MAX_TITLE]


def _of_prose(text: str) -> list[str]:
    title = summary = ""
    if front := _FRONT_MATTER.match(text):
        title, summary = _field(front[2], "title|name"), _field(front[2], "description|summary")
        text = text[front.end() :]
    for block in re.split(r"\n\s*\n", _NOT_PROSE.sub("", text)):
        block = block.strip()
        while heading := _HEADING.match(block):
            title, block = title or (heading[1] or heading[2] or "").strip("# "), block[heading.end() :]
        if re.search(r"\w", block) and not block.startswith(("|", "<", ".. ", "#!")):
            return [title, summary or _first_sentence(block)]
    return [title, summary]


def _field(front: str, keys: str) -> str:
    """Front matter is often not valid YAML, so it is matched and not parsed."""
    match = re.search(rf"(?im)^(?:{keys}) *[:=] *(?:[>|][-+]?)?(.*(?:\n[ \t]+.*)*)", front)
    return match[1].strip().strip("\"'") if match else ""


def _of_code(text: str) -> str:
    comment = _COMMENT.match(re.sub(r"\A#!.*\n", "", text))
    body = re.sub(r"(?m)^[ \t]*[#/*!-]+", "", "".join(comment.groups(""))).strip() if comment else ""
    return "" if re.match(r"(?i)copyright|spdx|licen[sc]e", body) else _first_sentence(body.split("\n\n")[0])


def _first_sentence(block: str) -> str:
    plain = re.sub(r"\[([^][]*)\]\([^()]*\)|\*\*|`|^[>*-] ", lambda match: match[1] or "", block)
    return re.split(r"(?<=\w\w[.!?])\s+(?![a-z])|(?<=\u3002)", plain, maxsplit=1)[0]
