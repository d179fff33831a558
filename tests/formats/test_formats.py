"""What earlier releases stored must open whole. If a test here fails, migrate the format: never remake its fixture."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
import zstandard

from overlay.config import load_config
from overlay.work import directory
from overlay_adapters.sessions import store
from overlay_adapters.sessions.formats import codex, gemini
from overlay_adapters.sessions.history import State
from overlay_adapters.sessions.logs import Checkpoint
from overlay_adapters.sessions.model import Summary
from tests.leaks.looking import everything_in
from tests.sessions.support import headings
from tests.support.machine import PROJECT
from tests.support.trees import Mount, ctxfs, write_config

from .make import FIXTURES, TAR
from .transcripts import CLAUDE, ORIGINALS, RelativeArchive, claude, contents, result

PARSER_STATES = {codex.Codex.name: codex._State, gemini.GeminiLog.name: gemini._State}


def unpack(name, folder):
    subprocess.run([*TAR, "--no-same-owner", "-xzf", FIXTURES / f"{name}.tar.gz", "-C", folder], check=True)


def on_disk(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns, os.listxattr(path)) for path in files}


@pytest.fixture
def work(tmp_path):
    unpack("work-1", tmp_path)
    return write_config(tmp_path, {}, work="work")


@pytest.fixture
def archive(tmp_path, monkeypatch):
    unpack("sessions-1", tmp_path)
    monkeypatch.chdir(tmp_path)
    archive = RelativeArchive()
    yield archive
    archive.source.close()


@pytest.fixture
def installed(tmp_path):
    """A config, and the archive where that config keeps it."""
    unpack("sessions-1", tmp_path)
    (tmp_path / "transcripts").mkdir()
    config = write_config(tmp_path, {"history": {"type": "sessions", "paths": ["transcripts"]}})
    folder = shutil.copytree(tmp_path / "data", load_config(config).sources[0].source.context.data_dir)
    return config, folder / "sessions.sqlite"


def test_each_current_format_has_a_fixture_that_names_no_machine(tmp_path):
    unpack(f"work-{directory.FORMAT}", tmp_path)
    unpack(f"sessions-{store.FORMAT}", tmp_path)
    held = everything_in(tmp_path)
    assert "/srv/teashop" in held and not any(path in held for path in (str(PROJECT), "/tmp/", "/home/", "/root/"))


def test_work_of_format_1_opens_whole_and_takes_more(work):
    with Mount(work) as mount:

        def marks(path):
            (file,) = mount.path.glob(f"work/{path}") if "*" in path else [mount.path / "work" / path]
            return [os.getxattr(file, f"user.ctxfs.{name}").decode() for name in ("trust", "origin")]

        names = ["work/inbox/café.txt", "work/memory/pool.md", "work/orders.csv", "work/plan.md"]
        assert mount.sh("find work -type f ! -name README.md | LC_ALL=C sort").split() == names
        assert marks("plan.md")[0] == "agent-written" and marks("inbox/café.txt") == ["untrusted", "work/inbox/"]
        assert marks("orders.csv") == ["untrusted", "postgresql://db.example/shop, https://tracker.example/api/"]
        (version,) = mount.sh("ls work/.history/orders.csv").split()
        assert marks(f".history/orders.csv/{version}") == ["untrusted", "postgresql://db.example/shop"]
        assert "The pool holds 4" in mount.sh("cat work/.manifest")

        mount.sh("echo '# Third plan' > work/plan.md")
        assert mount.sh("cat work/.history/plan.md/* work/plan.md") == "# First plan\n# Second plan\n# Third plan\n"
        assert mount.sh("cat '.sql/select sum(kg) as kg from work.orders'") == "kg\n7\n"
        log = [json.loads(line) for line in mount.sh("cat work/.log").splitlines()]
        assert [line["untrusted"] for line in log[:6]] == [False, False, False, True, True, True]
        assert log[-1]["path"] == "work/plan.md" and log[0].keys() <= log[-1].keys() and len(log) > 6


def test_work_of_a_newer_format_is_refused_untouched(work):
    folder = work.parent / "work"
    (folder / ".ctxfs/format").write_text(f"{directory.FORMAT + 1}\n")
    before = on_disk(folder)
    for command in (["mount", work.parent / "mnt"], ["cat", "work/plan.md"], ["stash", "plan.md"], ["manifest"]):
        done = ctxfs(*command, "-c", work, input="new")
        assert done.returncode and f"has format {directory.FORMAT + 1}" in done.stdout + done.stderr, command
    assert on_disk(folder) == before


def assert_holds(now, then):
    """Later releases may add keys."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys()
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        assert len(now) == len(then)
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


