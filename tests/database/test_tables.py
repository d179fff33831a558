"""What holds in every dialect."""

import json
import subprocess
import threading
import time
import tracemalloc

import pytest

from overlay.contract import ConfigError, QueryError, Reference, Scan, SourceError
from overlay.contract.cancel import Cancelled, Job
from tests.support.machine import shared
from tests.support.postgres import load_chinook

from .reading import numbers, parts, records, text


def check_chinook(source, client_rows):
    tables = source.load().root.children()
    assert len(tables) == 11
    for table in tables:
        expected = client_rows(table.name, ", ".join(f'"{name}"' for name in table.key))
        assert records("".join(parts(table, table.boundaries(500)))) == expected
        assert (table.extent().rows, table.extent().exact) == (len(expected), True)
        assert "CREATE TABLE" in table.ddl()


def test_chinook_equals_the_sqlite_shell(open_source):
    path = shared("data/chinook/Chinook_Sqlite.sqlite")

    def shell(name, key):
        command = ["sqlite3", "-readonly", "-json", path, f"select * from {name} order by {key}"]
        return json.loads(subprocess.check_output(command))

    check_chinook(open_source(f"sqlite:///{path}"), shell)


def test_chinook_equals_psql(postgres, open_source):
    database = load_chinook(postgres)

    def psql(name, key):
        return json.loads(postgres.psql(database, f"select json_agg(t order by {key}) from {name} t"))

    check_chinook(open_source(postgres.url(database)), psql)


@pytest.mark.parametrize(
    ("columns", "values"),
    [
        ("a integer primary key, b int", "i - 300, i"),
        ("a bigint primary key, b int", "case when i < 990 then i else i * 1000000000000 end, i"),
        ("a text primary key, b int", "'it''s/é ' || i, i"),
        ("a text primary key, b int", "'00' || i, i"),
        ("a text, b int, primary key (a, b)", "'k' || i % 3, i"),
        ("a text, b int", "'same', i"),
    ],
)
def test_parts_are_even_and_keep_covering_each_row_once(db, columns, values):
    table = db.tables(f"create table t ({columns}); insert into t select {values} from {numbers(1000)}")["t"]
    cuts = table.boundaries(100)
    found = parts(table, cuts)
    assert "".join(found) == text(table)
    assert max(part.count("\n") for part in found) <= 250
    assert len(found) <= 12
    db.run(f"delete from t where b % 2 = 0; insert into t select {values} from {numbers(1100)} where i > 1000")
    after = sorted(row["b"] for row in records("".join(parts(table, cuts))))
    assert after == [*range(1, 1000, 2), *range(1001, 1101)]


def test_dense_keys_are_cut_at_round_numbers(db):
    table = db.tables(f"create table t (id integer primary key); insert into t select i from {numbers(12000)}")["t"]
    assert table.boundaries(4700) == [("5001",), ("10001",)]
    for key in [("1; drop table t",), ("1", "2"), (), ("\0",), ("\udc80",)]:
        with pytest.raises(QueryError):
            text(table, low=key)


def test_views_empty_tables_and_odd_names(db):
    tables = db.tables("""
        create table "a""b %s $1 ?" ("r" int primary key, "t" text, "x""{0}%" text);
        insert into "a""b %s $1 ?" values (1, 'é', null);
        create table empty (id integer primary key);
        create view v as select t from "a""b %s $1 ?";""")
    odd = tables['a"b %s $1 ?']
    assert text(odd, low=("1",)) == '{"r":1,"t":"é","x\\"{0}%":null}\n'
    assert "CREATE TABLE" in odd.ddl()
    assert (text(tables["empty"]), tables["empty"].extent()) == ("", (0, 0, True))
    view = tables["v"]
    assert (view.kind, view.version, view.extent().rows, text(view)) == ("view", None, 1, '{"t":"é"}\n')
    assert "CREATE VIEW" in view.ddl()


SECRETS = f"""
    create table audit_log (id integer primary key);
    create table users (ssn text primary key, name text, log int references audit_log, check (ssn <> ''));
    create table posts (id integer primary key, author text references users, parent int references posts);
    create view leak as select ssn as number from users;
    create view leak_again as select * from leak;
    create view names as select name from users;
    insert into users select 'ssn-' || i, 'n', null from {numbers(900)};
"""


def test_what_is_excluded_shows_nowhere(db):
    tables = db.tables(SECRETS, exclude={"tables": ["audit_*"], "columns": ["*.ssn"]})
    assert list(tables) == ["names", "posts", "users"][db.url.endswith("duckdb") :]  # It traces whole tables.
    assert tables["posts"].references == [Reference(("parent",), "posts", ("id",))]
    assert tables["users"].boundaries(100)
    for table in tables.values():
        shown = repr([table.columns, table.key, table.references, table.ddl(), table.boundaries(100), text(table)])
        assert "ssn" not in shown
        assert "audit" not in shown
    with pytest.raises(SourceError, match=r"'users\.snn'.* matches nothing"):
        db.tables(exclude={"columns": ["users.snn"]})


def test_a_dropped_column_is_an_error(db):
    table = db.tables("create table t (a int, b int); insert into t values (1, 2)")["t"]
    db.run("alter table t drop column b")
    with pytest.raises(SourceError):
        text(table)


def test_unexpectedly_wide_rows_stream(db):
    wide = "hex(zeroblob(50000))" if db.url.endswith(".db") else "repeat('0', 100000)"
    table = db.tables("create table t (id integer primary key, v text)")["t"]
    db.run(f"insert into t select i, {wide} from {numbers(300)}")
    tracemalloc.start()
    try:
        assert sum(chunk.count(b"\n") for chunk in table.rows(Scan(low=("1",)))) == 300
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    assert table.extent().rows == 300  # Its sample is left half read.
    assert text(table, limit=1).count("\n") == 1


def test_a_slow_view_has_no_size_and_can_be_cancelled(db):
    tables = db.tables(
        f"create table t (a int); create view slow as select count(*) from {numbers(2 * 10**9)}",
        max_connections=1,
    )
    assert tables["slow"].extent() == (None, None, False)
    job, started = Job(), time.monotonic()
    threading.Timer(0.2, job.cancel).start()
    with pytest.raises(Cancelled):
        job.run(lambda: text(tables["slow"]))
    assert time.monotonic() - started < 10
    assert text(tables["t"]) == ""


@pytest.mark.parametrize("url", ["", "oracle://host/db", "sqlite://host/a.db", "postgres://u:p/w@127.0.0.1/db"])
def test_a_bad_url_is_refused(open_source, url):
    with pytest.raises(ConfigError):
        open_source(url)
