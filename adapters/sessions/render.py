"""Turns the records of any format into numbered messages, outputs and a summary."""

import re
from datetime import UTC, datetime
from functools import lru_cache

from msgspec import Struct, field

from overlay.contract import plural

from .echoes import ECHO, asks_ctxfs, is_ours
from .entry import Entry
from .journal import CallRow, MessageRow, Outcome
from .model import Call, Image, Message, Record, Result, Role, Text, Thinking
from .names import excerpt
from .pages import CODE, QUOTE, Page, Pager, Span
from .redact import clean, redact
from .store import Kind, hashed

INLINE_CHARACTERS = 2_000  # Longer results and injected text go to outputs/.
_LISTED = 8  # Files and commands in a summary.
_OPEN_CALLS = 1_000
_PICTURES = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp"}
_OTHER_MEDIA = {"image/svg+xml": "svg", "application/pdf": "pdf"}
_PLAIN_ID = re.compile(r"(?:toolu_|call_|msg_|prt_)?[0-9a-f-]{0,40}|(?:toolu|call|msg|prt)_[A-Za-z0-9]{0,40}")


class OpenCall(Struct):
    number: int
    position: int
    tool: str
    gist: str
    is_command: bool
    changes: list[str]
    origin: str
    is_echo: bool


class RenderState(Struct):
    """What rendering needs to go on where it stopped."""

    page: Page = field(default_factory=Page)
    message: MessageRow = field(default_factory=MessageRow)
    heading: str = ""
    speaker: str = ""
    reply: int = 0  # A hash, as are the keys of `open_calls`.
    calls: int = 0  # In the current message.
    images: int = 0
    last_reply: int = 0
    last_reply_number: int = 0
    open_calls: dict[int, OpenCall] = {}
    prompts: list[int] = []  # The numbers of the messages that a person typed.
    awaits_request: bool = False  # What a fork copied is not what sets it apart.


@lru_cache(256)
def word(text: str) -> str:
    """Outside text, made fit to stand in a heading."""
    return re.sub(r"[^A-Za-z0-9_. -]+", "_", redact(text))[:80]


