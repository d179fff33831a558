"""ChatGPT exports: each conversation is a tree of nodes, in which edits and regenerations are branches."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ..model import Image, Message, Record, Role
from .blocks import injected, messages, result, text_of, thinking
from .exports import assets, conversations, has_key, lineage, name_of
from .fields import Object, fields, listed, moment, string, without
from .kinds import Bundle, Bundled
from .tools import call


class ChatGpt(Bundle):
    name = "ChatGPT"

    @staticmethod
    def recognises(path: Path, head: bytes) -> bool:
        return has_key(path, head, "mapping", "current_node") and has_key(
            path, head, "title", "create_time", "current_node"
        )

    @staticmethod
    def sessions(path: Path) -> Iterator[Bundled]:
        with assets(path) as image:
            yield from conversations(path, partial(_records, image))


def _records(image: Callable[[str], Image | None], conversation: Object) -> Iterator[Record]:
    started = moment(conversation.get("create_time"))
    yield Record(session=name_of(conversation), title=string(conversation.get("title")), time=started)
    nodes = fields(conversation, "mapping")
    if not nodes:
        yield Record([injected("note", "The export holds no messages for this conversation.")], "empty", time=started)
    parents = {name: string(fields(node).get("parent")) for name, node in nodes.items()}
    shown = set(lineage(string(conversation.get("current_node")), parents))
    calls: dict[str, str] = {}  # For each node, the call that it is or answers.
    for name in _in_order(parents, shown):
        message = fields(nodes[name], "message")
        is_answer = fields(message, "author").get("role") == "tool"
        calls[name] = calls.get(parents[name], "") if is_answer else name
        parts = listed(fields(message, "content").get("parts"))
        parts[:] = [image(string(fields(part).get("asset_pointer")).partition("://")[2]) or part for part in parts]
        if message:
            yield Record(
                _messages(message, name, calls[name]),
                name,
                is_abandoned=bool(shown) and name not in shown,
                time=moment(message.get("create_time")) or started,
                model=string(fields(message, "metadata").get("model_slug")),
            )


def _in_order(parents: dict[str, str], shown: set[str]) -> Iterator[str]:
    """Every node after its parent, and abandoned branches before the one that replaced them."""
    children: dict[str, list[str]] = {}
    for name in sorted(parents, key=shown.__contains__):
        children.setdefault(parents[name] if parents[name] in parents else "", []).append(name)
    waiting, done = [*children.get("", []), *parents][::-1], set()
    while waiting:
        if (name := waiting.pop()) not in done:
            done.add(name)
            yield name
            waiting += reversed(children.get(name, []))


def _messages(message: Object, name: str, call_id: str) -> list[Message]:
    content, details = fields(message, "content"), fields(message, "metadata")
    role, kind = string(fields(message, "author").get("role")), string(content.get("content_type"))
    rest = without(content, "content_type", "language", "source_analysis_msg_id")
    body = listed(next(iter(rest.values())) if len(rest) == 1 else rest or None)
    if role == "tool":
        return result(call_id, [*body, *listed(details.get("search_result_groups"))])
    if role == "assistant" and message.get("recipient") not in ("all", None):
        return [Message(Role.ASSISTANT, call(name, message["recipient"], text_of(body)), name)]
    if kind in ("thoughts", "reasoning_recap"):
        return thinking(body, name)
    if kind.endswith("_context") or role not in ("user", "assistant"):
        return messages(Role.INJECTED, body, name, kind if kind.endswith("_context") else role)
    if details.get("is_visually_hidden_from_conversation"):
        return messages(Role.INJECTED, body, name, "hidden")
    attached = messages(Role.INJECTED, details.get("attachments"), name, "attachment")
    return messages(Role.USER if role == "user" else Role.ASSISTANT, body, name) + attached
