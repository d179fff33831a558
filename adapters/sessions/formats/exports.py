"""What the exports of chat sites share: `conversations.json` or its shards, loose or in a zip."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from ..model import Image, Record
from .documents import items, keys, survey
from .fields import Object, digest, fields, string
from .images import image_file
from .kinds import Bundled, Unreadable

# No other member is opened: some hold personal data.
_CONVERSATIONS = re.compile(r"(.*/)?conversations(-\d+)?\.json")
_ASSET = re.compile(r"file[-_][A-Za-z0-9]+")
_BAD_ZIP = (BadZipFile, zlib.error, EOFError, RuntimeError)


def has_key(path: Path, head: bytes, *wanted: str) -> bool:
    """Whether the first conversation has one of these keys."""
    found = frozenset[str]()
    if not head.startswith(b"PK"):
        found = keys(path)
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


@contextmanager
def assets(path: Path) -> Iterator[Callable[[str], Image | None]]:
    """Finds the image in the zip, or beside the loose file, whose name starts with an id such as `file-abc`."""

    def image(name: str) -> Image | None:
        with suppress(OSError, *_BAD_ZIP):
            return image_file(files[name]) if name in files else None
        return None

    with ExitStack() as stack:
        found: list[Path | zipfile.Path]
        if zipfile.is_zipfile(path):
            archive = stack.enter_context(ZipFile(path))
            found = [zipfile.Path(archive, name) for name in archive.namelist()]
        else:
            found = [file for file in path.parent.glob("file[-_]*") if not file.is_symlink()]
        files = {match[0]: file for file in found if (match := _ASSET.match(file.name))}
        yield image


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
