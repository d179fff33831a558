import os
import shutil
import time

import pytest

from overlay.contract import SourceError
from overlay.tree import feed, scope
from tests.support.machine import eventually
from tests.support.memory import Data, Dir, Doc, Rows, memory_tree

MARKER = "INCOMPLETE--see-README"


def test_a_source_that_nobody_reads_is_not_loaded(tmp_path):
    with memory_tree(tmp_path, [Doc("1")]) as tree:
        for path in ("README.md", "untrusted/README.md", ".status"):
            tree.cat(path)
        assert tree.source.loads == 0
        assert tree.ls("untrusted/m") == tree.ls("untrusted/m")
        assert tree.source.loads == 1


def test_a_change_shows_after_the_ttl_or_a_refresh(tmp_path):
    with memory_tree(tmp_path, [Data("a", b"1")], ttl=1) as tree:
        assert tree.cat("untrusted/m/a") == "1"
        tree.source.members = [Data("a", b"2")]
        tree.cat("untrusted/m/.refresh")
        assert tree.cat("untrusted/m/a") == "2"
        tree.source.members = [Data("a", b"3")]
        time.sleep(1.05)
        assert tree.cat("untrusted/m/a") == "3"


def test_a_failing_source_keeps_its_copy_is_marked_everywhere_and_recovers(tmp_path):
    with memory_tree(tmp_path, [Dir("d", [Data("a.csv", b"1")])], ttl=0) as tree:
        tree.ls("untrusted/m")
        tree.source.context.secrets.add("hunter2")
        tree.source.failure = SourceError("login hunter2 refused", "Renew it.")
        assert f"{MARKER}.csv" in tree.ls("untrusted/m/d")
        assert tree.cat("untrusted/m/d/a.csv") == "1"
        for path in ("untrusted/m/d/README.md", ".status", ".errors"):
            assert "refused" in (text := tree.cat(path)) and "Renew it." in text and "hunter2" not in text
        for path in (f"{MARKER}.csv", "maybe-new.csv", ".refresh"):
            with pytest.raises(SourceError, match="refused"):
                tree.cat(f"untrusted/m/d/{path}")
        tree.source.failure = None
        eventually(lambda: tree.ls("untrusted/m/d") == ["README.md", "a.csv"])


def test_a_slow_first_sync_is_marked_and_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "PATIENCE", 0.1)
    with memory_tree(tmp_path, [Doc("1")]) as tree:
        tree.source.may_load.clear()
        assert tree.ls("untrusted/m") == ["README.md", f"{MARKER}.md"]
        assert "syncing" in tree.cat(".status")
        tree.source.may_load.set()
        eventually(lambda: tree.ls("untrusted/m") == ["README.md", "1.md"])


def test_a_fault_in_an_adapter_marks_only_its_directory(tmp_path):
    with memory_tree(tmp_path, [Dir("bad", KeyError("oops")), Dir("good")]) as tree:
        assert tree.ls("untrusted/m/bad") == ["README.md", f"{MARKER}.md"]
        assert tree.ls("untrusted/m/good") == ["README.md"]
        assert "KeyError" in tree.cat(".errors")


def test_mtimes_move_only_with_the_bytes_across_restarts(tmp_path):
    def mtime(data):
        with memory_tree(tmp_path, [Data("a", data, mtime=1000)]) as tree:
            return tree.tree.resolve("untrusted/m/a").content().mtime_ns

    assert mtime(b"1") == mtime(b"1") == 1000 * 10**9
    assert mtime(b"2") == mtime(b"2") > 1001 * 10**9


def test_the_cache_is_reused_bounded_and_expendable(tmp_path):
    files = [Data(str(n), os.urandom(200_000), version="1") for n in range(20)]

    def read_all(cache_size):
        with memory_tree(tmp_path, files, cache_size=cache_size) as tree:
            assert [tree.bytes(f"untrusted/m/{file.name}") for file in files] == [file.data for file in files]

    read_all(10**8)
    read_all(10**8)
    assert {file.reads for file in files} == {1}
    for path in [*(tmp_path / "cache/blobs").iterdir(), *(tmp_path / "cache").glob("*.sqlite")]:
        path.write_bytes(b"damaged" * 1000)
    read_all(10**8)
    shutil.rmtree(tmp_path / "cache")
    read_all(10**6)
    assert 0 < sum(path.stat().st_size for path in (tmp_path / "cache/blobs").iterdir()) <= 10**6


@pytest.mark.parametrize("question", [".sql/from m.t", "untrusted/m/t/.by/a/1.jsonl"])
def test_a_question_that_fails_in_the_source_has_it_loaded_again(tmp_path, monkeypatch, question):
    def damaged(*_):
        raise SourceError("damaged")

    monkeypatch.setattr(scope, "RETRY_AFTER_FAILURE", 0)
    table = Rows("t", {"a": "BIGINT"}, ['{"a":1}'])
    table.rows = table.matching = damaged
    with memory_tree(tmp_path, [table]) as tree:
        with pytest.raises(SourceError, match="damaged"):
            tree.cat(question)
        tree.source.members = [Rows("t", {"a": "BIGINT"}, ['{"a":1}'])]
        assert tree.cat(".sql/from m.t") == "a\n1\n"


def test_a_saved_copy_that_fails_once_does_not_end_caching(tmp_path, monkeypatch):
    def damaged():
        raise SourceError("damaged")

    monkeypatch.setattr(scope, "RETRY_AFTER_FAILURE", 0)
    with memory_tree(tmp_path, [Doc("1")]) as tree:
        tree.source.saved = damaged
        assert tree.ls("untrusted/m") == ["README.md", "1.md"]
        assert tree.tree.feeds[0].is_fresh()
