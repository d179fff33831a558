"""The archive outlives its originals, and forgets only when told to."""

import time
import uuid

import pytest
import zstandard

from overlay.contract import QueryError
from overlay_adapters.sessions import ingest

from .support import SESSION, Archive, headings, lines, says, user


def test_numbers_last_through_rewriting_compression_and_deletion(archive):
    first, second, torn = user("one"), says("two"), b'{"torn\n'
    path = archive.append(first, torn, second, torn)
    before = archive.page()
    path.write_bytes(lines(torn, second, torn, user("three")))
    assert archive.page().startswith(before)
    assert headings(archive.page())[4:] == ["[5] user"]
    before = archive.page()
    packed = path.with_suffix(".jsonl.zst")
    packed.write_bytes(zstandard.compress(path.read_bytes()))
    path.unlink()
    assert archive.texts() == {f"{SESSION}/001.md": before}
    packed.unlink()
    archive.folder.rmdir()
    archive.restart()
    assert archive.page() == before
    assert not archive.root().problem


def test_a_moved_transcript_is_the_same_session(archive):
    name = f"9534b902{str(uuid.uuid4())[8:]}.jsonl"
    path = archive.append(user("one"), name=f"a/{name}")
    archive.root()
    path.rename(archive.folder / name)
    archive.append(says("two"), name=name)
    assert [headings(page) for page in archive.texts().values()] == [["[1] user", "[2] assistant"]]


def test_a_resumed_gemini_document_is_the_same_session(archive):
    header = {"sessionId": "abc12345", "projectHash": "h"}
    first, second = ({"id": text, "type": "user", "content": text} for text in ("one", "two"))
    archive.append(header | {"messages": [first]}, name="session-1.json")
    archive.root()
    archive.append(header, first, second, name="session-1.jsonl")
    assert [headings(page) for page in archive.texts().values()] == [["[1] user", "[2] user"]]


def test_a_subagent_that_came_before_its_parent_keeps_its_path(archive):
    archive.append(user("look", isSidechain=True), name="agent-bb.jsonl")
    archive.root()
    archive.append(user("main"))
    assert dict(archive.nodes()["app/2026-05/23-bb"].details)["Started by"] == f"untrusted/history/{SESSION}"


def test_versions_change_only_above_a_change(archive):
    archive.append(user("one"))
    archive.append(user("sub"), name="agent-bb.jsonl")
    archive.append(user("two", cwd="/other", sessionId="other"), name="other.jsonl")
    before = {path: node.version for path, node in archive.nodes().items()}
    archive.restart()
    archive.append(says("more"), name="agent-bb.jsonl")
    changed = [path for path, node in archive.nodes().items() if node.version != before[path]]
    assert all(before.values())
    assert len(changed) == 6
    assert all(f"{SESSION}/subagents/23-bb/001.md".startswith(path) for path in changed)


def test_a_growing_session_is_live_for_a_while(archive, monkeypatch):
    monkeypatch.setattr(ingest, "LIVE_SECONDS", 0.5)
    archive.append(user("one"))
    assert "live" not in archive.nodes()[SESSION].facts
    archive.append(says("two"))
    live = archive.nodes()[SESSION]
    assert "live" in live.facts
    time.sleep(max(0, live.live_until - time.time()) + 0.05)
    assert "live" not in archive.nodes()[SESSION].facts
    assert archive.nodes()[SESSION].version != live.version


@pytest.mark.parametrize("key", ["9534b902-0000", "9534b902", f"{SESSION}-zebra"])
def test_forgetting_is_for_good_and_leaves_no_trace(archive, key):
    path = archive.append(user("zebra"))
    archive.append(user("zebra", isSidechain=True), name="9534b902-0000/subagents/agent-aa.jsonl")
    archive.append(user("kept", cwd="/other", sessionId="other"), name="other.jsonl")
    archive.root()
    archive.append(says("zebra"))
    assert archive.source.forget(key) == f"Forgot untrusted/history/{SESSION} and 1 subagent."
    archive.append(says("zebra"))
    archive.append(path.read_bytes(), name="copy.jsonl")
    archive.append(user("zebra"), name="agent-later.jsonl")
    assert list(archive.texts()) == ["other/2026-05/23-other/001.md"]
    for file in archive.context.data_dir.iterdir():
        assert not any(trace in file.read_bytes() for trace in (b"zebra", b"9534b902", b"/home/a/app"))
    archive.restart()
    assert len(archive.texts()) == 1
    assert archive.source.forget(key) == ""


def test_forgetting_refuses_to_guess(archive):
    archive.append(user("one"))
    archive.append(user("two", sessionId="9534b902-1111"), name="b.jsonl")
    with pytest.raises(QueryError, match="several"):
        archive.source.forget("9534b902")
    assert archive.source.forget("") == ""
    assert len(archive.texts()) == 2


@pytest.mark.parametrize("pattern", ["app", "/home/a", "/home/*/app/"])
def test_only_chosen_projects_are_archived(tmp_path, pattern):
    archive = Archive(tmp_path, projects=[pattern])
    archive.append(user("one"))
    archive.append(user("zebra", cwd="/home/ab/application", sessionId="other"), name="other.jsonl")
    assert list(archive.texts()) == [f"{SESSION}/001.md"]
    assert not any(b"zebra" in file.read_bytes() for file in archive.context.data_dir.iterdir())
    archive.config.projects = ["application"]
    archive.restart()
    assert [row["request"] for row in archive.rows("sessions")] == ["zebra"]
    assert list(archive.texts()) == ["application/2026-05/23-other/001.md"]
