"""A damaged transcript is shown as far as it goes, or named with its fault. It never costs another session."""

import json
import random
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from overlay.contract import Scan
from tests.sessions.support import lines, user
from tests.sessions.test_formats import REWINDS
from tests.support.effort import examples
from tests.support.machine import PROJECT, shared
from tests.support.trees import open_tree, write_config

from .support import ODD_VALUES, damage_value, no_faults

RECORDINGS = [
    "claude-code/projects/*context-compaction*/*.jsonl",
    "claude-code/projects/*claude_p/29cc*.jsonl",
    "codex/record-catalogue.jsonl",
    "codex/sessions/2026/05/23/*21-38-27*.jsonl",
    "gemini-cli/tmp/b60*/chats/*.jsonl",
    "gemini-cli/tmp/384*/chats/session-*.json",
    "pi/sessions/*compaction*/*.jsonl",
    "anthropic-messages/parallelToolCallsRequest.json",
    "openai-chat/fncall-llm-message.json",
    "atif/embedded/trajectory.json",
    "atif/continued/trajectory.json",
    "chatgpt-export/tree/conversations.json",
    "claude-ai-export/single-artifacts.json",
    "claude-ai-export/thinking/conversations.json",
    "opencode/export/tool-calls.json",
]
SEEDS = st.integers(0).map(random.Random)


def recording(pattern):
    return min(shared("data/sessions").glob(pattern))


def read_everything(write):
    """Gives the source's problem, once `write` has filled a folder beside a good session."""
    with tempfile.TemporaryDirectory() as name, no_faults(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("CTXFS_STORES", name)
        (folder := Path(name, "in")).mkdir()
        (folder / "good.jsonl").write_bytes(lines(user("still here")))
        write(folder)
        with open_tree(write_config(Path(name), {"h": {"type": "sessions", "paths": ["in"], "ttl": "1h"}})) as tree:
            [feed] = tree.tree.feeds
            view = feed.settled_view()
            assert not view.scope.problem
            files = {path: tree.bytes(path) for path in tree.walk("untrusted/h") if "/INCOMPLETE" not in path}
            pages = [data.decode() for path, data in files.items() if path.endswith(".md")]
            assert all(len(page.encode()) <= 32_000 and "\0" not in page for page in pages)
            assert any("> still here" in page for page in pages)
            for table in view.tables:
                assert all(map(json.loads, b"".join(table.rows(Scan())).split(b"\n")[:-1]))
            return view.node.problem


def check_log(entries, pick):
    """With its first lines whole it is recognised, and then no record may stop the reading."""
    damaged = entries[:2] + [damage_value(entry, pick, pick.randrange(3)) for entry in entries[2:]]
    assert not read_everything(lambda folder: (folder / "log.jsonl").write_bytes(lines(*damaged)))


def entries_in(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize("name", ["claude", *REWINDS])
@examples(10)
@given(pick=SEEDS)
def test_odd_values_in_a_small_log(name, pick):
    check_log(REWINDS.get(name) or entries_in(min(PROJECT.glob("examples/demo/sessions/*/*.jsonl"))), pick)


@pytest.mark.parametrize("pattern", RECORDINGS)
@examples(5)
@given(pick=SEEDS)
def test_odd_values_in_a_recording(pattern, pick):
    if (path := recording(pattern)).suffix == ".jsonl":
        check_log(entries_in(path), pick)
    else:
        value = damage_value(json.loads(path.read_bytes()), pick, pick.choice([1, 4, 20]))
        read_everything(lambda folder: (folder / path.name).write_text(json.dumps(value)))


@examples(10)
@given(SEEDS)
def test_odd_values_in_opencodes_stores(pick):
    def write(folder):
        shutil.copytree(recording("opencode/storage"), folder / "storage", copy_function=shutil.copyfile)
        for path in sorted(folder.rglob("*.json")):
            path.write_text(json.dumps(damage_value(json.loads(path.read_bytes()), pick, pick.randrange(2))))
        with closing(sqlite3.connect(shutil.copyfile(recording("opencode/*.db"), folder / "opencode.db"))) as db:
            for table in ("message", "part"):
                for id, data in db.execute(f"select id, data from {table}").fetchall():
                    value = damage_value(json.loads(data), pick, 1) if pick.random() < 0.9 else pick.choice(ODD_VALUES)
                    db.execute(f"update {table} set data = ? where id = ?", [json.dumps(value), id])
            db.commit()

    read_everything(write)


@examples(40)
@given(st.sampled_from([*RECORDINGS, "opencode/*.db"]), st.sampled_from(["", ".zst", ".zip"]), SEEDS)
def test_damaged_bytes(pattern, packing, pick):
    def write(folder):
        original = recording(pattern)
        path, data = folder / (original.name + packing), original.read_bytes()
        if packing == ".zip":
            with ZipFile(path, "w", pick.choice([0, 8])) as archive:
                archive.writestr("conversations.json", recording("chatgpt-export/tree/*.json").read_bytes())
            data = path.read_bytes()
        data = bytearray(zstandard.compress(data) if packing == ".zst" else data)
        for _ in range(pick.randint(1, 3)):
            at = pick.choice([pick.randrange(len(data)), pick.randrange(120), -pick.randrange(2, 120)])
            data[at : at + 1] = pick.choice([pick.randbytes(1), pick.randbytes(1), b"", b"\n", b"[" * 3000])
        path.write_bytes(data[: pick.choice([None, None, pick.randrange(len(data))])])

    read_everything(write)


@examples(20)
@given(st.sampled_from(["a.jsonl", "conversations.json", "a.jsonl.zst", "a.zip", "opencode.db"]), st.binary())
def test_any_bytes(name, data):
    read_everything(lambda folder: (folder / name).write_bytes(data))
