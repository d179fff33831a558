import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from overlay.contract import SourceError
from overlay.contract.cancel import Cancelled, Job
from tests.support.machine import eventually, free_port

from .reading import parts, records, text

OURS = "from pg_stat_activity where application_name = 'ctxfs' and datname = current_database()"


def test_values_are_exact_whatever_the_defaults(pg):
    cases = {
        "1234567890123456789012345678.0123456789": "1234567890123456789012345678.0123456789",
        "9007199254740993": "9007199254740993",
        "'NaN'::float8": '"NaN"',
        "'-Infinity'::float8": '"-Infinity"',
        "0.1::float8 + 0.2": "0.30000000000000004",
        r"'\x00ff'::bytea": r'"\\x00ff"',
        '\'{"a b":\r\n [1e400,\t"\\u00e9\\ud83d\\ude00 \\\\u00e9\\u0022"]}\'::json': (
            r'{"a b":[1e400,"é😀 \\u00e9\u0022"]}'
        ),
        "'{\"n\": 123456789012345678901}'::jsonb": '{"n":123456789012345678901}',
        "'{{1,2},{3,4}}'::int[]": "[[1,2],[3,4]]",
        "'1 month'::interval": '"1 mon"',
        "'2025-01-01 09:00+09'::timestamptz": '"2025-01-01T00:00:00+00:00"',
        r"E'a\n 日'::text": r'"a\n 日"',
    }
    name = pg.url.rpartition("/")[2]
    for setting in ["timezone = 'Asia/Tokyo'", "extra_float_digits = -3", "bytea_output = escape"]:
        pg.run(f'alter database "{name}" set {setting}')
    select = ", ".join(f"{value} as c{n}" for n, value in enumerate(cases))
    tables = pg.tables(f"create table t as select {select}; create view v as select * from t")
    expected = "{" + ",".join(f'"c{n}":{value}' for n, value in enumerate(cases.values())) + "}\n"
    assert text(tables["t"]) == text(tables["v"]) == expected


def test_schemas_partitions_and_comments(pg):
    tables = pg.tables("""
        create schema s;
        create table s.p (id uuid, at date, primary key (id, at)) partition by hash (id);
        create table p0 partition of s.p for values with (modulus 2, remainder 0);
        create table p1 partition of s.p for values with (modulus 2, remainder 1);
        insert into s.p select md5(i::text)::uuid, '2025-01-01' from generate_series(1, 500) i;
        comment on table s.p is 'Events'; comment on column s.p.at is 'When';
        create materialized view later as select 1 with no data;""")
    assert list(tables) == ["later", "s.p"]
    assert "REFRESH" in tables["later"].problem
    table = tables["s.p"]
    assert (table.kind, table.title, table.columns[1].comment) == ("partitioned table", "Events", "When")
    assert table.weight > 10_000
    assert "PARTITION BY HASH (id)" in table.ddl()
    assert [len(records(part)) for part in parts(table, table.boundaries(100))] == [100] * 5


def test_a_large_table_is_estimated_even_if_never_analysed(pg):
    script = "create table t with (autovacuum_enabled = off) as select generate_series(1, 250000) i"
    for step in [script, "analyze t"]:
        rows, _, exact = pg.tables(step)["t"].extent()
        assert (rows, exact) == (pytest.approx(250_000, rel=0.2), False)


def test_grants(pg, open_source):
    pg.run("""create role reader login; create schema closed; create table closed.t (a int);
        create table t (a int, b int); insert into t values (1, 2); grant select (a) on t to reader""")
    url = pg.url.replace("postgres@", "reader@")
    for table in open_source(url).load().root.children():
        assert "may not read" in table.problem
        assert "a integer" in table.ddl()
    assert text(open_source(url, exclude={"columns": ["t.b"]}).load().root.child("t")) == '{"a":1}\n'


def test_a_view_of_whole_rows_is_withheld(pg):
    script = "create table t (a int, b int); create view v as select a, to_json(t) from t"
    assert list(pg.tables(script, exclude={"columns": ["t.b"]})) == ["t"]


def test_a_view_cannot_write(pg):
    view = pg.tables("create sequence s; create view v as select nextval('s')")["v"]
    with pytest.raises(SourceError, match="read-only"):
        text(view)


def test_the_version_follows_commits(pg):
    pg.run("create table t (a int)")
    source = pg.open()
    eventually(lambda: source.load().root is source.load().root)  # Autovacuum commits too.
    before = source.load().root.child("t").version
    pg.run("insert into t values (1)")
    assert source.load().root.child("t").version not in (None, before)
    pg.run("create view v as select now()")
    assert source.load().root is not source.load().root


def test_the_pool_is_bounded_and_reconnects(pg):
    view = pg.tables("create view v as select pg_backend_pid() p from pg_sleep(0.05)", max_connections=2)["v"]
    with ThreadPoolExecutor(6) as threads:
        assert len(set(threads.map(text, [view] * 6))) == 2
    pg.run(f"select pg_terminate_backend(pid, 5000) {OURS}")
    assert len(records(text(view))) == 1


def test_cancelling_stops_the_statement_on_the_server(pg):
    view = pg.tables("create view v as select 1 a from pg_sleep(100)")["v"]
    job = Job()

    def cancel_once_running():
        eventually(lambda: pg.run(f"select 1 {OURS} and wait_event = 'PgSleep'"))
        job.cancel()

    threading.Thread(target=cancel_once_running).start()
    with pytest.raises(Cancelled):
        job.run(lambda: text(view))
    eventually(lambda: not pg.run(f"select 1 {OURS}"))


def test_the_password_stays_secret(open_source):
    port = free_port()
    source = open_source(f"postgresql://me:hunter%402@127.0.0.1:{port}/shop?sslmode=disable")
    assert source.origin == f"postgresql://127.0.0.1:{port}/shop"
    assert "hunter" not in source.context.secrets.scrub("hunter@2 hunter%402")
    with pytest.raises(SourceError, match="refused"):
        source.load()
