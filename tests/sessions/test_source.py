import sqlite3
import tracemalloc

import pytest

from overlay.contract import SourceError
from overlay_adapters.sessions import ingest, logs
from overlay_adapters.sessions.formats.claude_code import ClaudeCode

from .support import SESSION, Archive, calls, headings, lines, result, says, user, walk


@pytest.fixture
def parsed(monkeypatch):
    seen, parse = [], ClaudeCode.parse
    monkeypatch.setattr(ClaudeCode, "parse", lambda self, line: seen.append(line) or parse(self, line))
    return seen


def test_only_new_bytes_are_parsed(archive, parsed):
    archive.append(user("one"))
    assert archive.root() is archive.root()
    old_page = archive.nodes()[f"{SESSION}/001.md"]
    archive.restart()
    assert SESSION in dict(walk(archive.source.saved().root))
    archive.append(says("two"))
    assert headings(archive.page()) == ["[1] user", "[2] assistant"]
    assert len(parsed) == 2
    assert headings(old_page.text()) == ["[1] user"]
    old_page.store.close()


def test_half_a_record_waits_for_the_rest(archive):
    line = lines(says("two"))
    archive.append(user("one"), line[:30])
    assert "unfinished" in archive.nodes()[SESSION].facts
    archive.append(line[30:])
    assert headings(archive.page()) == ["[1] user", "[2] assistant"]


def test_names_are_unique_and_last(archive):
    archive.append(user("one"))
    archive.root()
    archive.append(user("two", cwd="/elsewhere/app"), name="0/other.jsonl")
    archive.append(user("three"), name="0/9534b902-1111.jsonl")
    archive.restart()
    assert len(archive.texts()) == 3
    assert "> one" in archive.page()
    assert len(list(archive.root().children())) == 2


def test_subagents_sit_below_their_parent(archive):
    archive.append(user("main"))
    archive.append(user("look", isSidechain=True), name="9534b902-0000/subagents/agent-aa.jsonl")
    archive.append({"description": "Survey"}, name="9534b902-0000/subagents/agent-aa.meta.json")
    archive.append(user("flat", isSidechain=True), name="agent-bb.jsonl")
    assert archive.nodes()[f"{SESSION}/subagents/23-aa"].title == "Survey"
    assert headings(archive.texts()[f"{SESSION}/subagents/23-bb/001.md"]) == ["[1] task"]


def test_other_files_are_never_shown_and_unreadable_ones_are_named(archive):
    archive.append(user("one"))
    archive.append({"token": "hunter2"}, name=".credentials.json")
    archive.append({"token": "hunter2"}, name="other.jsonl")
    assert "other.jsonl is in no known format" in archive.root().problem
    assert list(archive.texts()) == [f"{SESSION}/001.md"]


def test_ordinary_files_and_logins_are_no_problem(archive, monkeypatch):
    opened, recognise = [], ingest.recognise
    monkeypatch.setattr(ingest, "recognise", lambda path, named: opened.append(path.name) or recognise(path, named))
    for name in ("auth.json", "oauth_creds.json", ".credentials.json", "history.jsonl", "settings.json", "stats.json"):
        archive.append({"token": "hunter2"}, name=name)
    (archive.folder / "link.jsonl").symlink_to("auth.json")
    assert not archive.root().problem
    assert opened == ["stats.json"]


def test_missing_path_is_a_problem(tmp_path):
    assert "nowhere does not exist" in Archive(tmp_path, [tmp_path / "nowhere"]).root().problem


def test_line_past_the_limit_is_a_problem(archive, monkeypatch):
    monkeypatch.setattr(logs, "LINE_BYTES", 1000)
    archive.append(user("one"), says("x" * 2000))
    assert "over the limit" in archive.nodes()[SESSION].problem
    assert "> one" in archive.page()


def test_interrupted_first_index_is_marked_and_resumes(archive, monkeypatch, parsed):
    monkeypatch.setattr(logs, "_BATCH_BYTES", 1)
    archive.append(user("one"), says("two"))
    assert archive.source.saved() is None
    archive.source.close()
    with pytest.raises(SourceError, match="closed"):
        archive.root()
    archive.restart()
    assert archive.source.saved().taken_at == 0
    assert headings(archive.page()) == ["[1] user", "[2] assistant"]
    assert len(parsed) == 2


def test_store_of_another_format_is_refused(archive):
    archive.root()
    archive.restart()
    db = sqlite3.connect(archive.source.store.path)
    db.execute("PRAGMA user_version = 99")
    db.close()
    before = archive.source.store.path.read_bytes()
    archive.append(user("one"))
    with pytest.raises(SourceError, match="format 99") as refusal:
        archive.root()
    assert refusal.value.remedy.startswith("Upgrade")
    assert archive.source.store.path.read_bytes() == before


def test_a_log_with_only_carriage_returns_is_named(archive):
    archive.append(lines(user("one"), says("two")).replace(b"\n", b"\r"))
    assert "0000.jsonl ends its lines with a carriage return" in archive.root().problem


def test_memory_does_not_grow_with_the_session(archive):
    for index in range(1000):
        archive.append(calls(str(index), "Bash", command="ls"), result(str(index), "x " * 10_000))
    tracemalloc.start()
    try:
        archive.root()
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_sessions_that_share_an_id_have_their_own_in_sql(archive):
    for name in "a", "b":
        archive.append(user(name), name=f"{name}/log.jsonl")
    ids = [row["session_id"] for row in archive.rows("sessions")]
    assert len(set(ids)) == 2 and ids[0] == "9534b902-0000"
    assert [row["session_id"] for row in archive.rows("messages")] == ids
