"""What Codex's response items and tool events say."""

import re

from ..model import Message, Result, Role, Text
from .blocks import injected, media, messages, result, text_of, thinking
from .fields import Object, fields, listed, string, without
from .tools import call, embedded

_INJECTED = re.compile(
    r"\s*(?:# (AGENTS\.md) instructions|<(skill|environment_context|user_instructions|recommended_plugins)>"
    r"|<([a-z]+(?:_[a-z]+)+)\b.*</\3>\s*\Z|(Warning): (?:apply_patch was|The maximum number of unified))",
    re.DOTALL,
)
_IMAGE_TAG = re.compile(r"</?image\b[^>]*>")
_IDE_CONTEXT = re.compile(r"(# Context from my IDE setup:.*\n## My request for Codex:\n)(.*)", re.DOTALL)
_EXIT = re.compile(r"^(?:Exit code:|Process exited with code) -?[1-9]|\AScript failed", re.MULTILINE)
TOOL_EVENTS = {
    **dict.fromkeys(("exec_command_end", "CommandExecution"), "exec_command"),
    **dict.fromkeys(("patch_apply_end", "FileChange"), "apply_patch"),
    **dict.fromkeys(("mcp_tool_call_end", "McpToolCall", "dynamic_tool_call_response", "DynamicToolCall"), ""),
    "Extension": "",
}


def prompt(role: Role, content: object, reply: str) -> list[Message]:
    """A message of role `user`, with what Codex put there kept apart from what was typed."""
    found: list[Message] = []
    for message in messages(role, content, reply):
        if not isinstance(message.part, Text):
            found.append(message)
        elif match := _INJECTED.match(text := message.part.text):
            found.append(injected(next(filter(None, match.groups())), text))
        elif match := _IDE_CONTEXT.match(text):
            found += [injected("IDE context", match[1]), *messages(role, match[2], reply)]
        elif not _IMAGE_TAG.fullmatch(text):
            found.append(message)
    return found


def response_item(item: Object, role: Role, reply: str) -> list[Message]:
    kind, call_id = string(item.get("type")), item.get("call_id") or item.get("id")
    match kind, item.get("role"):
        case "message", "user":
            return prompt(role, item.get("content"), reply)
        case "message", "assistant":
            return messages(Role.ASSISTANT, text_of(item.get("content")), reply)
        case "message", other:
            return messages(Role.INJECTED, item.get("content"), kind=string(other))
        case "agent_message", _:
            return [injected("agent message", without(item, "type", "id") | {"content": text_of(item.get("content"))})]
        case "reasoning", _:
            return thinking([*listed(item.get("summary")), *listed(item.get("content"))], reply)
        case "ghost_snapshot" | "compaction", _:
            return []
        case "image_generation_call", _:
            asked = Message(Role.ASSISTANT, call(call_id, "image_generation", item.get("revised_prompt")), reply)
            return [asked, *result(call_id, ""), Message(Role.TOOL, media("image/png", item.get("result")))]
    if kind.endswith("_call"):
        name, space = string(item.get("name") or kind.removesuffix("_call")), string(item.get("namespace"))
        name = f"{space.rstrip('_')}__{name}" if space else name
        arguments = item.get("arguments") or item.get("input") or item.get("action")
        return [Message(Role.ASSISTANT, call(call_id, name, arguments), reply)]
    if kind.endswith("_output"):
        return _output(call_id, item.get("output", item.get("tools")))
    return [injected(kind or "unknown record", without(item, "type", "encrypted_content"))]


def _output(call_id: object, output: object) -> list[Message]:
    match embedded(output):
        case {"output": text, "metadata": {"exit_code": code}}:
            return result(call_id, text, code)
    found = result(call_id, output)
    if isinstance(answer := found[0].part, Result):
        answer.failed = bool(_EXIT.search(answer.text[:4000].partition("Output:")[0]))
    return found


def tool_event(event: Object, reply: str) -> list[Message]:
    """A tool that ran with no response item of its own, as those do that a script of code mode calls."""
    call_id, asked = event.get("call_id") or event.get("id"), fields(event, "invocation") or event
    name = TOOL_EVENTS[event["type"]] or asked.get("tool") or event.get("kind")
    arguments = asked.get("arguments") or {
        key: event[key] for key in ("command", "cwd", "changes", "query", "action") if key in event
    }
    made = call(call_id, name, arguments, asked.get("server"))
    made.changes = "\n".join(fields(event, "changes")) or made.changes
    answer = fields(event, "result", "Ok") or fields(event, "result")
    output = (
        event.get("aggregated_output")
        or answer.get("content")
        or answer
        or [
            part for key in ("stdout", "stderr", "results", "content_items", "error") for part in listed(event.get(key))
        ]
    )
    failed = event.get("exit_code") or answer.get("isError") or "Err" in answer
    failed = failed or event.get("success") is False or event.get("status") in ("failed", "declined")
    return [Message(Role.ASSISTANT, made, reply), *result(call_id, output, failed)]
