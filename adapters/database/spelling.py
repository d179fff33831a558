"""Text as rows and definitions spell it."""

import json
import re

_UNSPACED = re.compile(rb'(?:[^" \t]+|"[^"\\]*(?:\\.[^"\\]*)*")+')
_ESCAPE = re.compile(rb"(?i)\\\\|(\\ud[89ab]..\\ud[c-f]..|\\u(?!00[0-7]|d[89a-f])....)")
_QUOTES = str.maketrans("", "", "\"'`")


def tidy(chunk: bytes) -> bytes:
    """Drop the spaces between JSON's tokens and unescape non-ASCII, without parsing numbers."""
    chunk = b"".join(_UNSPACED.findall(chunk))
    if b"\\u" in chunk:
        return _ESCAPE.sub(lambda m: json.loads(b'"%b"' % m[1]).encode() if m[1] else m[0], chunk)
    return chunk


def mentions(sql: str, name: str) -> bool:
    """Whether SQL may refer to a name, however it is quoted. It errs towards yes."""
    if name != name.translate(_QUOTES):
        return name.translate(_QUOTES).lower() in sql.translate(_QUOTES).lower()
    sql, name = sql.lower(), name.lower()
    return name in sql and bool(re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", sql))


def is_json(text: str) -> bool:
    try:
        json.loads(text, parse_constant=int)  # Which refuses NaN.
    except (ValueError, RecursionError):
        return False
    return True
