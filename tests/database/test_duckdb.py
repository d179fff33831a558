import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from overlay.contract import Scan, SourceError
from overlay_adapters.database.duckdb import session

from .reading import parts, records, text


def test_a_read_under_way_gives_way_to_a_writer(duck, tmp_path):
    rows = duck.tables("create table t as from range(100000)")["t"].rows(Scan())
    next(rows)
    write = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute('delete from t').close()"
    subprocess.run([sys.executable, "-c", write, tmp_path / duck.url], check=True)
    with pytest.raises(SourceError, match="changed while it was read"):
        list(rows)


def test_schemas_comments_and_uuid_keys(duck, tmp_path):
    table = duck.tables("""create schema s; create table s.e (id uuid primary key, day date);
        insert into s.e select md5(range::text)::uuid, '2025-01-01' from range(500);
        comment on table s.e is 'Events'; comment on column s.e.day is 'When'""")["s.e"]
    before = (tmp_path / duck.url).read_bytes()
    assert (table.title, table.columns[1].comment) == ("Events", "When")
    assert [len(records(part)) for part in parts(table, table.boundaries(100))] == [100] * 5
    assert (tmp_path / duck.url).read_bytes() == before


def test_a_view_cannot_read_another_file(duck, tmp_path):
    (tmp_path / "private.csv").write_text("a\n1\n")
    view = duck.tables(f"create view v as from '{tmp_path}/private.csv'")["v"]
    with pytest.raises(SourceError, match="Permission"):
        text(view)


def test_views_that_could_read_anything_are_withheld(duck):
    script = """create table secret (a int); create table t (a int); create macro m() as table from secret;
        create view by_macro as from m(); create view by_name as from query_table('sec' || 'ret');
        create view plain as from t"""
    assert list(duck.tables(script, exclude={"tables": ["secret"]})) == ["plain", "t"]


def test_reads_run_side_by_side(duck):
    table = duck.tables("create table t as from range(5000)")["t"]
    with ThreadPoolExecutor(4) as threads:
        assert [len(records(rows)) for rows in threads.map(text, [table] * 8)] == [5000] * 8


def test_a_file_held_by_its_writer_says_so(duck, tmp_path, monkeypatch):
    monkeypatch.setattr(session, "LOCK_SECONDS", 0.1)
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", hold, tmp_path / duck.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(SourceError, match="open for writing"):
            duck.open().load()
