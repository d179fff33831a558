"""What OpenCode's messages and parts say, wherever they were stored."""

from collections.abc import Iterable, Iterator

from ..model import Message, Record, Role, Text, Usage
from .blocks import injected, messages, result
from .fields import Object, apart, count, fields, listed, moment, string, without
from .tools import call, embedded

_BOOKKEEPING = ("step-start", "step-finish", "snapshot", "patch", "agent")
_OWN_TOOLS = {
    *("bash", "shell", "read", "write", "edit", "multiedit", "patch", "apply_patch", "glob", "grep", "list", "lsp"),
    *("task", "subagent", "todowrite", "todoread", "skill", "question", "batch", "invalid", "plan_enter", "plan_exit"),
}
_IDS = ("id", "type", "time", "sessionID", "messageID")


def records(session: Object, entries: Iterable[tuple[Object, Iterable[object]]]) -> Iterator[Record]:
    """`entries` are messages with their parts. A message of 2.x holds its own."""
    parent = string(session.get("parent_id") or session.get("parentID"))
    yield Record(
        session=string(session.get("id")),
        parent=parent,
        cwd=string(session.get("directory")),
        title=string(session.get("title")),
        time=moment(session.get("time_created") or fields(session, "time").get("created")),
    )
    for entry, parts in entries:
        yield from apart(_record(entry, parts, Role.TASK if parent else Role.USER))
    if target := string(fields(embedded(session.get("revert"))).get("messageID")):
        yield Record(id=f"revert:{target}", rewinds_to=target)


def _record(entry: Object, parts: Iterable[object], asker: Role) -> Record:
    name, kind = string(entry.get("id")), string(entry.get("role") or entry.get("type"))
    record = Record(id=name, time=moment(fields(entry, "time").get("created")))
    role = {"user": asker, "assistant": Role.ASSISTANT}.get(kind, Role.INJECTED)
    if kind in ("user", "assistant"):
        role, kind = (Role.INJECTED, "compaction summary") if entry.get("summary") is True else (role, "")
        parts = [*parts, *(part for key in ("text", "content", "files") for part in listed(entry.get(key)))]
    elif kind == "shell":
        asked = Message(asker, call(name, "shell", {"command": entry.get("command")}))
        record.messages = [asked, *result(name, entry.get("output"), entry.get("exit"))]
    elif not kind.endswith("-switched"):
        record.messages = list(_part(entry, role, name, kind))
    record.messages += [message for part in parts for message in _part(part, role, name, kind)]
    if error := entry.get("error"):
        record.messages.append(injected("error", without(fields(error, "data"), "responseHeaders") or error))
    if tokens := fields(entry, "tokens"):
        output, cache = count(tokens.get("output")) + count(tokens.get("reasoning")), fields(tokens, "cache")
        record.usage = Usage(count(tokens.get("input")), output, count(cache.get("read")), count(cache.get("write")))
    model = fields(entry, "model")
    record.model = string(entry.get("modelID") or model.get("modelID") or model.get("id"))
    return record


def _part(block: object, role: Role, reply: str, label: str) -> Iterator[Message]:
    part = fields(block)
    match kind := string(part.get("type")):
        case "tool":
            yield from _tool(part, reply)
        case "damaged":
            yield Message(Role.DAMAGED, Text(string(part.get("text"))))
        case "text" if part.get("synthetic"):
            yield injected("synthetic", part.get("text"))
        case "text" | "reasoning" | "file" | "":
            yield from messages(role, block, reply, label)
        case _ if kind not in _BOOKKEEPING:
            yield injected(kind, without(part, *_IDS))


def _tool(part: Object, reply: str) -> Iterator[Message]:
    state, call_id = fields(part, "state"), part.get("callID") or part.get("id")
    if state.get("status") in ("pending", "streaming"):  # Its arguments are still being written.
        return
    made = call(call_id, part.get("tool") or part.get("name"), state.get("input"))
    if not made.origin and made.tool not in _OWN_TOOLS:  # MCP tools are named <server>_<tool>.
        made.origin = f"MCP {made.tool.partition('_')[0]}"
    yield Message(Role.ASSISTANT, made, reply)
    if state.get("status") != "running":
        details = fields(state, "metadata")
        output = [block for key in ("output", "content", "error", "attachments") for block in listed(state.get(key))]
        failed = state.get("status") == "error" or details.get("exit")
        yield from result(call_id, output, failed, details.get("sessionId"))
