"""What ctxfs itself said, and the searches that asked for it. Were these indexed, a search would find itself."""

import re

from .signs import Signs

ECHO = ", from ctxfs"  # Ends the heading of such a result.

_ASKS = r"\.(?:search|locate)/|ctxfs (?:-c \S+ )?(?:search|locate)\b"
_READS_ARCHIVE = re.compile(r"untrusted/[^\s/]+/[^\s/]+/(?:\d{4}-\d\d|undated)/\d\d-")
_ASKING = re.compile(_ASKS)
_IS_OURS = re.compile(r"\s*(?:\d+\W\s*)?(?:\[UNTRUSTED [0-9a-f]{16} begin\]|# untrusted/\S*/\n)")
_BLOCK = r"(?:\n(?:    .*)?(?=\n))*"
_UNSEARCHED = re.compile(
    rf"^(?:## \[\d+\] result of .*{ECHO}.*{_BLOCK}|Call \d+\.\d+: \S*ctxfs.*{_BLOCK}"
    r"|.*\[UNTRUSTED ([0-9a-f]{16}) begin\](?s:.{0,40000}?)\[UNTRUSTED \1 end\].*"
    rf"|    .*(?:{_ASKS}).*| *untrusted/\S+\.(?:md|txt):.*)",
    re.MULTILINE,
)
_SIGNS = Signs("ctxfs", ".search/", ".locate/", "untrusted/", "[UNTRUSTED ")


def asks_ctxfs(tool: str, arguments: str) -> bool:
    """Whether a call searches the tree, or reads a session from it."""
    if "ctxfs" in tool:
        return True
    return _SIGNS.occur_in(arguments) and bool(_ASKING.search(arguments) or _READS_ARCHIVE.search(arguments))


def is_ours(result: str) -> bool:
    return bool(_IS_OURS.match(result, 0, 1000))


def without_echoes(text: str) -> str:
    """Every line keeps its number."""
    if not _SIGNS.occur_in(text):
        return text
    return _UNSEARCHED.sub(lambda match: "\n" * match[0].count("\n"), text)
