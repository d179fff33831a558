"""Opens a file, and tells its format from its content."""

import io
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import zstandard

from .formats import BUNDLES, LOGS
from .formats.documents import keys
from .formats.jsonl import MALFORMED, decode_any
from .formats.kinds import Bundle, Log, Unreadable

LINE_BYTES = 128 * 2**20
_HEAD_BYTES = 2**16
_PROBE_LINES = 50
_TRANSCRIPT_NAME = re.compile(r".*\.(jsonl|zst|db)|(conversations|trajectory|session-).*")
_TRANSCRIPT_KEY = re.compile(rb'"(?:messages|chat_messages|mapping)"\s*:\s*[\[{]|"role"\s*:\s*"(?:user|assistant)"')


def open_log(path: Path) -> BinaryIO:
    file = open(path, "rb", buffering=2**16)  # noqa: SIM115 (the caller closes it)
    if path.suffix != ".zst":
        return file
    return io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))


def recognise(path: Path, is_named_in_config: bool) -> type[Log] | type[Bundle] | None:
    """None for a file that does not claim to be a transcript, or whose first record is still being written."""
    with open_log(path) as file:
        head = file.read(_HEAD_BYTES)
    if path.suffix != ".zst":
        keys.cache_clear()
        for bundle in BUNDLES.values():
            if bundle.recognises(path, head):
                return bundle
    is_lines = path.suffix not in (".json", ".zip", ".db")
    if path.suffix == ".zip" and not zipfile.is_zipfile(path):
        raise Unreadable("is not a whole zip file: download it again")
    if not (is_named_in_config or _TRANSCRIPT_NAME.fullmatch(path.name) or _TRANSCRIPT_KEY.search(head)):
        return None
    has_begun = not is_lines and bool(head)
    with open_log(path) as file:
        for _ in range(_PROBE_LINES):
            line = file.readline(LINE_BYTES if is_lines else _HEAD_BYTES)
            with suppress(*MALFORMED):
                if isinstance(entry := decode_any(line), dict):
                    for log in LOGS.values():
                        if log.recognises(entry):
                            return log
                has_begun = True
            if b"}\r{" in line:
                raise Unreadable("ends its lines with a carriage return alone: save it with line feeds")
            opening = line.lstrip()[:1]
            has_begun |= opening not in (b"", b"{") or (opening == b"{" and line.endswith(b"\n"))
    if has_begun:
        raise Unreadable("is in no known format: move it, or leave it out of `paths`")
    return None
