"""Brings one transcript's rows up to date, reading only what was appended."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import msgspec

from .discovery import Stamp
from .formats.jsonl import MALFORMED
from .formats.kinds import Bundle, Log, Unreadable
from .model import Message, Record, Role, Text
from .names import project_name, session_id
from .recognition import open_log, recognise
from .render import Renderer, RenderState
from .store import Entry, digest

LINE_BYTES = 128 * 2**20
_BATCH_BYTES = 16 * 2**20  # Between commits.
_PROBE_BYTES = 4096
_PROBE_LINES = 50


class Checkpoint(msgspec.Struct):
    format: str = ""
    offset: int = 0
    stamp: Stamp | None = None  # Of the file when it was last read to its end.
    parser: bytes = b""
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
        path = Path(self.entry.path)
        self.entry.summary.problem, self.entry.summary.unfinished = "", False
        try:
            if (kind := recognise(path, False)) and issubclass(kind, Log):
                self._read_log(kind, path)
            elif kind:
                self._read_bundle(kind, path)
        except (Unreadable, OSError, *MALFORMED) as error:
            self.entry.summary.problem = str(error)
        self._commit(done=True)

    def _read_bundle(self, kind: type[Bundle], path: Path) -> None:
        for session in kind.sessions(path):
            name = f"{path}#/{digest(f'{path}{session.key}'.encode())}"
            Entry(self.entry.writer, name).clear()
            part = Ingest(Entry(self.entry.writer, name), self.stamp, self.advance)
            renderer = Renderer(part.entry.summary, part.at.render, part.entry)
            for record in session.records():
                renderer.add(record)
            renderer.flush()
            part._commit(done=True)

    def _read_log(self, kind: type[Log], path: Path) -> None:
        with open_log(path) as file:
            parser = kind(path, self.at.parser)
            renderer = Renderer(self.entry.summary, self.at.render, self.entry)
            renderer.add(parser.preamble())
            if self.at.offset:
                file.seek(self.at.offset)
            while self._read_batch(file, parser, renderer):
                self.advance(0)
            renderer.flush()
            self.at.parser = parser.save()

    def _read_batch(self, file: BinaryIO, parser: Log, renderer: Renderer) -> bool:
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
                records = [] if line.isspace() else list(parser.parse(line))
            except MALFORMED:
                if not whole:  # Its writer may not have finished.
                    self.entry.summary.unfinished = True
                    return False
                records = [Record([Message(Role.DAMAGED, Text(line.decode(errors="replace")))])]
            for record in records:
                renderer.add(record)
            self.at.offset += len(line)
        return True

    def _commit(self, done: bool) -> None:
        summary = self.entry.summary
        if summary.messages and self.at.named_from != (summary.cwd, summary.started):
            self.at.named_from = (summary.cwd, summary.started)
            self.entry.claim_names(project_name(summary.cwd), session_id(self.entry.path, summary.started))
        if done:
            self.at.stamp = self.stamp
        self.entry.commit(msgspec.msgpack.encode(self.at), str(self.stamp) if done else "")
