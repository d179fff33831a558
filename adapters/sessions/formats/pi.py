"""pi: JSON Lines that form a tree of entries."""

from collections.abc import Iterator
from pathlib import PurePath

from ..model import Message, Record, Role, Usage
from .blocks import injected, messages, result
from .fields import Object, count, fields, line_object, moment, string, without
from .kinds import Log
from .tools import call

_BOOKKEEPING = ("model_change", "thinking_level_change")


class Pi(Log):
    name = "pi"

    @staticmethod
    def recognises(entry: dict[str, object]) -> bool:
        return entry.get("type") == "session" and "cwd" in entry

    def parse(self, line: bytes) -> Iterator[Record]:
        entry = line_object(line)
        record = Record(id=string(entry.get("id")), time=moment(entry.get("timestamp")))
        match kind := string(entry.get("type")):
            case "session":
                yield Record(id="root")  # What a prompt without a parent follows.
                record.session, record.cwd = record.id, string(entry.get("cwd"))
                record.forked_from = PurePath(string(entry.get("parentSession"))).stem.rpartition("_")[2]
            case "session_info":
                record.title = string(entry.get("name"))
            case "message":
                _read_message(fields(entry, "message") or entry, record)
                if "parentId" in entry and fields(entry, "message").get("role") == "user":
                    record.follows = string(entry["parentId"]) or "root"
            case "compaction" | "branch_summary":
                record.messages = [injected(f"{kind.removesuffix('_summary')} summary", entry.get("summary"))]
            case "custom_message":
                record.messages = messages(Role.INJECTED, entry.get("content"), kind=string(entry.get("customType")))
            case _ if kind not in _BOOKKEEPING:
                record.messages = [injected(kind or "unknown record", without(entry, "type", "id", "parentId"))]
        yield record


def _read_message(message: Object, record: Record) -> None:
    content = message.get("content")
    match role := string(message.get("role")):
        case "user":
            record.messages = messages(Role.USER, content, record.id)
        case "assistant":
            record.messages, record.model = messages(Role.ASSISTANT, content, record.id), string(message.get("model"))
            record.messages += messages(Role.INJECTED, message.get("errorMessage"), kind="error")
            if usage := fields(message, "usage"):
                record.usage = Usage(*(count(usage.get(key)) for key in ("input", "output", "cacheRead", "cacheWrite")))
        case "toolResult":
            record.messages = result(message.get("toolCallId"), content, message.get("isError"))
        case "bashExecution":
            asked = Message(Role.USER, call(record.id, "bash", {"command": message.get("command")}))
            record.messages = [asked, *result(record.id, message.get("output"), message.get("exitCode"))]
        case _:
            record.messages = [injected(role or "unknown record", without(message, "role", "timestamp"))]
