"""The traps of the formats that are documents, zips and databases."""

import io
import json
import sqlite3
import tracemalloc
from contextlib import closing
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overlay_adapters.sessions.formats import BUNDLES, documents, opencode
from overlay_adapters.sessions.formats.kinds import Unreadable
from overlay_adapters.sessions.model import Usage

from .support import lines
from .test_formats import PNG, parts, told


def bundle(path):
    head = path.read_bytes()[: 2**16]
    return next((kind for kind in BUNDLES.values() if kind.recognises(path, head)), None)


def read(path):
    return [list(session.records()) for session in bundle(path).sessions(path)]


@pytest.fixture
def save(tmp_path):
    def save(value, name="saved.json", encoding="utf-8"):
        (tmp_path / name).write_text(json.dumps(value, indent=1), encoding)
        return tmp_path / name

    return save


def turn(role, content, **fields):
    return {"role": role, "content": content, **fields}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_request_log_in_any_encoding(save, encoding):
    asked = {"id": "c", "function": {"name": "bash", "arguments": '{"command": "ls"'}}
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    history = [
        turn("user", ["a\ud83d\u00e9 😀", image]),
        turn("assistant", None, tool_calls=[asked]),
        turn("tool", "x"),
    ]
    response = {"choices": [{"message": turn("assistant", "done")}], "usage": {"prompt_tokens": 3}}
    [records] = read(save({"system": "rules" * 50_000, "messages": history, "response": response}, encoding=encoding))
    assert told(records)[1:] == [
        "user: a<U+D83D>é 😀",
        "user: image",
        "assistant: bash()",
        "result: x",
        "assistant: done",
    ]
    assert records[-1].usage == Usage(3)


def test_successive_requests_are_one_session_and_other_conversations_their_own(tmp_path):
    one, answer = turn("user", "one"), turn("assistant", [{"type": "text", "text": "ok"}])
    first = {"messages": [one], "response": answer}
    second = {"messages": [one, turn("assistant", "ok"), one]}
    (tmp_path / "log.jsonl").write_bytes(lines(first, b"{torn\n", {"messages": [turn("user", "other")]}, second))
    assert list(map(told, read(tmp_path / "log.jsonl"))) == [
        ["user: one", "assistant: ok", "damaged record: {torn\n", "user: one"],
        ["user: other"],
    ]


@pytest.mark.parametrize("value", [None, [], {}, [None], "text", {"messages": 3}, [{"name": "a", "role": "admin"}]])
def test_other_json_is_no_bundle(save, value):
    assert bundle(save(value)) is None


@given(st.lists(st.sampled_from(["\\", "u", "d83d", "😀", "\ud83dx", "x\ude00", "\n", "y" * 65_530]), max_size=12))
def test_streaming_changes_only_half_pairs(pieces):
    text = "".join(pieces)
    expected = text.replace("\ud83d", "<U+D83D>").replace("\ude00", "<U+DE00>")
    assert list(documents.items(io.BytesIO(json.dumps([text]).encode()))) == [expected]


def node(parent, role, text, **fields):
    return {"parent": parent, "message": {"author": {"role": role}, "content": {"parts": [text]}, **fields}}


def chat(name, text="hello"):
    return {"id": name, "title": None, "current_node": "a", "mapping": {"a": node(None, "user", text)}}


def test_chatgpt_with_a_null_root_no_children_a_loop_and_a_branch(save):
    mapping = {
        "root": {"parent": None, "message": None},
        "answer": node("call", "tool", "page"),
        "call": node("ask", "assistant", "query", recipient="web.run"),
        "old": node("ask", "assistant", "first try"),
        "ask": node("root", "user", "go"),
        "loop": node("loop", "novel", "stray"),
    }
    records, empty = read(save([chat("1") | {"current_node": "answer", "mapping": mapping}, None, {"id": "2"}]))
    assert told(records) == [
        "user: go",
        "assistant: first try",
        "assistant: web.run()",
        "result: page",
        "injected: stray",
    ]
    assert [record.id for record in records if record.is_abandoned] == ["old", "loop"]
    assert (parts(records)[2].part.origin, parts(records)[3].part.call_id) == ("web", "call")
    assert "no messages" in told(empty)[0]


def test_a_zip_of_shards_is_read_without_its_personal_data(tmp_path, monkeypatch):
    with ZipFile(path := tmp_path / "export.zip", "w") as archive:
        archive.writestr("user.json", "{}")
        for name, said in ("0", "hello"), ("1", {"asset_pointer": "file-service://file-a1"}):
            archive.writestr(f"export/conversations-00{name}.json", json.dumps([chat(name, said)]))
        archive.writestr("file-a1-cat.png", "png")
    opened, real = set(), ZipFile.open
    monkeypatch.setattr(ZipFile, "open", lambda self, name, *more, **_: opened.add(name) or real(self, name, *more))
    assert list(map(told, read(path))) == [["user: hello"], ["user: image"]]
    assert "user.json" not in opened


def test_an_export_is_streamed_and_a_cut_one_keeps_its_start(save):
    path = save([chat(str(number), "word " * 20_000) for number in range(100)])
    path.write_bytes(path.read_bytes()[:-50_000])
    sessions, keys = bundle(path).sessions(path), []
    tracemalloc.start()
    with pytest.raises(Unreadable, match="not valid JSON"):
        keys.extend(session.key for session in sessions)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(keys) == 99
    assert peak < 3_000_000


def test_a_value_over_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(documents, "MAX_CHARACTERS", 1000)
    with pytest.raises(Unreadable, match="JSON value of over"):
        read(save([chat("1", "x" * 2000)]))


