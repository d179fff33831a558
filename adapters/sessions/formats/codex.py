"""Codex: rollouts of bare response items, or of items and events in an envelope."""

import glob
import io
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from overlay.contract import lazy, visible

from ..model import Call, Message, Record, Role, Text
from .blocks import injected, messages, result, text_of
from .codex_items import TOOL_EVENTS, prompt, response_item, tool_event
from .fields import Object, count, digest, fields, line_object, listed, moment, string, usage_with_cache, without
from .kinds import Log
from .tools import call

# These repeat response items, or describe the harness and not the conversation.
_BOOKKEEPING = {
    *("world_state", "token_usage_record", "inter_agent_communication_metadata", "thread_settings_applied"),
    *("task_started", "task_complete", "turn_started", "turn_complete", "item_started", "context_compacted"),
    *("agent_reasoning", "agent_reasoning_raw_content", "Reasoning", "ContextCompaction", "image_generation_end"),
    *("dynamic_tool_call_request", "view_image_tool_call", "ImageView", "ImageGeneration"),
}
_TURN_ID = re.compile(rb'"turn_id": ?"([\w-]+)"')
_REMEMBERED = 200


class _State(msgspec.Struct):
    lines: int = 0
    has_header: bool = False
    started: str = ""  # Until a message carries it: bare items have no times.
    is_subagent: bool = False
    origin: str = ""  # The thread whose history this one may open with.
    own_from: int = 0  # The ordinal at which that history ends.
    is_replaying: bool = False
    has_replayed: bool = False
    reply: int = 0
    tokens: str = ""
    prompts: list[str] = []
    calls: list[str] = []
    unmatched: list[str] = []  # Messages seen so far as an item only, or as an event only.


