"""Plain lists of OpenAI or Anthropic messages: an array, a request body, a log with its response, or JSON Lines."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from ..model import Message, Record, Role, Text, Usage
from .blocks import injected, messages, result, thinking
from .documents import MAX_CHARACTERS, items, keys
from .fields import Object, count, digest, fields, line_object, listed, moment, said, string, usage_with_cache, without
from .jsonl import MALFORMED
from .kinds import Bundle, Bundled, Log, Unreadable
from .tools import call


class MessageLines(Log):
    """One message to a line."""

    name = "API messages (JSON Lines)"

    def __init__(self, path: Path, state: bytes) -> None:
        self.path = path
        self.lines = int(state or 0)

    @staticmethod
    def recognises(entry: dict[str, object]) -> bool:
        return (
            "role" in entry and entry.get("type", "message") == "message" and bool({"content", "tool_calls"} & {*entry})
        )

    def save(self) -> bytes:
        return b"%d" % self.lines

    def parse(self, line: bytes) -> Iterator[Record]:
        self.lines += 1
        yield _record(line_object(line), f"reply-{self.lines}")


class MessageList(Bundle):
    name = "API messages"

    @staticmethod
    def recognises(path: Path, head: bytes) -> bool:
        found = keys(path)
        return any(
            f"{at}.role" in found and (f"{at}.content" in found or f"{at}.tool_calls" in found)
            for at in ("item", "messages.item", "item.messages.item", "request.messages.item")
        )

    @staticmethod
    def sessions(path: Path) -> Iterator[Bundled]:
        with path.open("rb") as file:
            is_lines = path.suffix == ".jsonl" and file.readline(MAX_CHARACTERS).strip().endswith(b"}")
            file.seek(0)
            if not is_lines:
                if path.stat().st_size > MAX_CHARACTERS:
                    raise Unreadable(f"is a message list of over {MAX_CHARACTERS >> 20} MiB: save it as JSON Lines")
                entries = list(items(file))
        if is_lines:
            yield from _line_sessions(path)
            return
        conversations: dict[str, list[Object]] = {}
        is_bare = not any("messages" in _request(fields(entry)) for entry in entries)
        for log in [{"messages": entries}] if is_bare else map(fields, entries):
            conversations.setdefault(_opening(log), []).append(log)
        for key, logs in conversations.items():
            yield Bundled(key, "", partial(_records, logs))


def _line_sessions(path: Path) -> Iterator[Bundled]:
    """Lines that open alike are requests of one conversation, each of which repeats its history."""
    offsets: dict[str, list[int]] = {}
    with path.open("rb") as file:

        def read(places: list[int]) -> Iterator[Record]:
            for place in places:
                file.seek(place)
                line = file.readline(MAX_CHARACTERS)
                try:
                    yield from _records([line_object(line)])
                except MALFORMED:
                    yield Record([Message(Role.DAMAGED, Text(line.decode(errors="replace")))], digest(line))

        key, offset = "", 0
        while line := file.readline(MAX_CHARACTERS):
            try:
                key = _opening(line_object(line))
                offsets.setdefault(key, []).append(offset)
            except MALFORMED:
                if line.strip() and line.endswith(b"\n"):  # Half a line at the end is still being written.
                    offsets.setdefault(key, []).append(offset)
            offset += len(line)
        for key, places in offsets.items():
            yield Bundled(key, "", partial(read, places))


def _request(log: Object) -> Object:
    return fields(log, "request") or log


def _opening(log: Object) -> str:
    """Names a conversation by its messages up to the first prompt."""
    name = ""
    for record in _records([log]):
        name = record.id
        if any(message.role is Role.USER for message in record.messages):
            break
    return name


def _records(logs: Iterable[Object]) -> Iterator[Record]:
    for log in logs:
        request, response = _request(log), fields(log, "response")
        entries = [{"role": "system", "content": request["system"]}] if request.get("system") else []
        entries += listed(request.get("messages", log))
        for choice in listed(response.get("choices")):
            entries.append(without(response, "choices") | fields(choice, "message"))
        if log.get("response") and "choices" not in response:
            entries.append(response or {"role": "assistant", "content": log["response"]})
        name = ""
        for entry in entries:
            record = _record(fields(entry) or {"value": entry}, f"after-{name}")
            record.id = name = digest(name, [said(message) for message in record.messages])
            record.model = record.model or string(request.get("model"))
            yield record


def _record(entry: Object, reply: str) -> Record:
    record = Record(time=moment(entry.get("timestamp") or entry.get("created")), model=string(entry.get("model")))
    content = entry.get("content")
    match role := string(entry.get("role")).strip().lower():
        case "user":
            record.messages = messages(Role.USER, content, reply)
        case "assistant":
            record.messages = list(_reply(entry, reply))
        case "tool" | "function":
            record.messages = result(entry.get("tool_call_id") or entry.get("name"), content)
        case "system" | "developer":
            record.messages = messages(Role.INJECTED, content, reply, role)
        case _:
            record.messages = [injected(role or "unknown record", without(entry, "role"))]
    usage = fields(entry, "usage")
    if "prompt_tokens" in usage:
        cached = fields(usage, "prompt_tokens_details").get("cached_tokens")
        record.usage = usage_with_cache(usage["prompt_tokens"], usage.get("completion_tokens"), cached)
    elif usage:
        kinds = ("input", "output", "cache_read_input", "cache_creation_input")
        record.usage = Usage(*(count(usage.get(f"{kind}_tokens")) for kind in kinds))
    return record


def _reply(entry: Object, reply: str) -> Iterator[Message]:
    yield from thinking(entry.get("reasoning_content") or entry.get("reasoning"), reply)
    spoken = [*listed(entry.get("content")), entry.get("refusal"), fields(entry, "audio").get("transcript")]
    yield from messages(Role.ASSISTANT, spoken, reply)
    for asked in map(fields, [*listed(entry.get("tool_calls")), *listed(entry.get("function_call"))]):
        tool = fields(asked, "function") or fields(asked, "custom") or asked
        made = call(asked.get("id") or tool.get("name"), tool.get("name"), tool.get("arguments", tool.get("input")))
        yield Message(Role.ASSISTANT, made, reply)
