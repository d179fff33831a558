"""Streams JSON documents, so that an array of any size is read one item at a time."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO, Any

import ijson  # type: ignore[import-untyped]

from overlay.contract import visible

from .fields import Object, fields
from .kinds import Unreadable

MAX_CHARACTERS = 256 * 2**20  # Of one object, or one item of an array.
_SURVEYED_CHARACTERS = 8 * 2**20
_SURVEYED_EVENTS = 20_000
_MAX_DEPTH = 200
_CHUNK = 2**16
_ESCAPE = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)


class _Feed:
    """UTF-8 for ijson, which takes no BOM and misreads half a surrogate pair."""

    def __init__(self, file: IO[bytes], limit: int) -> None:
        start = file.read(_CHUNK)
        file.seek(0)
        encoding = json.detect_encoding(start)
        self.opening = start.decode(encoding, "replace").lstrip()[:1]
        self.text = io.TextIOWrapper(file, encoding, "replace")
        self.left = limit

    def read(self, size: int) -> bytes:
        chunk = self.text.readline(min(size, _CHUNK))  # By lines: a fault further on must not hide what is before it.
        while len(chunk) < self.left and "\\" in chunk[-12:] and chunk[-1] != "\n" and (more := self.text.read(12)):
            chunk += more
        self.left -= len(chunk)
        if self.left < 0:
            raise Unreadable(f"holds a JSON value of over {MAX_CHARACTERS >> 20} MiB: save it as JSON Lines")
        if "\\ud" in chunk or "\\uD" in chunk:
            chunk = _ESCAPE.sub(lambda match: match[1] or visible(chr(int(match[0][2:], 16))), chunk)
        return chunk.encode()


def items(file: IO[bytes]) -> Iterator[Any]:
    """The items of an array, or else the document itself."""
    feed = _Feed(file, MAX_CHARACTERS)
    try:
        for item in ijson.items(feed, "item" if feed.opening == "[" else "", use_float=True):
            yield item
            feed.left = MAX_CHARACTERS
    except ijson.JSONError as error:
        cause = str(error).partition("\n")[0]  # The next lines quote the file.
        raise Unreadable(f"is not valid JSON ({cause}): save or export it again") from None


def document(path: Path) -> Object:
    with path.open("rb") as file:
        found = list(islice(items(file), 2))
    if len(found) != 1:
        raise Unreadable("does not hold one JSON object")
    return fields(found[0])


def survey(file: IO[bytes]) -> frozenset[str]:
    """The paths, such as `messages.item.role`, near the start of the first object."""
    feed = _Feed(file, _SURVEYED_CHARACTERS)
    root = "item" if feed.opening == "[" else ""
    paths = set()
    if feed.opening in ("[", "{"):
        with suppress(ijson.JSONError, Unreadable):
            for path, event, _ in islice(ijson.parse(feed, multiple_values=True), _SURVEYED_EVENTS):
                if (path, event) == (root, "end_map") or path.count(".") > _MAX_DEPTH:
                    break
                paths.add(path)
    return frozenset(paths)


@lru_cache(1)
def keys(path: Path) -> frozenset[str]:
    """The survey of a file, which every format asks for in turn. `recognise` clears the cache first."""
    with path.open("rb") as file:
        return survey(file)
