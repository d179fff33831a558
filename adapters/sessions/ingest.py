"""Brings one transcript's rows up to date, reading only what was appended."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from .discovery import Stamp
from .formats import PARSERS, Parser
from .formats.jsonl import MALFORMED, decode_any
from .model import Message, Record, Role, Text
from .names import project_name, session_id
from .render import Renderer, RenderState
from .store import Entry, digest

LINE_BYTES = 128 * 2**20
_BATCH_BYTES = 16 * 2**20  # Between commits.
_PROBE_BYTES = 4096
_PROBE_LINES = 50


class Unreadable(Exception):
    """The rest of a transcript cannot be read as it is."""


class Checkpoint(msgspec.Struct):
    format: str = ""
    offset: int = 0
    stamp: Stamp | None = None  # Of the file when it was last read to its end.
    fingerprint: str = ""
    named_from: tuple[str, float | None] | None = None
    render: RenderState = msgspec.field(default_factory=RenderState)


class Ingest:
    def __init__(self, entry: Entry, stamp: Stamp, advance: Callable[[int], None]) -> None:
        """`advance` hears how many bytes each batch covered. It may raise to stop the work."""
        self.entry = entry
        self.stamp = stamp
        self.advance = advance
        self.at = msgspec.msgpack.decode(entry.state, type=Checkpoint) if entry.state else Checkpoint()

    def run(self) -> None:
        try:
            with open(self.entry.path, "rb", buffering=2**16) as file:
                self._read(file)
        except Unreadable as error:
            self.entry.summary.problem = str(error)
        except OSError as error:
            self.entry.summary.problem = f"cannot be read: {error.strerror}"
            self._commit(done=False)  # So it is tried again.
            return
        self._commit(done=True)

    def _read(self, file: BinaryIO) -> None:
        if self.at.offset and self._was_rewritten(file):
            self.entry.clear()
            self.at = Checkpoint()
        self.entry.summary.problem, self.entry.summary.unfinished = "", False
        self.at.format = self.at.format or _recognise(file)
        if not self.at.format:
            return
        parser = PARSERS[self.at.format](Path(self.entry.path))
        renderer = Renderer(self.entry.summary, self.at.render, self.entry)
        renderer.add(parser.preamble())
        file.seek(self.at.offset)
        while True:
            start = self.at.offset
            try:
                more = self._read_batch(file, parser, renderer)
            finally:
                renderer.flush()
                self.at.fingerprint = self._fingerprint(file)
            if not more:
                return
            self._commit(done=False)
            self.advance(self.at.offset - start)

    def _read_batch(self, file: BinaryIO, parser: Parser, renderer: Renderer) -> bool:
        end = self.at.offset + _BATCH_BYTES
        while self.at.offset < end:
            if not (line := file.readline(LINE_BYTES)):
                return False
            whole = line.endswith(b"\n")
            if not whole and len(line) == LINE_BYTES:
                raise Unreadable(
                    f"has a line over the limit of {LINE_BYTES >> 20} MiB at byte {self.at.offset:,}:"
                    " remove that line to see what follows"
                )
            try:
                record = Record() if line.isspace() else parser.parse(line)
            except MALFORMED:
                if not whole:  # Its writer may not have finished.
                    self.entry.summary.unfinished = True
                    return False
                record = Record([Message(Role.DAMAGED, Text(line.decode(errors="replace")))])
            renderer.add(record)
            self.at.offset += len(line)
        return True

    def _was_rewritten(self, file: BinaryIO) -> bool:
        old, new = self.at.stamp, self.stamp
        if old and old != new and (old.inode != new.inode or old.size >= new.size):
            return True
        return self._fingerprint(file) != self.at.fingerprint

    def _fingerprint(self, file: BinaryIO) -> str:
        """Of the first and the last bytes that were read."""
        length = min(self.at.offset, _PROBE_BYTES)
        return digest(b"".join(os.pread(file.fileno(), length, at) for at in (0, self.at.offset - length)))

    def _commit(self, done: bool) -> None:
        summary = self.entry.summary
        if summary.messages and self.at.named_from != (summary.cwd, summary.started):
            self.at.named_from = (summary.cwd, summary.started)
            self.entry.claim_names(project_name(summary.cwd), session_id(self.entry.path, summary.started))
        if done:
            self.at.stamp = self.stamp
        self.entry.commit(msgspec.msgpack.encode(self.at), str(self.stamp) if done else "")


def _recognise(file: BinaryIO) -> str:
    """The name of the file's format, or nothing while its first record is still being written."""
    begun = False
    for _ in range(_PROBE_LINES):
        line = file.readline(LINE_BYTES)
        with suppress(*MALFORMED):
            if isinstance(entry := decode_any(line), dict):
                for name, parser in PARSERS.items():
                    if parser.recognises(entry):
                        return name
            begun = True
        opening = line.lstrip()[:1]
        begun |= opening not in (b"", b"{") or (opening == b"{" and line.endswith(b"\n"))
    if begun:
        raise Unreadable(f"is in no known format ({', '.join(PARSERS)}): leave it out of `paths`")
    return ""