@lru_cache(256)
def _file_word(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-") or "output"


def _clean_id(id: str) -> str:
    return id if _PLAIN_ID.fullmatch(id) else clean(id)[:200]


def _moment(text: str) -> tuple[float, str] | None:
    """In seconds since 1970, and spelled as `2026-05-23T10:00:00…` in UTC."""
    try:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is not UTC or text[4:17:3] != "--T::":
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
            text = moment.isoformat()
    except (ValueError, OverflowError):
        return None
    return (moment.timestamp(), text) if 1970 < moment.year < 2200 else None


class Renderer:
    def __init__(self, state: RenderState, entry: Entry) -> None:
        self.state, self.entry, self.summary = state, entry, entry.summary
        self.pager = Pager(state.page, entry.texts.add_page)
        self.record_id = ""
        self.time = ""  # The record's, as `_moment` spells it.
        self.answer = ""  # The latest. Only that one is worth an excerpt.

    def add(self, record: Record) -> int:
        """Gives the number of the first message that the record is part of."""
        summary, first = self.summary, 0
        self.record_id, self.time = record.id, ""
        if moment := _moment(record.time):
            seconds, self.time = moment
            self.pager.time = seconds
            if not summary.ended or seconds > summary.ended:
                summary.started, summary.ended = summary.started or seconds, seconds
        for message in record.messages:
            self._add_message(message, record.is_abandoned)
            first = first or summary.messages
        return first

    def flush(self) -> None:
        self._save_message()
        self.summary.answer = excerpt(self.answer) if self.answer else self.summary.answer
        self.state.page = self.pager.page
        if self.state.page.body:
            self.pager.save(self.state.page)

    def _add_message(self, message: Message, is_abandoned: bool) -> None:
        part, state = message.part, self.state
        if isinstance(part, Result):
            self._add_result(part)
            return
        kind, reply = word(message.kind), hashed(message.reply) if message.reply else 0
        speaker = f"{message.role} ({kind})" if kind else str(message.role)
        is_attached = isinstance(part, Image) and message.role is state.message.role is Role.TOOL
        if not is_attached and (not reply or (speaker, reply) != (state.speaker, state.reply)):
            self._begin(message.role, kind, speaker, reply)
        if isinstance(part, Call):
            self._add_call(part)
        elif isinstance(part, Image):
            self._add_image(part)
        elif isinstance(part, Thinking):
            state.message.thinking.append(self._write("Thinking:", clean(part.text)))
        elif message.role in (Role.INJECTED, Role.DAMAGED, Role.TOOL):
            self.summary.damaged += message.role is Role.DAMAGED
            self._write_or_move(clean(part.text), kind or message.role, "")
        else:
            self._add_speech(message.role, part, is_abandoned)

    def _begin(self, role: Role, kind: str, speaker: str, reply: int = 0) -> None:
        self._save_message()
        state, number = self.state, self.summary.messages + 1
        state.speaker, state.reply, state.calls, state.images = speaker, reply, 0, 0
        state.message = MessageRow(
            number, _clean_id(self.record_id), role, kind, self.pager.time if self.time else None
        )
        if role is Role.ASSISTANT:
            if reply and reply == state.last_reply:
                speaker += f", same reply as [{state.last_reply_number}]"
            else:
                state.last_reply, state.last_reply_number = reply, number
        elif role is Role.USER:
            state.prompts.append(number)
        time = self.time and f" · {self.time[:10]} {self.time[11:19]}Z"
        state.heading = f"## [{number}] {speaker}{time}"
        self.summary.messages = number

    def _save_message(self) -> None:
        if self.state.message.number:
            self.entry.journal.append(self.state.message)

    def _add_speech(self, role: Role, part: Text, is_abandoned: bool) -> None:
        text, summary, state = clean(part.text), self.summary, self.state
        is_prompt = role is not Role.ASSISTANT
        joined = self.pager.page.last == summary.messages
        state.message.text.append(self._write("Says:" if joined and not is_prompt else "", text))
        if is_abandoned:
            return
        page = self.pager.page
        if not is_prompt:
            self.answer = text
        elif state.awaits_request or not summary.request:
            summary.request, state.awaits_request = excerpt(text), False
        if not page.opening or (is_prompt and not page.opens_with_prompt):
            page.opening, page.opens_with_prompt = excerpt(text), is_prompt

    def _add_call(self, call: Call) -> None:
        state, number = self.state, self.summary.messages
        state.calls += 1
        tool, origin, arguments = word(call.tool), word(call.origin), clean(call.arguments)
        spans = self._write(f"Call {number}.{state.calls}: {tool}", arguments, CODE)
        self.entry.journal.append(CallRow(number, state.calls, _clean_id(call.id), tool, origin, spans))
        gist = excerpt(clean(call.command) if call.command else arguments, 200)
        changes = [path[:4096] for path in clean(call.changes).split("\n")[: _LISTED + 1]] if call.changes else []
        is_echo = not changes and asks_ctxfs(f"{tool} {origin}", arguments)
        opened = OpenCall(number, state.calls, tool, gist, bool(call.command), changes, origin, is_echo)
        state.open_calls[hashed(call.id)] = opened
        if len(state.open_calls) > _OPEN_CALLS:
            del state.open_calls[next(iter(state.open_calls))]

    def _add_result(self, result: Result) -> None:
        call = self.state.open_calls.pop(hashed(result.call_id), None)
        source = f"call {call.number}.{call.position}: {call.tool}" if call else "an unknown call"
        is_echo = bool(call and call.is_echo) or is_ours(result.text)
        origin = ECHO if is_echo else f", from {call.origin}" if call and call.origin else ""
        tool = call.tool if call else ""
        self._begin(Role.TOOL, tool, f"result of {source}{origin}{', FAILED' if result.failed else ''}")
        title = (f"From {call.origin}: " * bool(call.origin) + call.gist) if call else ""
        self._write_or_move(clean(result.text), tool or "result", title, is_echo)
        if result.subagent:
            self._write(f"The subagent's own session: .locate/{word(result.subagent)}")
        if call:
            self._note_outcome(call, result.failed)

    def _note_outcome(self, call: OpenCall, failed: bool) -> None:
        summary = self.summary
        self.entry.journal.append(Outcome(call.number, call.position, summary.messages, failed))
        if failed and call.is_command:
            summary.failures += 1
            summary.failed_commands = [*summary.failed_commands, (summary.messages, call.gist)][-_LISTED:]
        elif not failed and call.changes:
            files = list(dict.fromkeys([*summary.files_changed, *filter(None, call.changes)]))
            summary.files_changed = files[:_LISTED]
            summary.more_files |= len(files) > _LISTED

    def _add_image(self, image: Image) -> None:
        self.state.images += 1
        extension, data = _PICTURES.get(image.media_type), image.data
        if not extension:  # It may hold text.
            extension, data = (
                _OTHER_MEDIA.get(image.media_type, "bin"),
                redact(data.decode("latin-1")).encode("latin-1"),
            )
        name = f"{self.summary.messages:04}-{self.state.images}.{extension}"
        self._save_file(Kind.IMAGE, name, "", data)
        self._write(f"Attached: [images/{name}](images/{name}), {len(data):,} bytes.")

    def _write_or_move(self, text: str, source: str, title: str, is_echo: bool = False) -> None:
        row = self.state.message
        if len(text) <= INLINE_CHARACTERS or row.output or row.text:
            row.text.append(self._write("" if text else "(empty)", text, CODE))
            return
        body = text.encode()
        row.output = name = f"{row.number:04}-{_file_word(source)}.txt"
        self._save_file(Kind.OUTPUT, name, title or excerpt(text, 200), body, is_echo)
        line_ends = len(body) - len(body.replace(b"\n", b""))  # Twice as quick as `count`.
        lines = plural(line_ends + (not body.endswith(b"\n")), "line")
        self._write(f"Whole text in [outputs/{name}](outputs/{name}): {lines}, {len(body):,} bytes.")

    def _save_file(self, kind: Kind, name: str, title: str, body: bytes, is_echo: bool = False) -> None:
        self.entry.texts.add_file(kind, name, title, self.summary.messages, self.pager.time, body, is_echo)

    def _write(self, label: str, text: str = "", margin: str = QUOTE) -> list[Span]:
        return self.pager.write(self.summary.messages, self.state.heading, label, text, margin)