class Codex(Log):
    name = "Codex"

    def __init__(self, path: Path, state: bytes) -> None:
        self.path = path
        self.state = msgspec.json.decode(state or b"{}", type=_State)

    @staticmethod
    def recognises(entry: dict[str, object]) -> bool:
        if "type" in entry:
            return "payload" in entry and entry["type"] in ("session_meta", "response_item", "event_msg")
        return entry.keys() >= {"id", "timestamp", "instructions"} or entry.get("record_type") == "state"

    def save(self) -> bytes:
        for remembered in self.state.prompts, self.state.calls, self.state.unmatched:
            del remembered[:-_REMEMBERED]
        return msgspec.json.encode(self.state)

    def parse(self, line: bytes) -> Iterator[Record]:
        entry, state = line_object(line), self.state
        state.lines += 1
        kind, payload = string(entry.get("type")), fields(entry, "payload") or entry
        record = Record(time=moment(entry.get("timestamp")))
        if kind == "session_meta" or (not kind and "instructions" in entry):
            self._read_header(payload, record)
        elif self._is_replayed(entry, payload):
            if not state.has_replayed:
                record.messages = [injected("fork", f"The earlier turns are in session {state.origin}.")]
            state.has_replayed = True
        elif kind == "turn_context":
            record.cwd, record.model = string(payload.get("cwd")), string(payload.get("model"))
        elif kind == "event_msg":
            self._read_event(payload, record)
        elif kind == "compacted":
            record.messages = [injected("compaction summary", payload.get("message") or "(not readable)")]
        elif kind not in _BOOKKEEPING and entry.get("record_type") != "state":
            self._read_item({"type": kind} | payload, record)
        self._remember(record)
        yield record

    def _read_header(self, header: Object, record: Record) -> None:
        state = self.state
        if state.has_header:  # A later one is replayed.
            return
        spawn = fields(header, "source", "subagent", "thread_spawn")
        record.session, record.cwd = string(header.get("id")), string(header.get("cwd"))
        record.parent = string(spawn.get("parent_thread_id") or header.get("parent_thread_id"))
        fork = string(header.get("forked_from_id") or fields(header, "history_base").get("thread_id"))
        record.forked_from = "" if fork == record.parent else fork
        state.has_header, state.origin = True, visible(fork or record.parent)
        state.is_subagent = bool(record.parent) or "subagent" in fields(header, "source")
        state.started = visible(record.time)
        state.own_from = count(header.get("subagent_history_start_ordinal"))

    @lazy
    def _inherited_turns(self) -> set[str]:
        """The turns in the origin's own rollout. If that is gone, the replay is the only copy, and is shown."""
        import zstandard

        name = f"rollout-*{glob.escape(self.state.origin)}*.jsonl*"
        home = next((at.parent for at in self.path.parents if at.name in ("sessions", "archived_sessions")), None)
        if not re.fullmatch(r"[\w-]+", self.state.origin):
            return set()
        turns: set[str] = set()
        for path in home.glob(f"*sessions/**/{name}") if home else self.path.parent.glob(name):
            if path == self.path:
                continue
            try:
                with io.BufferedReader(zstandard.open(path)) if path.suffix == ".zst" else path.open("rb") as file:
                    turns.update(turn.decode() for line in file for turn in _TURN_ID.findall(line))
            except (OSError, zstandard.ZstdError):
                continue
        return turns

    def _is_replayed(self, entry: Object, payload: Object) -> bool:
        state = self.state
        if not state.origin:
            return False
        if state.own_from and "ordinal" in entry:
            return count(entry["ordinal"]) < state.own_from and bool(self._inherited_turns)
        if payload.get("type") in ("task_started", "turn_started") or entry.get("type") == "turn_context":
            state.is_replaying = string(payload.get("turn_id")) in self._inherited_turns
            if payload.get("turn_id") and not state.is_replaying:
                state.origin = ""
        elif payload.get("type") in ("task_complete", "turn_complete"):
            state.is_replaying = False
        return state.is_replaying

    @property
    def _asker(self) -> Role:
        return Role.TASK if self.state.is_subagent else Role.USER

    @property
    def _reply(self) -> str:
        return f"reply-{self.state.reply}"

    def _read_item(self, item: Object, record: Record) -> None:
        if item["type"] == "web_search_call":
            record.messages = self._search(item, "item")
            return
        record.messages = response_item(item, self._asker, self._reply)
        if item["type"] == "message" and item.get("role") in ("user", "assistant"):
            record.messages = self._once(record.messages, "item")
        for message in record.messages:
            if isinstance(message.part, Call):
                self.state.calls.append(digest(message.part.id))
            elif message.kind == "environment_context" and isinstance(message.part, Text):
                record.cwd = "".join(re.findall("<cwd>(.*)</cwd>", message.part.text)[:1])

    def _read_event(self, event: Object, record: Record) -> None:
        state = self.state
        if event.get("type") == "item_completed":
            event = fields(event, "item") or event
        match kind := string(event.get("type")):
            case "user_message" | "UserMessage":
                blocks = listed(event.get("message", event.get("content")))
                texts = [block for block in blocks if isinstance(block, str) or "text" in fields(block)]
                record.messages = self._once(prompt(self._asker, texts, self._reply), "event")
            case "agent_message" | "AgentMessage":
                text = text_of(event.get("message", event.get("content")))
                record.messages = self._once(messages(Role.ASSISTANT, text, self._reply), "event")
            case "web_search_end" | "WebSearch":
                record.messages = self._search(event, "event")
            case "token_count":
                last, total = fields(event, "info", "last_token_usage"), digest(event.get("info"))
                if last and total != state.tokens:
                    record.usage = usage_with_cache(
                        *map(last.get, ("input_tokens", "output_tokens", "cached_input_tokens"))
                    )
                    state.tokens, state.reply = total, state.reply + 1
            case "thread_name_updated":
                record.title = string(event.get("thread_name"))
            case "thread_rolled_back":
                if (turns := count(event.get("num_turns"))) and state.prompts:
                    record.rewinds_to = state.prompts[-turns:][0]
                    del state.prompts[-turns:]
            case "task_started" | "turn_started":
                state.unmatched.clear()
            case _ if kind in TOOL_EVENTS:
                if digest(string(event.get("call_id") or event.get("id"))) not in state.calls:
                    record.messages = tool_event(event, self._reply)
            case _ if kind not in _BOOKKEEPING:
                record.messages = [injected(kind or "unknown event", without(event, "type"))]

    def _search(self, entry: Object, form: str) -> list[Message]:
        """The item has the query, and only the event can have results. Their ids differ."""
        action = without(fields(entry, "action")) or {"query": entry.get("query")}
        made = call(digest(sorted(action.items())), "web_search", action)
        asked = [Message(Role.ASSISTANT, made, self._reply)] if self._is_first(made.id, form) else []
        return asked + (result(made.id, entry["results"]) if entry.get("results") else [])

    def _once(self, found: list[Message], form: str) -> list[Message]:
        return [
            message
            for message in found
            if not isinstance(message.part, Text)
            or self._is_first(digest(message.role.value, message.part.text.strip()), form)
        ]

    def _is_first(self, key: str, form: str) -> bool:
        """Whether this is the first of the two forms, item and event, in which a message is written."""
        twin = f"{'event' if form == 'item' else 'item'} {key}"
        if twin in self.state.unmatched:
            self.state.unmatched.remove(twin)
            return False
        self.state.unmatched.append(f"{form} {key}")
        del self.state.unmatched[:-_REMEMBERED]
        return True

    def _remember(self, record: Record) -> None:
        state = self.state
        if record.messages:
            record.time, state.started = record.time or state.started, ""
        if any(message.role is self._asker and isinstance(message.part, Text) for message in record.messages):
            record.id = digest(state.lines, record.messages)
            state.prompts.append(record.id)
        if any(message.role is not Role.ASSISTANT for message in record.messages):
            state.reply += 1