def test_an_archive_of_format_1_opens_whole_without_its_originals(archive):
    expected = json.loads(Path("expected.json").read_text())
    assert len(expected["tables"]["sessions"]) == 5 and len(expected["files"]) == 2
    assert_holds(contents(archive), expected)


def test_an_archive_of_format_1_is_read_by_the_commands(installed):
    found = ctxfs("search", "-c", installed[0], "sencha")
    assert found.returncode == 0 and "Assam and sencha." in found.stdout


def test_an_archive_of_format_1_knows_its_records_again_and_goes_on(archive):
    before = contents(archive)["texts"]
    for name, records in ORIGINALS.items():
        archive.append(*records, name=name)
    assert contents(archive)["texts"] == before

    archive.append(claude(10, "user", [result("open", "all is well")]), name=f"{CLAUDE}.jsonl")
    ((path, page),) = contents(archive)["texts"].items() - before.items()
    assert page.startswith(before[path]) and headings(page)[-1] == "[12] result of call 11.1: Bash"


def test_an_archive_of_a_newer_format_is_refused_untouched(installed):
    config, path = installed
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version = {store.FORMAT + 1}")
    (config.parent / "transcripts/new.jsonl").write_text(json.dumps(claude(1, "user", "new")) + "\n")
    before = on_disk(path.parent)[path]
    for command in (["ls", "untrusted/history"], ["sql", "from history.sessions"], ["forget", CLAUDE]):
        done = ctxfs(*command, "-c", config)
        assert done.returncode and f"has format {store.FORMAT + 1}" in done.stdout + done.stderr, command
    assert on_disk(path.parent)[path] == before and not Path(f"{path}-wal").exists()


def stored_structs(query):
    """Each value that the archive holds under the names of Python fields, and the type that reads it."""
    yield from ((msgspec.msgpack, Summary, data) for (data,) in query("SELECT summary FROM sessions"))
    yield from ((msgspec.msgpack, State, zstandard.decompress(data)) for (data,) in query("SELECT zstd FROM states"))
    for (data,) in query("SELECT checkpoint FROM files"):
        yield msgspec.msgpack, Checkpoint, data
        checkpoint = msgspec.msgpack.decode(data)
        if kind := PARSER_STATES.get(checkpoint["format"]):
            yield msgspec.json, kind, checkpoint["parser"]


def assert_survives(codec, kind, data):
    """A decoder drops a key that it does not know, with no error."""
    assert_holds(codec.decode(codec.encode(codec.decode(data, type=kind))), codec.decode(data))


def test_every_stored_field_is_still_read(archive):
    stored = list(stored_structs(archive.source.store.query))
    assert {kind for _, kind, _ in stored} == {Summary, State, Checkpoint, *PARSER_STATES.values()}
    assert any(codec.decode(data)["render"]["open_calls"] for codec, kind, data in stored if kind is State)
    for each in stored:
        assert_survives(*each)


def test_renaming_a_stored_field_would_be_noticed(archive):
    for codec, kind, data in stored_structs(archive.source.store.query):
        for name in codec.decode(data):
            fields = [(f.name + "_" * (f.name == name), f.type | None, None) for f in msgspec.structs.fields(kind)]
            with pytest.raises(AssertionError):
                assert_survives(codec, msgspec.defstruct("Renamed", fields), data)
