"""Turns the records of any format into numbered messages, outputs and a summary."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Protocol

from msgspec import Struct, field

from overlay.contract import plural, visible

from .model import Call, Image, Message, Record, Result, Role, Summary, Text, Thinking
from .pages import CODE, QUOTE, Page, Pager
from .redact import redact

INLINE_CHARACTERS = 2_000  # Longer results and injected text go to outputs/.
_LISTED = 8  # Files and commands in a summary.
_OPEN_CALLS = 1_000


class Sink(Protocol):
    def is_new(self, record_id: str, number: int) -> bool: ...
    def save_page(self, page: Page) -> None: ...
    def save_output(self, name: str, output: Page) -> None: ...


class OpenCall(Struct):
    label: str
    tool: str
    gist: str
    is_command: bool
    changes: str


class RenderState(Struct):
    """What rendering needs to go on where it stopped."""

    page: Page = field(default_factory=Page)
    heading: str = ""
    speaker: str = ""
    reply: str = ""
    calls: int = 0  # In the current message.
    last_reply: str = ""
    last_reply_number: int = 0
    open_calls: dict[str, OpenCall] = {}


def clean(text: str) -> str:
    """The only way by which a transcript's text reaches the store."""
    return visible(redact(text))


def excerpt(text: str, length: int = 400) -> str:
    line = " ".join(text[: length * 2].split())
    return line if len(line) <= length and len(text) <= length * 2 else line[:length] + "…"


@lru_cache(256)
def _word(text: str) -> str:
    """Outside text, made fit to stand in a heading."""
    return re.sub(r"[^A-Za-z0-9_. -]+", "_", redact(text))[:80]


def _moment(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


class Renderer:
    def __init__(self, summary: Summary, state: RenderState, sink: Sink) -> None:
        self.summary = summary
        self.state = state
        self.sink = sink
        self.pager = Pager(state.page, sink.save_page)

    def add(self, record: Record) -> None:
        summary = self.summary
        if record.cwd and not summary.cwd:
            summary.cwd = clean(record.cwd)[:4096]
        summary.parent = summary.parent or visible(record.parent)
        if record.title and record.title_rank >= summary.title_rank:
            summary.title, summary.title_rank = excerpt(clean(record.title)), record.title_rank
        if not record.messages or (record.id and not self.sink.is_new(record.id, summary.messages + 1)):
            return
        if moment := _moment(record.time):
            summary.ended = self.pager.time = moment.timestamp()
            summary.started = summary.started or summary.ended
        for message in record.messages:
            self._add_message(message, moment)

    def flush(self) -> None:
        self.state.page = self.pager.page
        if self.state.page.body:
            self.sink.save_page(self.state.page)

    def _add_message(self, message: Message, moment: datetime | None) -> None:
        part = message.part
        if isinstance(part, Result):
            self._add_result(part, moment)
            return
        speaker = f"{message.role} ({_word(message.kind)})" if message.kind else message.role.value
        if not message.reply or (speaker, message.reply) != (self.state.speaker, self.state.reply):
            self._begin(speaker, moment, message.reply)
        if isinstance(part, Call):
            self._add_call(part)
        elif isinstance(part, Image):
            self._write(f"Image ({_word(part.media_type)})")
        elif isinstance(part, Thinking):
            self._write("Thinking:", clean(part.text))
        elif message.role in (Role.INJECTED, Role.DAMAGED):
            self.summary.damaged += message.role is Role.DAMAGED
            self._write_or_move(clean(part.text), _word(message.kind or message.role), "")
        else:
            self._add_speech(message.role, part)

    def _begin(self, speaker: str, moment: datetime | None, reply: str = "") -> None:
        state, number = self.state, self.summary.messages + 1
        state.speaker, state.reply, state.calls = speaker, visible(reply), 0
        if speaker == Role.ASSISTANT:
            if reply and reply == state.last_reply:
                speaker += f", same reply as [{state.last_reply_number}]"
            else:
                state.last_reply, state.last_reply_number = state.reply, number
        time = f" · {moment.isoformat(' ')[:19]}Z" if moment else ""
        state.heading = f"## [{number}] {speaker}{time}"
        self.summary.messages = number

    def _add_speech(self, role: Role, part: Text) -> None:
        text, summary = clean(part.text), self.summary
        is_prompt = role is not Role.ASSISTANT
        joined = self.pager.page.last == summary.messages
        self._write("Says:" if joined and not is_prompt else "", text)
        gist, page = excerpt(text), self.pager.page
        if is_prompt:
            summary.request = summary.request or gist
        else:
            summary.answer = gist
        if not page.opening or (is_prompt and not page.opens_with_prompt):
            page.opening, page.opens_with_prompt = gist, is_prompt

    def _add_call(self, call: Call) -> None:
        state = self.state
        state.calls += 1
        label, tool = f"{self.summary.messages}.{state.calls}", _word(call.tool)
        arguments = clean(call.arguments)
        self._write(f"Call {label}: {tool}", arguments, CODE)
        gist = excerpt(clean(call.command) if call.command else arguments, 200)
        changes = call.changes and clean(call.changes)[:4096]
        state.open_calls[visible(call.id)] = OpenCall(label, tool, gist, bool(call.command), changes)
        if len(state.open_calls) > _OPEN_CALLS:
            del state.open_calls[next(iter(state.open_calls))]

    def _add_result(self, result: Result, moment: datetime | None) -> None:
        call = self.state.open_calls.pop(visible(result.call_id), None)
        source = f"call {call.label}: {call.tool}" if call else "an unknown call"
        self._begin(f"result of {source}{', FAILED' if result.failed else ''}", moment)
        self._write_or_move(clean(result.text), call.tool if call else "result", call.gist if call else "")
        if call:
            self._note_outcome(call, result.failed)

    def _note_outcome(self, call: OpenCall, failed: bool) -> None:
        summary = self.summary
        if failed and call.is_command:
            summary.failures += 1
            summary.failed_commands = [*summary.failed_commands, (summary.messages, call.gist)][-_LISTED:]
        elif not failed and call.changes and call.changes not in summary.files_changed:
            if len(summary.files_changed) < _LISTED:
                summary.files_changed.append(call.changes)
            else:
                summary.more_files = True

    def _write_or_move(self, text: str, source: str, title: str) -> None:
        if len(text) <= INLINE_CHARACTERS:
            self._write("" if text else "(empty)", text, CODE)
            return
        number, body = self.summary.messages, bytearray(text.encode())
        name = f"{number:04}-{re.sub('[^a-z0-9]+', '-', source.lower()).strip('-') or 'output'}.txt"
        title = title or excerpt(text, 200)
        self.sink.save_output(name, Page(number, number, number, self.summary.ended, title, body=body))
        lines = plural(body.count(b"\n") + (not body.endswith(b"\n")), "line")
        self._write(f"Whole text in [outputs/{name}](outputs/{name}): {lines}, {len(body):,} bytes.")

    def _write(self, label: str, text: str = "", margin: str = QUOTE) -> None:
        self.pager.write(self.summary.messages, self.state.heading, label, text, margin)
