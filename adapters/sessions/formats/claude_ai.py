"""Claude.ai exports: each conversation is a list of messages, with calls and results inside the replies."""

from collections.abc import Iterator
from pathlib import Path

from ..model import Call, Message, Record, Result, Role, Text
from .blocks import injected, messages
from .exports import conversations, has_key, lineage, name_of
from .fields import Object, fields, listed, moment, string, without
from .kinds import Bundle, Bundled


class ClaudeAi(Bundle):
    name = "Claude.ai"

    @staticmethod
    def recognises(path: Path, head: bytes) -> bool:
        return has_key(path, head, "chat_messages")

    @staticmethod
    def sessions(path: Path) -> Iterator[Bundled]:
        return conversations(path, _records)


def _records(conversation: Object) -> Iterator[Record]:
    started = moment(conversation.get("created_at"))
    yield Record(session=name_of(conversation), title=string(conversation.get("name")), time=started)
    entries = [fields(entry) or {"text": entry} for entry in listed(conversation.get("chat_messages"))]
    parents = {
        string(one.get("uuid")): string(one["parent_message_uuid"]) for one in entries if "parent_message_uuid" in one
    }
    shown = set(lineage(string(conversation.get("current_leaf_message_uuid")), parents))
    for place, entry in enumerate(entries):
        name = string(entry.get("uuid") or place)
        yield Record(
            _messages(entry, name),
            name,
            is_abandoned=bool(shown) and name in parents and name not in shown,
            time=moment(entry.get("created_at")),
            model=string(conversation.get("model")),
        )


def _messages(entry: Object, name: str) -> list[Message]:
    sender = string(entry.get("sender"))
    role = {"human": Role.USER, "assistant": Role.ASSISTANT}.get(sender, Role.INJECTED)
    found = messages(role, entry.get("content"), name, sender if role is Role.INJECTED else "")
    if not any(isinstance(message.part, Text | Call) for message in found):
        found += messages(role, entry.get("text"), name)
    _pair_by_order(found, name)
    files = [*listed(entry.get("attachments")), *listed(entry.get("files"))]
    return found + [injected("attachment", without(fields(file)) or file) for file in files]


def _pair_by_order(found: list[Message], name: str) -> None:
    """Older exports give no ids, so that both sides carry only the tool's name."""
    waiting: list[Call] = []
    for place, part in enumerate(message.part for message in found):
        if isinstance(part, Call) and part.id == part.tool:
            part.id = f"{name}:{place}"
            waiting.append(part)
        elif isinstance(part, Result) and (asked := next((c for c in waiting if part.call_id in ("", c.tool)), None)):
            part.call_id = asked.id
            waiting.remove(asked)
