"""Claude Code: JSON Lines, with messages in the shape of Anthropic's API."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec

from ..model import Call, Image, Message, Record, Result, Role, Text, Thinking, Usage
from . import tools
from .blocks import injected
from .fields import count
from .jsonl import MALFORMED, decode, decode_any
from .kinds import Log
from .values import as_text

# These repeat other records, or describe the harness and not the conversation.
_BOOKKEEPING = {
    *("progress", "last-prompt", "permission-mode", "mode", "queue-operation", "atis-latch"),
    *("file-history-snapshot", "turn_duration", "deferred_tools_delta", "skill_listing"),
    *("agent_listing_delta", "total_tokens_reminder"),
}
_TITLE_RANKS = {"summary": 0, "ai-title": 1, "custom-title": 2}
# Typed text may follow these tags.
_PREFACE = re.compile(r"\s*<(system-reminder|ide_\w+)>.*?(?:</\1>|\Z)", re.DOTALL)
# These mark all the rest as injected, so a closing tag in a command's output cannot make it pass for typed.
_INJECTED = re.compile(
    r"\s*(?:<(local-command-\w+|command-(?:name|message)|bash-std(?:out|err)|task-notification"
    r"|teammate-message|user-prompt-submit-hook)\b|\[Request interrupted by user)"
)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SPILL = re.compile(r"\s*(?:<persisted-output>\s*)?(?:Output too large .*?)?Full output saved to: (.+)")
_SPILL_BYTES = 64 * 2**20

Content = str | list[dict[str, Any]]
NoObject = list[Any] | str | float | bool | None


class _Usage(msgspec.Struct):
    input_tokens: Any = None
    output_tokens: Any = None
    cache_read_input_tokens: Any = None
    cache_creation_input_tokens: Any = None


class _Body(msgspec.Struct):
    id: str | None = None
    content: Content | None = None
    model: Any = None
    usage: _Usage | NoObject = None


class _Outcome(msgspec.Struct, rename="camel"):
    agent_id: Any = None


class _Line(msgspec.Struct, rename="camel"):
    """The fields in use. The others, such as the second copy of each tool result, are never built."""

    type: str
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    forked_from: Any = None
    session_id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    message: _Body | None = None
    tool_use_result: _Outcome | NoObject = None
    attachment: dict[str, Any] | None = None
    content: Any = None
    hook_errors: Any = None
    summary: str | None = None
    ai_title: str | None = None
    custom_title: str | None = None


_LINE = msgspec.json.Decoder(_Line)


class ClaudeCode(Log):
    name = "Claude Code"

    def __init__(self, path: Path, state: bytes) -> None:
        super().__init__(path, state)
        self.is_subagent = path.name.startswith("agent-")
        stem = path.name.partition(".")[0].removeprefix("agent-")
        self.own_id = stem if self.is_subagent or _UUID.fullmatch(stem) else ""
        above, is_nested, _ = str(path).rpartition("/subagents/")
        self.home = Path(above) if is_nested and self.is_subagent else None  # The folder of its parent session.

    @staticmethod
    def recognises(entry: dict[str, object]) -> bool:
        if "sessionId" in entry:
            return "type" in entry and ("parentUuid" in entry or "uuid" not in entry)
        return entry.keys() >= {"summary", "leafUuid"} or entry.get("type") == "file-history-snapshot"

    def preamble(self) -> Record:
        record = Record(session=self.own_id, parent=self.home.name if self.home else "")
        with suppress(OSError, *MALFORMED):  # The sidecar is optional, and adds only a title.
            if self.is_subagent and isinstance(
                meta := decode_any(self.path.with_suffix(".meta.json").read_bytes()), dict
            ):
                record.title = as_text(meta.get("description", ""))
        return record

    def parse(self, line: bytes) -> list[Record]:
        entry = decode(line, _LINE)
        kind, said_id, messages = entry.type, entry.session_id or "", _messages(entry, line)
        record = Record(messages, entry.uuid or "")
        record.time, record.cwd, record.session = entry.timestamp or "", entry.cwd or "", self.own_id or said_id
        if self.is_subagent:
            record.parent = said_id
        elif isinstance(entry.forked_from, dict):
            record.forked_from = str(entry.forked_from.get("sessionId") or "")
        elif entry.uuid and said_id != record.session:  # A continuation opens with the records of its origin.
            record.forked_from = said_id
        if kind == "assistant" and entry.message and messages:
            record.model, record.usage = _model(entry.message), _usage(entry.message)
        elif kind == "user":
            for message in messages:
                if isinstance(result := message.part, Result):
                    result.text, result.subagent = self._with_spill(result.text, said_id), _subagent(entry)
                elif message.role is Role.USER:
                    record.follows = entry.parent_uuid or ""
        elif kind in _TITLE_RANKS:
            record.title = entry.custom_title or entry.ai_title or entry.summary or ""
            record.title_rank = _TITLE_RANKS[kind]
        return [record]

    def _with_spill(self, text: str, session_id: str) -> str:
        """The path is from the recording machine, so only its last step is used, in the session's own folder."""
        if "Full output saved to: " not in text[:500] or not (match := _SPILL.match(text)):
            return text
        stem = PureWindowsPath(session_id).name if self.is_subagent else self.path.name.partition(".")[0]
        home = self.home or self.path.parent / stem
        with suppress(OSError, ValueError):
            spill = home.parent.resolve() / home.name / "tool-results" / PureWindowsPath(match[1].strip()).name
            if spill.resolve() == spill and spill.is_file() and spill.stat().st_size <= _SPILL_BYTES:
                return spill.read_bytes().decode(errors="replace")
        return f"{text}\n[Only this preview is archived: the whole output was missing, or over 64 MiB.]"


