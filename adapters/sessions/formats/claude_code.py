"""Claude Code: JSON Lines, with messages in the shape of Anthropic's API."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from ..model import Call, Message, Record, Result, Role, Text, Thinking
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
_EDITORS = {"Edit", "MultiEdit", "Write", "NotebookEdit"}
# Typed text may follow these tags.
_PREFACE = re.compile(r"\s*<(system-reminder|ide_\w+)>.*?(?:</\1>|\Z)", re.DOTALL)
# These mark all the rest as injected, so a closing tag in a command's output cannot make it pass for typed.
_INJECTED = re.compile(
    r"\s*(?:<(local-command-\w+|command-(?:name|message)|bash-std(?:out|err)|task-notification"
    r"|teammate-message|user-prompt-submit-hook)\b|\[Request interrupted by user)"
)

Content = str | list[dict[str, Any]]


class _Body(msgspec.Struct):
    id: str | None = None
    content: Content | None = None


class _Line(msgspec.Struct, rename="camel"):
    """The fields in use. The others, such as the second copy of each tool result, are never built."""

    type: str
    subtype: str | None = None
    uuid: str | None = None
    session_id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    message: _Body | None = None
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
        self.parent_known = False

    @staticmethod
    def recognises(entry: dict[str, object]) -> bool:
        if "sessionId" in entry:
            return "type" in entry and ("parentUuid" in entry or "uuid" not in entry)
        return entry.keys() >= {"summary", "leafUuid"} or entry.get("type") == "file-history-snapshot"

    def preamble(self) -> Record:
        try:
            sidecar = decode_any(self.path.with_suffix(".meta.json").read_bytes())
        except (OSError, *MALFORMED):  # It is optional, and adds only a title.
            return Record()
        return Record(title=as_text(sidecar.get("description", "")) if isinstance(sidecar, dict) else "")

    def parse(self, line: bytes) -> list[Record]:
        entry = decode(line, _LINE)
        record = Record(id=entry.uuid or "", time=entry.timestamp or "", cwd=entry.cwd or "")
        if self.is_subagent and entry.session_id and not self.parent_known:
            record.parent, self.parent_known = self._parent(entry.session_id), True
        if entry.type in _TITLE_RANKS:
            record.title = entry.custom_title or entry.ai_title or entry.summary or ""
            record.title_rank = _TITLE_RANKS[entry.type]
        elif entry.type not in _BOOKKEEPING:
            record.messages = list(_messages(entry, line))
        return [record]

    def _parent(self, session_id: str) -> str:
        for folder in self.path.parents:
            if folder.name == "subagents":
                return f"{folder.parent}.jsonl"
        return f"{self.path.parent}/{session_id}.jsonl"


def _messages(entry: _Line, line: bytes) -> Iterator[Message]:
    if entry.type in ("user", "assistant") and entry.message:
        content = entry.message.content or []
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            yield from _block(block, entry, entry.message.id or entry.uuid or "")
    elif entry.type == "attachment" and entry.attachment:
        yield from _attachment(entry.attachment, entry)
    elif entry.type == "system" and (entry.content or entry.subtype == "stop_hook_summary"):
        if said := entry.content or entry.hook_errors:
            yield _injected(entry.subtype or "system", said)
    elif entry.subtype not in _BOOKKEEPING:
        yield _injected(entry.subtype or entry.type, decode_any(line))


def _block(block: dict[str, Any], entry: _Line, reply: str) -> Iterator[Message]:
    kind = str(block.get("type"))
    if kind.endswith("tool_result"):
        result = Result(str(block.get("tool_use_id")), _flatten(block.get("content")))
        result.failed = bool(block.get("is_error"))
        yield Message(Role.TOOL, result)
    elif entry.type == "user":
        if entry.is_compact_summary or entry.is_meta:
            yield _injected("compaction summary" if entry.is_compact_summary else "meta", _flatten([block]))
        else:
            yield from _prompt(_flatten([block]), entry)
    elif kind.endswith("tool_use"):
        yield Message(Role.ASSISTANT, _call(block), reply)
    elif kind in ("thinking", "redacted_thinking"):
        if thought := block.get("thinking"):
            yield Message(Role.ASSISTANT, Thinking(as_text(thought)), reply)
    elif text := _flatten([block]):
        yield Message(Role.ASSISTANT, Text(text), reply)


def _call(block: dict[str, Any]) -> Call:
    arguments = block.get("input", {})
    call = Call(str(block.get("id")), str(block.get("name")), as_text(arguments))
    if isinstance(arguments, dict):
        if call.tool == "Bash":
            call.command = as_text(arguments.get("command", ""))
        elif call.tool in _EDITORS:
            call.changes = as_text(arguments.get("file_path") or arguments.get("notebook_path", ""))
    return call


def _prompt(text: str, entry: _Line) -> Iterator[Message]:
    """Split the tags that the harness puts first from what was typed after them."""
    start = 0
    while match := _PREFACE.match(text, start):
        yield _injected(match[1], match[0].strip())
        start = match.end()
    rest = text[start:].lstrip("\n") if start else text
    if match := _INJECTED.match(rest):
        yield _injected(match[1] or "interruption", rest)
    elif rest.strip():
        yield Message(Role.TASK if entry.is_sidechain else Role.USER, Text(rest), entry.uuid or "")


def _attachment(attachment: dict[str, Any], entry: _Line) -> Iterator[Message]:
    kind = str(attachment.get("type"))
    if kind == "queued_command":
        text = _flatten(attachment.get("prompt"))
        if attachment.get("commandMode", "prompt") == "prompt" and not attachment.get("isMeta"):
            yield from _prompt(text, entry)
        else:
            yield _injected(str(attachment.get("commandMode", kind)), text)
    elif kind == "hook_success":
        if attachment.get("content"):  # The rest never reached the model.
            yield _injected(kind, attachment["content"])
    elif kind not in _BOOKKEEPING:
        yield _injected(kind, {key: value for key, value in attachment.items() if key != "type"})


def _injected(kind: str, value: object) -> Message:
    return Message(Role.INJECTED, Text(as_text(value)), kind=kind)


def _flatten(content: object) -> str:
    if not isinstance(content, list):
        return "" if content is None else as_text(content)
    return "\n".join(_block_text(block) for block in content)


def _block_text(block: object) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": kind, "source": {"type": "base64", "media_type": media_type}}:
            return f"[{kind} ({media_type}): only in the original transcript]"
    return as_text(block)
