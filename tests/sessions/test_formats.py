"""The traps of each format of JSON Lines, and the helpers that the tests of bundles share."""

import base64
import json
from contextlib import suppress
from pathlib import Path

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from overlay_adapters.sessions.formats import LOGS
from overlay_adapters.sessions.formats.jsonl import MALFORMED
from overlay_adapters.sessions.model import Call, Image, Usage

from .support import headings, lines

PNG = base64.b64encode(b"\x89PNG").decode()


def read(*entries, path=Path("log.jsonl")):
    """Parses each line with a new parser, as when a live session grows."""
    kind = next(kind for kind in LOGS.values() if kind.recognises(entries[0]))
    records, state = [], b""
    for entry in entries:
        parser = kind(path, state)
        records += parser.parse(lines(entry))
        state = parser.save()
    return records


def parts(records):
    fresh = {record.id or place: record for place, record in enumerate(records)}
    return [message for record in fresh.values() for message in record.messages]


def told(records):
    return [
        f"{one.role}: {one.part.tool + '()' if isinstance(one.part, Call) else getattr(one.part, 'text', 'image')}"
        for one in parts(records)
    ]


def meta(name="t1", **fields):
    return {"type": "session_meta", "payload": {"id": name, "cwd": "/app", **fields}}


def item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def message(role, *texts):
    return item("message", role=role, content=[{"type": "input_text", "text": text} for text in texts])


def turn(name, asked, answer="ok"):
    return [
        *(event("task_started", turn_id=name), message("user", asked), event("user_message", message=asked)),
        *(event("agent_message", message=answer), message("assistant", answer)),
        event("task_complete", turn_id=name, last_agent_message=answer),
    ]


def test_codex_shows_twins_once_and_true_repeats_twice():
    context = "<environment_context>x</environment_context>"
    records = read(
        meta(), message("user", context), *turn("a", "go"), *turn("b", "go"), event("user_message", message="!")
    )
    assert told(records) == [f"injected: {context}", *["user: go", "assistant: ok"] * 2, "user: !"]


@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.zst", ".gone"])
def test_codex_leaves_out_a_replayed_parent_only_if_it_has_its_own_file(tmp_path, suffix):
    parent = [meta("p"), *turn("a", "one")]
    data = zstandard.compress(lines(*parent)) if "zst" in suffix else lines(*parent)
    (tmp_path / f"rollout-1-p{suffix}").write_bytes(data)
    records = read(meta("f", forked_from_id="p"), *parent, *turn("b", "two"), path=tmp_path / "rollout-2-f.jsonl")
    assert [(record.session, record.forked_from) for record in records if record.session] == [("f", "p")]
    earlier = ["user: one", "assistant: ok"] if suffix == ".gone" else ["injected: The earlier turns are in session p."]
    assert told(records) == [*earlier, "user: two", "assistant: ok"]


def test_a_codex_subagent_starts_at_its_ordinal(tmp_path):
    (tmp_path / "rollout-1-p.jsonl").write_bytes(lines(meta("p"), *turn("a", "one")))
    header = meta(
        "s", source={"subagent": {"thread_spawn": {"parent_thread_id": "p"}}}, subagent_history_start_ordinal=2
    )
    entries = [header, message("user", "one"), message("user", "look")]
    records = read(*(entry | {"ordinal": n} for n, entry in enumerate(entries)), path=tmp_path / "rollout-2-s.jsonl")
    assert (records[0].parent, told(records)[1:]) == ("p", ["task: look"])


def test_bare_codex_items_take_time_and_directory_from_their_start():
    context = message("user", "<environment_context><cwd>/app</cwd></environment_context>")["payload"]
    records = read(
        {"id": "t", "timestamp": "2025-08-01T10:00:00Z", "instructions": None}, {"record_type": "state"}, context
    )
    assert [(one.time, one.cwd) for one in records if one.messages] == [("2025-08-01T10:00:00Z", "/app")]


def test_a_codex_rollback_points_at_the_first_abandoned_prompt():
    records = read(meta(), *turn("a", "1"), *turn("b", "2"), *turn("c", "3"), event("thread_rolled_back", num_turns=2))
    assert told([record for record in records if record.id == records[-1].rewinds_to]) == ["user: 2"]


def test_codex_code_mode_shows_what_really_ran():
    ran = {"type": "CommandExecution", "id": "x", "command": ["sh", "-lc", "make"], "stderr": "boom", "exit_code": 2}
    asked = {"type": "McpToolCall", "id": "y", "server": "jira", "tool": "get", "result": {"content": ["found"]}}
    counts = {"last_token_usage": {"input_tokens": 10, "cached_input_tokens": 4, "output_tokens": 2}}
    records = read(
        *(meta(), item("custom_tool_call", call_id="c", name="exec", input="run()")),
        *(event("item_completed", item=one) for one in (ran, asked, ran | {"id": "c"})),
        *(item("custom_tool_call_output", call_id="c", output="done"), *[event("token_count", info=counts)] * 2),
    )
    _, command, failure, tool, answer, last = (one.part for one in parts(records))
    assert (command.command, failure.text, failure.failed) == ("make", "boom", True)
    assert (tool.origin, answer.text, last.call_id) == ("MCP jira", "found", "c")
    assert [record.usage for record in records if record.usage] == [Usage(6, 2, 4)]


