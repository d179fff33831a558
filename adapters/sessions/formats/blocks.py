"""The content blocks that the formats share. A block of an unknown kind is shown whole."""

import base64
import re
from collections.abc import Iterator
from itertools import groupby

from ..model import Image, Message, Part, Result, Role, Text, Thinking
from .fields import fields, listed, string, without
from .tools import call
from .values import as_text

_TEXTS = ("text", "Text", "input_text", "output_text", "inputText", "summary_text", "reasoning_text")
_OPAQUE = ("encrypted_content", "encrypted_index", "signature", "thoughtSignature", "cache_control")
_SILENT = ("redacted_thinking", "token_budget")
_DATA_URL = re.compile(r"data:([^;,]*)[^,]*;base64,")


def injected(kind: str, value: object) -> Message:
    return Message(Role.INJECTED, Text(as_text(value)), kind=kind)


def messages(role: Role, content: object, reply: str = "", kind: str = "") -> list[Message]:
    """What a speaker said. Tool results among it, and the images that follow them, are not the speaker's."""
    found = []
    for block in _mended(listed(content)):
        speaker = role
        for part in _parts(block):
            if isinstance(part, Result):
                speaker = Role.TOOL
            if part not in (Text(""), Thinking("")):
                found.append(Message(speaker, part) if speaker is Role.TOOL else Message(role, part, reply, kind))
    return found


def result(call_id: object, content: object, failed: object = False, subagent: object = None) -> list[Message]:
    return [Message(Role.TOOL, part) for part in _result(call_id, content, failed, subagent)]


def text_of(content: object) -> str:
    return _joined([part for block in listed(content) for part in _parts(block)])


def thinking(content: object, reply: str) -> list[Message]:
    return [Message(Role.ASSISTANT, Thinking(text), reply)] if (text := text_of(content)) else []


def media(media_type: object, data: object) -> Part:
    if string(media_type).startswith("image/"):
        try:
            return Image(string(media_type), base64.b64decode("".join(string(data).split()), validate=True))
        except ValueError:
            return Text(f"[{media_type}: its data is damaged]")
    return Text(f"[{media_type}: only in the original transcript]")


def _mended(blocks: list[object]) -> Iterator[object]:
    """Citations cut a reply into blocks in mid-sentence."""
    for is_text, group in groupby(blocks, lambda block: fields(block).get("type") == "text"):
        run = list(group)
        if is_text and any(fields(block).get("citations") for block in run):
            yield "".join(string(fields(block).get("text")) for block in run)
        else:
            yield from run


def _joined(parts: list[Part]) -> str:
    return "\n".join(
        part.text if isinstance(part, Text | Thinking | Result) else f"{part.tool}\n{part.arguments}"
        for part in parts
        if not isinstance(part, Image)
    )


def _result(call_id: object, content: object, failed: object, subagent: object = None) -> Iterator[Part]:
    parts = [part for block in listed(content) for part in _parts(block)]
    yield Result(string(call_id), _joined(parts), bool(failed), string(subagent))
    yield from (part for part in parts if isinstance(part, Image))


def _parts(block: object) -> Iterator[Part]:
    entry = fields(block)
    kind = string(entry.get("type"))
    match block:
        case Image():
            yield block
        case {"thought": True, "text": str(text)} | {"type": "thinking", "thinking": str(text)}:
            yield Thinking(text)
        case {"type": "reasoning", "text": str(text)}:
            yield Thinking(text)
        case {"text": str(text)} if kind in _TEXTS or not without(entry, "text", *_OPAQUE):
            yield Text(text)
        case str(text) | {"type": "refusal", "refusal": str(text)}:
            yield Text(text)
        case {"name": name} if kind.endswith("tool_use") or kind == "toolCall":
            arguments = entry.get("input", entry.get("arguments"))
            yield call(entry.get("id") or name, name, arguments, entry.get("server_name"))
        case _ if kind.endswith("tool_result"):
            content = entry.get("content")
            failed = entry.get("is_error") or string(fields(content).get("type")).endswith("_error")
            yield from _result(entry.get("tool_use_id") or entry.get("name"), content, failed)
        case {"functionCall": dict(asked)}:
            yield call(asked.get("id") or asked.get("name"), asked.get("name"), asked.get("args"))
        case {"functionResponse": dict(answer)}:
            response = fields(answer, "response")
            content = [*(response.values() if len(response) == 1 else [response]), *listed(answer.get("parts"))]
            yield from _result(answer.get("id") or answer.get("name"), content, response.get("error"))
        case (
            {"source": {"type": "base64", "media_type": media_type, "data": data}}
            | {"inlineData": {"mimeType": media_type, "data": data}}
            | {"mimeType": media_type, "data": data}
            | {"input_audio": {"format": media_type, "data": data}}
        ):
            yield media(media_type, data)
        case (
            {"image_url": {"url": str(url)} | str(url)}
            | {"file": {"file_data": str(url)}}
            | {"type": "file", "url": str(url)}
            | {"uri": str(url)}
        ) if match := _DATA_URL.match(url):
            yield media(match[1], url[match.end() :])
        case dict() if kind not in _SILENT:
            yield Text(as_text({key: value for key, value in entry.items() if key not in _OPAQUE}))
        case int() | float() | list():
            yield Text(as_text(block))
