"""Gemini CLI: one JSON object, or a log of edits to it. What an edit drops is kept."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ..model import Call, Message, Record, Result, Role, Text
from .blocks import injected, messages, result, thinking
from .documents import document, keys
from .fields import Object, apart, count, digest, fields, line_object, listed, moment, said, string, usage_with_cache
from .kinds import Bundle, Bundled, Log
from .tools import call

_INJECTED = re.compile(r"\s*<(session_context|hook_context|state_snapshot|scratchpad)>")
_REFERENCED = "--- Content from referenced files ---"
_EXIT = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)


class _State(msgspec.Struct):
    is_subagent: bool = False
    history: dict[str, str] = {}  # The messages that the model still sees, each with the id of its first record.
    shown: dict[str, str] = {}  # For each part's digest, the record that showed it last.


class GeminiLog(Log):
    name = "Gemini CLI"

    def __init__(self, path: Path, state: bytes) -> None:
        self.path = path
        self.state = msgspec.json.decode(state or b"{}", type=_State)

    @staticmethod
    def recognises(entry: dict[str, object]) -> bool:
        return entry.keys() >= {"sessionId", "projectHash"}

    def save(self) -> bytes:
        return msgspec.json.encode(self.state)

    def preamble(self) -> Record:
        for folder in self.path.parents[:2]:
            if folder.name == "chats":
                with suppress(OSError):  # Older versions do not write it.
                    return Record(cwd=(folder.parent / ".project_root").read_text("utf-8", "replace").strip())
        return Record()

    def parse(self, line: bytes) -> Iterator[Record]:
        entry = line_object(line)
        if "$rewindTo" in entry:
            yield self._rewind(digest(entry["$rewindTo"]))
        elif "$set" in entry or self.recognises(entry):
            yield from self.update(fields(entry, "$set") or entry)
        else:
            yield from self._add(entry)

    def update(self, changes: Object) -> Iterator[Record]:
        state = self.state
        record = Record(session=string(changes.get("sessionId")), time=moment(changes.get("startTime")))
        if changes.get("kind") == "subagent":
            state.is_subagent = True
            record.parent = self.path.parent.name if self.path.parent.parent.name == "chats" else ""
        record.title = "" if state.is_subagent else string(changes.get("summary"))
        yield record
        if "messages" not in changes:
            return
        entries = [fields(entry) or {"content": entry} for entry in listed(changes["messages"])]
        kept = {digest(entry.get("id")) for entry in entries}
        is_rewrite = not kept >= state.history.keys()
        if is_rewrite:
            state.history = {key: name for key, name in state.history.items() if key in kept}
            yield Record([injected("compaction", "The model's history was replaced here. It is kept above.")])
        for entry in entries:
            yield from self._add(entry, is_rewrite)

    def _rewind(self, target: str) -> Record:
        order = list(self.state.history)
        dropped = [self.state.history.pop(key) for key in order[order.index(target) if target in order else 0 :]]
        return Record(rewinds_to=next(filter(None, dropped), ""))

    def _add(self, entry: Object, may_be_copy: bool = False) -> Iterator[Record]:
        """A rewritten history repeats messages under new ids, and every result is written twice or more."""
        state, key = self.state, digest(entry.get("id"))
        is_edit = key in state.history
        first = state.history.get(key, "")
        for record in apart(self._record(entry)):
            if record.messages:
                message = record.messages[0]
                mark, is_unique = _mark(message)
                if mark in state.shown and (is_unique or may_be_copy or (is_edit and record.id == first)):
                    first = first or ("" if is_unique else state.shown[mark])
                    continue
                if is_edit and record.id == entry.get("id"):
                    record.id += f":{mark}"
                state.shown[mark] = record.id = record.id.encode(errors="replace").decode()
                first = first or record.id
            yield record
        state.history[key] = first

    def _record(self, entry: Object) -> Record:
        name, kind, content = string(entry.get("id")), string(entry.get("type")), entry.get("content")
        record = Record(id=name, time=moment(entry.get("timestamp")), model=string(entry.get("model")))
        if kind == "user":
            record.messages = list(_prompt(Role.TASK if self.state.is_subagent else Role.USER, content, name))
        elif kind == "gemini":
            record.messages = list(_reply(entry, name))
            if tokens := fields(entry, "tokens"):
                output = count(tokens.get("output")) + count(tokens.get("thoughts"))
                record.usage = usage_with_cache(tokens.get("input"), output, tokens.get("cached"))
        elif kind in ("info", "warning", "error"):
            record.messages = messages(Role.INJECTED, content, kind=kind)
        else:
            record.messages = [injected(kind or "unknown record", entry)]
        return record


class GeminiDocument(Bundle):
    name = "Gemini CLI (JSON)"

    @staticmethod
    def recognises(path: Path, head: bytes) -> bool:
        return keys(path) >= {"sessionId", "projectHash", "messages"}

    @staticmethod
    def sessions(path: Path) -> Iterator[Bundled]:
        log, session = GeminiLog(path, b""), document(path)
        yield Bundled(string(session.get("sessionId")), "", lambda: [log.preamble(), *log.update(session)])


def _mark(message: Message) -> tuple[str, bool]:
    """What tells a part from others, and whether a second part with that mark must be a copy."""
    match message.part:
        case Call(id=name, tool=tool) if name != tool:
            return digest("call", name), True
        case Result(call_id=name) if re.search(r"\d|__", name):  # Without an id, this is the tool's name.
            return digest("result", name), True
    return said(message), message.role is Role.TOOL and not isinstance(message.part, Result)


def _prompt(role: Role, content: object, name: str) -> Iterator[Message]:
    is_referenced = False
    for message in messages(role, content, name):
        if isinstance(message.part, Text):
            text = message.part.text
            is_referenced = is_referenced or text.strip() == _REFERENCED
            if is_referenced:
                message = Message(Role.INJECTED, message.part, name, "referenced files")
            elif match := _INJECTED.match(text):
                message = injected(match[1], text)
        yield message


def _reply(entry: Object, name: str) -> Iterator[Message]:
    for thought in map(fields, listed(entry.get("thoughts"))):
        yield from thinking([thought.get("subject") or None, thought.get("description")], name)
    yield from messages(Role.ASSISTANT, entry.get("content"), name)
    tools = [fields(tool) for tool in listed(entry.get("toolCalls"))]
    for tool in tools:
        yield Message(Role.ASSISTANT, call(tool.get("id"), tool.get("name"), tool.get("args")), name)
    for tool in tools:
        failed = tool.get("status") in ("error", "cancelled")
        if answer := tool.get("result") or (tool.get("resultDisplay") if failed else None):
            for message in result(tool.get("id"), answer, failed, tool.get("agentId")):
                if isinstance(message.part, Result) and tool.get("name") == "run_shell_command":
                    message.part.failed |= bool(_EXIT.search(message.part.text[-500:]))
                yield message
