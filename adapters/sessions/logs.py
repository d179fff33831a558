"""Reads a log in batches, and tells whether it can go on where it stopped."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from .discovery import Stamp
from .formats.jsonl import MALFORMED
from .formats.kinds import Log, Unreadable
from .history import History
from .model import Message, Record, Role, Summary, Text
from .recognition import LINE_BYTES, open_log
from .store import digest

HEAD_RECORDS = 50  # Within which a session says whose it is.
BAD_CONTENT = (*MALFORMED, LookupError, TypeError, AttributeError, OverflowError, EOFError, zlib.error)
_BATCH_BYTES = 16 * 2**20
_RUN_BYTES = 2**17
_PROBE_BYTES = 4096


class Checkpoint(msgspec.Struct):
    """How far a log was read."""

    format: str = ""
    offset: int = 0
    parser: bytes = b""
    stamp: Stamp = ()
    fingerprint: str = ""


def read_batch(file: BinaryIO, parser: Log, history: History, at: Checkpoint) -> bool:
    """False at the end. It parses a run of lines and then adds them, which suits the processor's caches."""
    end, has_more = at.offset + _BATCH_BYTES, True
    while has_more and at.offset < end:
        records: list[Record] = []
        try:
            has_more = _parse_run(file, parser, at, records, history.summary)
        finally:
            reached, at.offset = at.offset, 0  # If adding fails, the next try starts over.
            for record in records:
                history.add(record)
            at.offset = reached
    return has_more


def _parse_run(file: BinaryIO, parser: Log, at: Checkpoint, records: list[Record], summary: Summary) -> bool:
    end = at.offset + min(_RUN_BYTES, _BATCH_BYTES)
    while at.offset < end:
        if not (line := file.readline(LINE_BYTES)):
            return False
        if len(line) == LINE_BYTES and not line.endswith(b"\n"):
            raise Unreadable(
                f"has a line over the limit of {LINE_BYTES >> 20} MiB at byte {at.offset:,}:"
                " remove that line to see what follows"
            )
        if (parsed := _parse(parser, line)) is None:
            summary.unfinished = True
            return False
        records += parsed
        at.offset += len(line)
    return True


def _parse(parser: Log, line: bytes) -> list[Record] | None:
    """None for a line that its writer may not have finished."""
    try:
        return [] if line.isspace() else list(parser.parse(line))
    except BAD_CONTENT:
        return [Record([Message(Role.DAMAGED, Text(line.decode(errors="replace")))])] if line.endswith(b"\n") else None


def head_of(kind: type[Log], path: Path) -> list[Record]:
    def records(file: BinaryIO, parser: Log) -> Iterator[Record]:
        yield parser.preamble()
        for _ in range(HEAD_RECORDS):
            for record in _parse(parser, file.readline(LINE_BYTES)) or ():
                yield msgspec.structs.replace(record, messages=[])
                if record.cwd and record.session:
                    return

    with open_log(path) as file:
        return list(records(file, kind(path, b"")))


def only_grew(path: Path, at: Checkpoint, stamp: Stamp) -> bool:
    if path.suffix == ".zst":  # It cannot be entered in the middle.
        return False
    is_longer = stamp[0] > at.stamp[0] and stamp[1] == at.stamp[1]
    return stamp == at.stamp or (is_longer and fingerprint(path, at.offset) == at.fingerprint)


def fingerprint(path: Path, offset: int) -> str:
    """Of the first and the last bytes that were read."""
    length = min(offset, _PROBE_BYTES)
    with open(path, "rb", buffering=0) as file:
        return digest(b"".join(os.pread(file.fileno(), length, at) for at in (0, offset - length)))
