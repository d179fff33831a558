"""A long sync runs in a process of its own, and search follows it."""

import os
import threading
from pathlib import Path

import pytest

from overlay.contract import SourceError
from overlay.tree import feed, searches
from overlay_adapters.sessions import history, ingest, source
from tests.support.machine import eventually
from tests.support.trees import open_tree, write_config

from .support import Archive, calls, headings, result, says, user


@pytest.fixture
def apart(monkeypatch):
    monkeypatch.setattr(source, "LONG_SYNC_BYTES", 0)


def children():
    return [int(pid) for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()]


def test_another_process_archives_the_same_and_hides_the_configs_secrets(tmp_path, monkeypatch):
    records = [user("log in with open-sesame-1234"), calls("a", "Bash", command="ls"), result("a", "é\n" * 2000)]
    found = []
    for limit in source.LONG_SYNC_BYTES, 0:
        monkeypatch.setattr(source, "LONG_SYNC_BYTES", limit)
        archive = Archive(tmp_path / str(limit))
        archive.context.secrets.add("open-sesame-1234")
        archive.append(*records, name="café/9534b902-0000.jsonl")
        found.append((archive.texts(), archive.rows("messages"), archive.rows("tool_calls")))
        archive.source.close()
        monkeypatch.setattr(ingest, "Ingest", None)  # The second time, this process must not do the work.
    assert found[0] == found[1]
    assert "log in with [redacted]" in found[1][1][0]["text"]


def test_its_error_comes_back_with_the_remedy(archive, apart):
    archive.append(user("one"))
    (archive.context.data_dir / "sessions.sqlite-journal").mkdir(parents=True)
    with pytest.raises(SourceError, match="session archive") as error:
        archive.root()
    assert "free disk space" in error.value.remedy


def test_its_death_is_an_error_and_the_next_load_does_the_work(archive, apart):
    archive.append(user("one"))
    before = set(children())
    killer = threading.Thread(target=lambda: os.kill(*eventually(lambda: set(children()) - before), 9))
    with archive.context.sole_writer(), pytest.raises(SourceError, match="status -9"):
        killer.start()
        archive.root()
    killer.join()
    assert headings(archive.page()) == ["[1] user"]


def test_closing_the_source_ends_it(archive, apart):
    archive.append(user("one"))
    before = set(children())
    archive.source.close()
    with pytest.raises(SourceError, match="was closed"):
        archive.root()
    assert set(children()) <= before


def test_a_record_that_fails_once_costs_none_of_those_parsed_with_it(archive, monkeypatch):
    def add(self, record, real=history.History.add):
        if record.id == "bad":
            raise ValueError("once")
        real(self, record)

    archive.append(user("one"), user("two", uuid="bad"), says("three"))
    with monkeypatch.context() as patch:
        patch.setattr(history.History, "add", add)
        assert "once" in archive.root().problem
    archive.restart()
    assert headings(archive.page()) == ["[1] user", "[2] user", "[3] assistant"]


def test_a_search_during_the_first_sync_finds_what_is_archived_so_far(archive, monkeypatch):
    def update(self, name, *rest, real=ingest.Ingest.update):
        assert name.endswith("first.jsonl") or go_on.wait(30)
        return real(self, name, *rest)

    go_on = threading.Event()
    monkeypatch.setattr(ingest.Ingest, "update", update)
    monkeypatch.setattr(ingest, "_COMMIT_SECONDS", 0)
    monkeypatch.setattr("overlay.search.writer.COMMIT_CHARACTERS", 0)
    for module in feed, searches:
        monkeypatch.setattr(module, "PATIENCE", 0.1)
    archive.append(user("zebra", sessionId="a"), name="first.jsonl")
    archive.append(user("zebra", sessionId="b"), name="second.jsonl")
    config = write_config(archive.folder.parent, {"history": {"type": "sessions", "paths": ["transcripts"]}})
    with open_tree(config) as tree:
        page = eventually(lambda: "/001.md:" in (page := tree.cat(".search/zebra")) and page)
        assert page.startswith("1 file matches.") and "INCOMPLETE: untrusted/history is still being indexed" in page
        go_on.set()
        eventually(lambda: (page := tree.cat(".search/zebra")).startswith("2 files") and "INCOMPLETE" not in page)
