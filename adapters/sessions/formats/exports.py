"""What the exports of chat sites share: `conversations.json` or its shards, loose or in a zip."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from ..model import Record
from .documents import items, keys, survey
from .fields import Object, digest, fields, string
from .kinds import Bundled, Unreadable

# No other member is opened: some hold personal data.
_CONVERSATIONS = re.compile(r"(.*/)?conversations(-\d+)?\.json")
_BAD_ZIP = (BadZipFile, zlib.error, EOFError, RuntimeError)


def has_key(path: Path, head: bytes, *wanted: str) -> bool:
    """Whether the first conversation has one of these keys."""
    found = frozenset[str]()
    if not head.startswith(b"PK"):
        found = keys(path, head)
    else:
        try:
            with ZipFile(path) as archive:
                for name in _members(archive)[:1]:
                    with archive.open(name) as file:
                        found = survey(file)
        except _BAD_ZIP:
            return False
    return any(key in found or f"item.{key}" in found for key in wanted)


def conversations(path: Path, records: Callable[[Object], Iterable[Record]]) -> Iterator[Bundled]:
    for conversation in filter(None, map(fields, _items(path))):
        version = digest(conversation)
        yield Bundled(name_of(conversation) or version, version, partial(records, conversation))


def name_of(conversation: Object) -> str:
    return string(conversation.get("conversation_id") or conversation.get("id") or conversation.get("uuid"))


def lineage(leaf: str, parents: dict[str, str]) -> list[str]:
    """From the root to this node. Parents may be missing or form a loop."""
    line: dict[str, None] = {}
    while leaf in parents and leaf not in line:
        line[leaf] = None
        leaf = parents[leaf]
    return list(reversed(line))


def _members(archive: ZipFile) -> list[str]:
    return sorted(filter(_CONVERSATIONS.fullmatch, archive.namelist()))


def _items(path: Path) -> Iterator[object]:
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        if not is_zip:
            yield from items(file)
            return
        try:
            with ZipFile(file) as archive:
                for name in _members(archive):
                    with archive.open(name) as member:
                        yield from items(member)
        except _BAD_ZIP as error:
            raise Unreadable(f"is a damaged zip ({error}): download it again") from None