GEMINI = {"sessionId": "g", "projectHash": "h"}
PI = {"type": "session", "id": "p", "cwd": "/app"}


def gemini(name, kind, content, **fields):
    return {"id": name, "type": kind, "content": content, **fields}


def test_gemini_edits_add_only_what_is_new():
    answer = {"functionResponse": {"id": "c1", "name": "web_fetch", "response": {"output": "page"}}}
    tool = {"id": "c1", "name": "web_fetch", "args": {}, "result": [answer]}
    records = read(
        *(GEMINI, gemini("1", "user", "go"), gemini("2", "gemini", "on it")),
        *(gemini("2", "gemini", "on it", toolCalls=[tool]), gemini("3", "user", [answer]), gemini("4", "user", "go")),
    )
    assert told(records) == ["user: go", "assistant: on it", "assistant: web_fetch()", "result: page", "user: go"]
    assert parts(records)[2].part.origin == "web"


def test_gemini_keeps_what_compaction_and_rewinds_drop():
    rewritten = [gemini("s", "user", "<state_snapshot>so far"), gemini("copy", "user", "two")]
    records = read(
        *(GEMINI, gemini("1", "user", "one"), gemini("2", "user", "two"), {"$set": {"messages": rewritten}}),
        *({"$rewindTo": "copy"}, {"$rewindTo": "unknown"}),
    )
    assert [one.kind or one.part.text for one in parts(records)] == ["one", "two", "compaction", "state_snapshot"]
    assert [told([one for one in records if one.id == rewind.rewinds_to]) for rewind in records[-2:]] == [
        ["user: two"],
        ["injected: <state_snapshot>so far"],
    ]


def pi(name, parent, content, role="user"):
    return {"type": "message", "id": name, "parentId": parent, "message": {"role": role, "content": content}}


def test_pi_names_its_origin_and_keeps_images():
    image = {"type": "image", "mimeType": "image/png", "data": PNG}
    records = read(PI | {"parentSession": "/x/2026_old.jsonl"}, pi("a", None, "one"), pi("b", None, [image]))
    assert records[1].forked_from == "old"
    assert parts(records)[1].part == Image("image/png", b"\x89PNG")


SPEAKERS = {
    "codex": (meta(), lambda text: message("user", text)),
    "gemini": (GEMINI, lambda text: gemini(ascii(text), "user", text)),
    "pi": (PI, lambda text: pi(ascii(text), "missing", text)),
    "messages": ({"role": "system", "content": ""}, lambda text: {"role": "user", "content": text}),
}


@pytest.mark.parametrize("name", SPEAKERS)
def test_odd_lines_cost_nothing_else(archive, name):
    header, says = SPEAKERS[name]
    archive.append(
        b"\xef\xbb\xbf" + lines(header),
        json.dumps(says("one\u2028line"), ensure_ascii=False).encode() + b"\n",
        *(b'{"torn": "rec\n\nnull\n', {"type": "novel", "id": "n", "said": "kept"}, says("half \ud83d pair")),
    )
    [page] = [text for path, text in archive.texts().items() if path.endswith("001.md")]
    assert [heading.split()[1] for heading in headings(page)] == ["user", "damaged", "damaged", "injected", "user"]
    assert all(word in page for word in ("one", "line", '"torn"', "kept", "half", "pair"))


REWINDS = {
    "codex": [meta(), *turn("a", "dropped"), event("thread_rolled_back", num_turns=1), *turn("b", "kept")],
    "gemini": [
        GEMINI,
        gemini("1", "user", "dropped"),
        gemini("2", "gemini", "ok"),
        {"$rewindTo": "1"},
        gemini("3", "user", "kept"),
    ],
    "pi": [PI, pi("a", None, "dropped"), pi("b", "a", "ok", "assistant"), pi("c", None, "kept")],
}


@pytest.mark.parametrize("name", REWINDS)
def test_a_rewind_keeps_and_labels_what_it_drops(archive, name):
    archive.append(*REWINDS[name])
    [page] = [text for path, text in archive.texts().items() if path.endswith("001.md")]
    assert page.count("dropped") == page.count("kept") == 1
    assert ["ABANDONED" in heading for heading in headings(page)[:3]] == [True, True, False]


WORDS = st.sampled_from(
    "type payload message content role user assistant gemini toolCalls result id item event_msg response_item $set "  # noqa: SIM905
    "messages $rewindTo tool_calls usage text function_call_output output item_completed timestamp action".split()
)
VALUES = st.recursive(
    st.none() | st.integers() | WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner)
)


@given(st.dictionaries(WORDS, VALUES, max_size=4), WORDS)
def test_any_json_gives_records_with_text_or_is_malformed(entry, kind):
    for header, _ in SPEAKERS.values():
        with suppress(*MALFORMED):
            records = read(header, entry | {"type": kind}, {"type": "event_msg", "payload": entry})
            assert all(isinstance(getattr(one.part, "text", ""), str) for one in parts(records))
