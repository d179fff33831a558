"""Notion's Markdown without its escapes, which would hide `rows[0]` from grep. Code and formulas have none."""

import re

_LITERAL = r"^[ \t]*(?P<fence>`{3,}|\$\$)[^`$\n]*\n(?s:.*?)(?:^[ \t]*(?P=fence)$|\Z)|`[^`\n]*`|\$[^$\n]*\$"
_TOKEN = re.compile(_LITERAL + r"|\\(?P<escaped>[\\*~`$\[\]<>{}|^])", re.MULTILINE)


def from_notion(text: str) -> str:
    return _TOKEN.sub(lambda match: match["escaped"] or match[0], text)