def _subagent(entry: _Line) -> str:
    outcome = entry.tool_use_result
    return outcome.agent_id if isinstance(outcome, _Outcome) and isinstance(outcome.agent_id, str) else ""


def _model(body: _Body) -> str:
    return body.model if isinstance(body.model, str) and body.model != "<synthetic>" else ""


def _usage(body: _Body) -> Usage | None:
    if not isinstance(used := body.usage, _Usage):
        return None
    cached = count(used.cache_read_input_tokens), count(used.cache_creation_input_tokens)
    return Usage(count(used.input_tokens), count(used.output_tokens), *cached)


def _messages(entry: _Line, line: bytes) -> list[Message]:
    if (body := entry.message) and entry.type in ("assistant", "user"):
        messages, content, reply = [], body.content or (), body.id or entry.uuid or ""
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            messages += _block(block, entry, reply)
        return messages
    if entry.type in _BOOKKEEPING or entry.type in _TITLE_RANKS:
        return []
    if entry.type == "attachment" and entry.attachment:
        return list(_attachment(entry.attachment, entry))
    if entry.type == "system" and (entry.content or entry.subtype == "stop_hook_summary"):
        return [injected(entry.subtype or "system", said)] if (said := entry.content or entry.hook_errors) else []
    return [] if entry.subtype in _BOOKKEEPING else [injected(entry.subtype or entry.type, decode_any(line))]


def _block(block: dict[str, Any], entry: _Line, reply: str) -> list[Message]:
    kind = str(block.get("type"))
    if kind.endswith("tool_result"):
        content = block.get("content")
        result = Result(str(block.get("tool_use_id")), _flatten(content), bool(block.get("is_error")))
        if isinstance(content, str):
            return [Message(Role.TOOL, result)]
        return [Message(Role.TOOL, result), *(Message(Role.TOOL, image) for image in _images(content))]
    if "source" in block and (images := _images([block])):
        role = Role.ASSISTANT if entry.type != "user" else Role.INJECTED if entry.is_meta else _prompter(entry)
        return [Message(role, images[0], reply)]
    if entry.type == "user":
        if entry.is_compact_summary or entry.is_meta:
            return [injected("compaction summary" if entry.is_compact_summary else "meta", _block_text(block))]
        return list(_prompt(_block_text(block), entry))
    if kind.endswith("tool_use"):
        return [Message(Role.ASSISTANT, _call(block), reply)]
    if kind in ("thinking", "redacted_thinking"):
        thought = block.get("thinking")
        return [Message(Role.ASSISTANT, Thinking(as_text(thought)), reply)] if thought else []
    return [Message(Role.ASSISTANT, Text(text), reply)] if (text := _block_text(block)) else []


def _call(block: dict[str, Any]) -> Call:
    arguments = block.get("input")
    call = tools.call(block.get("id"), block.get("name"), arguments, block.get("server_name"))
    if call.tool == "NotebookEdit" and isinstance(arguments, dict):
        call.changes = as_text(arguments.get("notebook_path", ""))
    return call


def _prompt(text: str, entry: _Line) -> Iterator[Message]:
    """Split the tags that the harness puts first from what was typed after them."""
    start = 0
    while match := _PREFACE.match(text, start):
        yield injected(match[1], match[0].strip())
        start = match.end()
    rest = text[start:].lstrip("\n") if start else text
    if match := _INJECTED.match(rest):
        yield injected(match[1] or "interruption", rest)
    elif rest.strip():
        yield Message(_prompter(entry), Text(rest), entry.uuid or "")


def _attachment(attachment: dict[str, Any], entry: _Line) -> Iterator[Message]:
    kind = str(attachment.get("type"))
    if kind == "queued_command":
        text = _flatten(attachment.get("prompt"))
        if attachment.get("commandMode", "prompt") == "prompt" and not attachment.get("isMeta"):
            yield from _prompt(text, entry)
            yield from (Message(_prompter(entry), one, entry.uuid or "") for one in _images(attachment.get("prompt")))
        else:
            yield injected(str(attachment.get("commandMode", kind)), text)
    elif kind == "hook_success":
        if attachment.get("content"):  # The rest never reached the model.
            yield injected(kind, attachment["content"])
    elif kind not in _BOOKKEEPING:
        yield injected(kind, {key: value for key, value in attachment.items() if key != "type"})


def _prompter(entry: _Line) -> Role:
    return Role.TASK if entry.is_sidechain else Role.USER


def _images(content: object) -> list[Image]:
    images = []
    for block in content if isinstance(content, list) else ():
        match block:
            case {"source": {"type": "base64", "media_type": str(media_type), "data": str(data)}}:
                with suppress(ValueError):  # `_block_text` still names it.
                    images.append(Image(media_type, base64.b64decode(data)))
    return images


def _flatten(content: object) -> str:
    if not isinstance(content, list):
        return "" if content is None else as_text(content)
    return "\n".join(_block_text(block) for block in content)


def _block_text(block: object) -> str:
    if isinstance(block, dict) and block.get("type") == "text" and isinstance(text := block.get("text"), str):
        return text
    match block:
        case {"type": kind, "source": {"type": "base64", "media_type": media_type}}:
            return f"[{kind} ({media_type})]"
    return as_text(block)
