"""A result, given as lines of JSON arrays, as CSV or as JSON Lines. No value is parsed, so none is changed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

_rows = msgspec.json.Decoder(list[msgspec.Raw]).decode_lines
_NEEDS_QUOTES = re.compile(rb'[",\r\n]|^$').search


def as_csv(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """With a header. As in PostgreSQL's CSV, NULL is an empty field and the empty text is `""`."""
    for chunk in chunks:
        yield b"".join([b",".join([_cell(bytes(value)) for value in row]) + b"\n" for row in _rows(chunk)])


def as_jsonl(chunks: Iterable[bytes]) -> Iterator[bytes]:
    template = b""
    for chunk in chunks:
        rows = _rows(chunk)
        if rows and not template:
            keys = _distinct([msgspec.json.decode(name) for name in rows.pop(0)])
            template = b"{%b}\n" % b",".join(msgspec.json.encode(key).replace(b"%", b"%%") + b":%b" for key in keys)
        yield b"".join([template % tuple(row) for row in rows])


def _cell(value: bytes) -> bytes:
    if value[0] == ord('"'):
        value = msgspec.json.decode(value).encode() if b"\\" in value else value[1:-1]
    elif value == b"null":
        return b""
    return b'"%b"' % value.replace(b'"', b'""') if _NEEDS_QUOTES(value) else value


def _distinct(names: list[str]) -> Iterator[str]:
    """A second `id` becomes `id_1`, since a reader of JSON would keep only one."""
    taken, seen = set(names), Counter[str]()
    for name in names:
        key = name
        while seen[name] and key in taken:
            key = f"{name}_{seen[name]}"
            seen[name] += key in taken
        seen[name] += 1
        taken.add(key)
        yield key
