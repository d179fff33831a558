import sqlite3
import subprocess
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from overlay.contract import Scan, SourceError
from overlay.export.copy import exporting
from overlay_adapters.database import files
from overlay_adapters.database.table import DatabaseTable
from tests.support.trees import open_tree, write_config

from .reading import numbers, parts, records, text


def test_values_are_exact(lite):
    table = lite.tables("""create table t (v);
        insert into t values (9007199254740993), (0.1 + 0.2), (9e999), (-9e999), (x'00ff'), (x''), ('007'),
            (cast(x'636166e9' as text)), ('a' || char(10, 0) || '日'), (null)""")
    assert [line[5:-1] for line in text(table["t"]).splitlines()] == [
        *("9007199254740993", "0.30000000000000004", '"Infinity"', '"-Infinity"', r'"\\x00ff"', r'"\\x"'),
        *('"007"', r'"caf\\xe9"', r'"a\n\u0000日"', "null"),
    ]


VALUES = st.none() | st.integers(-2, 2) | st.floats() | st.binary(max_size=1) | st.text("aA1'x.\\\0", max_size=3)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(VALUES, VALUES), max_size=25), st.sampled_from(["", "text collate nocase", "numeric"]))
def test_parts_cover_any_keys_once(lite, tmp_path, keys, type):
    lite.run(f"drop table if exists t; create table t (a {type}, b, n, primary key (a, b))")
    with closing(sqlite3.connect(tmp_path / lite.url)) as writer, writer:
        writer.execute("pragma synchronous = off")
        writer.executemany("insert or ignore into t values (?, ?, ?)", [(*key, n) for n, key in enumerate(keys)])
        expected = [n for (n,) in writer.execute("select n from t")]
    table = lite.tables()["t"]
    assert sorted(row["n"] for row in records("".join(parts(table, table.boundaries(2))))) == sorted(expected)


def test_reading_leaves_no_trace(lite, tmp_path):
    lite.run("pragma journal_mode = wal; create table t (a); insert into t values (1)")
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.iterdir()}
    assert text(lite.open().load().root.child("t")) == '{"a":1}\n'
    assert {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.iterdir()} == before


def test_a_missing_or_foreign_file_is_an_error(open_source, tmp_path):
    with pytest.raises(SourceError, match="No such file"):
        open_source("missing.db").load()
    assert not list(tmp_path.iterdir())
    (tmp_path / "notes.db").write_text("not a database, but long enough to have a header")
    with pytest.raises(SourceError, match="not a database"):
        open_source("notes.db").load()


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_the_version_follows_writes(lite, tmp_path, monkeypatch, journal):
    with closing(sqlite3.connect(tmp_path / lite.url, isolation_level=None)) as writer:
        writer.executescript(f"pragma journal_mode = {journal}; create table t (a)")
        source = lite.open()
        assert source.load().root.child("t").version is None  # Too fresh to be sure.
        monkeypatch.setattr(files, "SETTLE_SECONDS", 0)
        root = source.load().root
        assert source.load().root is root
        assert lite.open().load().root.child("t").version == root.child("t").version
        writer.execute("insert into t values (zeroblob(9000))")
        table = source.load().root.child("t")
        assert table.version != root.child("t").version
        assert table.extent().rows == 1


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_an_export_fetches_parts_only_after_a_write(lite, tmp_path, monkeypatch, journal):
    monkeypatch.setattr(files, "SETTLE_SECONDS", 0)
    scans, rows = [], DatabaseTable.rows
    monkeypatch.setattr(DatabaseTable, "rows", lambda table, scan: scans.append(scan) or rows(table, scan))

    def export():
        scans.clear()
        config = write_config(tmp_path, {"db": {"type": "database", "url": lite.url}})
        with open_tree(config) as reader, exporting(reader.tree, tmp_path / "copy") as copy:
            copy.update()
        [part] = tmp_path.glob("copy/untrusted/db/t/rows/*.jsonl")
        return part.read_text().count("\n"), scans.count(Scan())

    with closing(sqlite3.connect(tmp_path / lite.url, isolation_level=None)) as writer:
        writer.executescript(f"pragma journal_mode = {journal}; create table t (a); insert into t values (1)")
        assert [export(), export()] == [(1, 1), (1, 0)]
        writer.execute("insert into t values (zeroblob(9000))")
        assert [export(), export()] == [(2, 1), (2, 0)]


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_read_stays_whole_while_the_config_is_reloaded_and_its_folder_walked(lite, tmp_path, make_tree, journal):
    script = f"pragma journal_mode = {journal}; create table t as select 'old' a from {numbers(100_000)}"
    chunks = lite.tables(script)["t"].rows(Scan())
    first = next(chunks)
    tree = make_tree(db={"type": "database", "url": lite.url}, folder={"type": "files", "path": "."})
    for path in tree.walk("untrusted/folder"):
        tree.bytes(path)
    write = subprocess.run(["sqlite3", tmp_path / lite.url, "update t set a = 'new'"], capture_output=True)
    assert (first + b"".join(chunks)).count(b"old") == 100_000
    assert (b"locked" in write.stderr) == (journal == "delete")


def test_a_broken_view_spoils_only_itself(lite):
    tables = lite.tables("create table t (a); create view v as select * from gone")
    assert "no such table" in tables["v"].problem
    assert not tables["t"].problem


def test_full_text_tables(lite):
    script = """create table t (secret); insert into t values ('x');
        create virtual table own using fts5(body); insert into own values ('hello');
        create virtual table over using fts5(secret, content=t)"""
    tables = lite.tables(script, exclude={"tables": ["t"]})
    assert list(tables) == ["own"]
    assert text(tables["own"]) == '{"body":"hello"}\n'