def test_claude_ai_pairs_by_order_and_keeps_attachments_apart(save):
    asked, answer = {"type": "tool_use", "name": "web_search"}, {"type": "tool_result", "name": "web_search"}
    human = {"uuid": "1", "sender": "human", "text": "go", "attachments": [{"extracted_content": "file"}]}
    reply = {"uuid": "2", "sender": "assistant", "text": "copy", "content": [asked, asked, answer, answer]}
    [records] = read(save([{"uuid": "c", "chat_messages": [human, reply]}]))
    assert told(records)[:2] == ["user: go", "injected: extracted_content: file"]
    first, second, *answers = (one.part for one in parts(records)[2:])
    assert [first.id, second.id] == [one.call_id for one in answers] == ["2:0", "2:1"]


def test_atif_links_subagents_and_leaves_out_only_copies_that_are_elsewhere(save):
    def trajectory(name, *steps, **fields):
        return {"schema_version": "ATIF-v1.7", "session_id": name, "steps": steps, **fields}

    asked, copied = {"source": "user", "message": "go"}, {"is_copied_context": True}
    handed = {
        "source": "system",
        "observation": {"results": [{"subagent_trajectory_ref": [{"trajectory_path": "t.1.json"}]}]},
    }
    main = save(trajectory("main", asked, handed, subagent_trajectories=[trajectory("inner", asked)]), "t.json")
    [records] = read(
        save(trajectory("main", asked | copied, {"source": "user", "message": "only here"} | copied), "t.1.json")
    )
    assert (records[0].session, records[0].parent, told(records)) == ("main-1", "main", ["injected: only here"])
    assert (read(main)[1][0].parent, told(read(main)[1])) == ("main", ["task: go"])


def test_atif_images_come_only_from_its_own_folder(save, tmp_path):
    (tmp_path / "run").mkdir()
    for name in "run/in.png", "out.png":
        (tmp_path / name).write_bytes(b"png")
    images = [{"type": "image", "source": {"path": name}} for name in ("in.png", "../out.png")]
    [records] = read(
        save({"schema_version": "ATIF-v1.6", "steps": [{"source": "user", "message": images}]}, "run/t.json")
    )
    assert told(records) == ["user: image", "user: type: image\nsource:\n  path: ../out.png"]


def test_a_reply_cut_by_citations_is_joined(save):
    blocks = [{"type": "text", "text": "It rains", "citations": [{"url": "u"}]}, {"type": "text", "text": "."}]
    assert told(read(save([turn("Assistant", blocks)]))[0]) == ["assistant: It rains."]


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "opencode.db", isolation_level=None)) as database:
        times = "time_created DEFAULT 1, time_updated DEFAULT 1"
        database.executescript(f"""
            PRAGMA journal_mode = WAL;
            CREATE TABLE credential (value);
            CREATE TABLE session (id, revert, {times});
            CREATE TABLE session_v2 (id, {times});
            CREATE TABLE message (id, session_id, data, {times});
            CREATE TABLE part (id, message_id, session_id, data, {times});
            CREATE TABLE session_message (id, session_id, type, seq, data, {times});
            INSERT INTO session (id) VALUES ('s');
            INSERT INTO message VALUES ('m1', 's', '{{"role": "user"}}', 1, 1);
            INSERT INTO message VALUES ('m2', 's', '{{"role": "assistant"}}', 2, 2);
            INSERT INTO part VALUES ('p1', 'm1', 's', '{{"type": "text", "text": "go"}}', 1, 1);
        """)
        yield database


def test_opencode_rows_that_change_in_the_log_add_records(database, tmp_path):
    path, tool = tmp_path / "opencode.db", {"type": "tool", "tool": "bash", "callID": "c"}

    def write(time, **state):
        database.execute("DELETE FROM part WHERE id = 'p2'")
        database.execute(
            "INSERT INTO part VALUES ('p2', 'm2', 's', ?, 1, ?)", [json.dumps(tool | {"state": state}), time]
        )
        return [session.version for session in bundle(path).sessions(path)], read(path)[0]

    old_version, before = write(1, status="running")
    version, after = write(2, status="completed", output="boom", metadata={"exit": 1})
    assert version != old_version
    assert after[: len(before)] == before
    assert told(after) == ["user: go", "assistant: bash()", "result: boom"]
    assert parts(after)[2].part.failed
    database.execute("""UPDATE session SET revert = '{"messageID": "m1"}'""")
    assert read(path)[0][-1].rewinds_to == after[1].id == "m1"


def test_opencode_2_rows_replace_stale_ones(database, tmp_path):
    tool = {"type": "tool", "id": "c", "name": "jira_get", "state": {"content": [{"type": "text", "text": "found"}]}}
    rows = [
        ("user", '{"text": "new"}'),
        ("assistant", json.dumps({"content": [tool]})),
        ("novel", '{"a": 1}'),
        ("user", "{"),
    ]
    for seq, (kind, data) in enumerate(rows):
        database.execute("INSERT INTO session_message VALUES (?, 's', ?, ?, ?, 1, 1)", [f"n{seq}", kind, seq, data])
    database.execute("INSERT INTO session_v2 (id) VALUES ('s')")
    [records] = read(tmp_path / "opencode.db")
    assert told(records) == [
        "user: new",
        "assistant: jira_get()",
        "result: found",
        "injected: a: 1",
        "damaged record: {",
    ]
    assert parts(records)[1].part.origin == "MCP jira"


def test_opencode_logins_cannot_be_read_and_no_file_is_left(database, tmp_path):
    database.close()
    with pytest.raises(Unreadable, match="prohibited"), opencode._opened(tmp_path / "opencode.db") as opened:
        opened.execute("SELECT value FROM credential")
    assert told(read(tmp_path / "opencode.db")[0]) == ["user: go"]
    assert [path.name for path in tmp_path.iterdir()] == ["opencode.db"]
