"""The dialects as a reader meets them: through the tree, and through a real mount."""

import json
import sqlite3
import threading
import time
from contextlib import closing

import duckdb
import pytest

from tests.support.machine import eventually
from tests.support.postgres import load_chinook

from . import chinook
from .reading import numbers, records


def database(url, **config):
    return {"type": "database", "url": str(url), **config}


@pytest.fixture(scope="module")
def chinook_duckdb(tmp_path_factory):
    path = tmp_path_factory.mktemp("chinook") / "chinook.db"
    source = sqlite3.connect(f"{chinook.sqlite_file().as_uri()}?immutable=1", uri=True)
    with closing(source), duckdb.connect(path) as target:
        for name, rows in chinook.expected_rows().items():
            info = source.execute(f"pragma table_info({name})").fetchall()
            columns, key = [f"{c[1]} {c[2]}" for c in info], [c[1] for c in info if c[5]]
            target.execute(f"create table {name} ({', '.join(columns)}, primary key ({', '.join(key)}))")
            cells = ", ".join(f"r[{n + 1}]" for n in range(len(info)))
            insert = f"insert into {name} select {cells} from (select unnest(?::json::varchar[][]) r)"
            target.execute(insert, [json.dumps(rows, default=str)])
    return path


@pytest.fixture
def chinooks(postgres, chinook_duckdb):
    urls = {"lite": chinook.sqlite_file(), "duck": chinook_duckdb, "pg": postgres.url(load_chinook(postgres))}
    return {name: database(url) for name, url in urls.items()}


@pytest.mark.parametrize(("name", "spell"), [("lite", str), ("duck", str), ("pg", chinook.snake_case)])
def test_chinook_is_the_same_everywhere(chinooks, make_tree, name, spell):
    tree = make_tree(**chinooks)
    chinook.check_answers(tree, name, spell)
    chinook.check_rows(tree, name, spell)


def test_chinook_through_a_mount(chinooks, make_mount):
    chinooks["pg"]["exclude"] = {"tables": ["emp*"]}
    mount = make_mount(**chinooks)
    for source, table, key in [("lite", "Track", "TrackId"), ("duck", "Track", "TrackId"), ("pg", "track", "track_id")]:
        assert mount.sh(f"cat untrusted/{source}/{table}/rows/*.jsonl | wc -l") == "3503\n"
        assert mount.sh(f"cat '.sql/select count(*) n from {source}.track where {key} > 3500'") == "n\n3\n"
        row = mount.sh(f"cat untrusted/{source}/{table}/.by/{key}/2.jsonl")
        assert chinook.values(row) == chinook.expected("select * from Track where TrackId = 2")
    assert mount.run("grep -rw employee untrusted/pg").returncode == 1


EXACT = {
    "1234567890123456789012345678.0123456789::decimal(38,10)": "1234567890123456789012345678.0123456789",
    "9007199254740993": "9007199254740993",
    "'NaN'::float8": '"NaN"',
    "'-Infinity'::float8": '"-Infinity"',
    "0.1::real": "0.1",
    "'ab'::bytea": r'"\\x6162"',
    '\'{"a":\n [123456789012345678901, "x\\ny"]}\'::json': r'{"a":[123456789012345678901,"x\ny"]}',
    "array[array[1, 2], array[3, 4]]": "[[1,2],[3,4]]",
    "array[1234567890123456789012345678.0123456789::decimal(38,10)]": "[1234567890123456789012345678.0123456789]",
    "'a NaN'::text": '"a NaN"',
}


@pytest.mark.parametrize("dialect", ["pg", "duck"])
def test_values_survive_rows_and_root_sql(request, make_mount, dialect):
    db = request.getfixturevalue(dialect)
    db.run(f"""create table t as select {", ".join(f"{value} as c{n}" for n, value in enumerate(EXACT))};
        create table times as select '2025-01-01 09:00+09'::timestamptz as a, interval '14 months -3 days 1.5 s' as b,
            'infinity'::timestamp as c, date '0001-01-01' - 1 as d""")
    mount = make_mount(db=database(db.url))
    expected = "{" + ",".join(f'"c{n}":{value}' for n, value in enumerate(EXACT.values())) + "}\n"
    assert mount.sh("cat untrusted/db/t/rows/*.jsonl") == expected
    assert mount.sh("cat '.sql/jsonl/from db.t'") == expected
    assert mount.sh("cat 'untrusted/db/.sql/jsonl/select * from t'") == expected
    assert records(mount.sh("cat untrusted/db/times/rows/*.jsonl"))[0]["a"] == "2025-01-01T00:00:00+00:00"
    *times, before_christ = mount.sh("cat '.sql/from db.times' | tail -1").split(",")
    assert times == ["2025-01-01T00:00:00+00:00", "1 year 2 months -3 days 00:00:01.5", "infinity"]
    assert "BC" in before_christ


def test_mixed_sqlite_columns_survive_root_sql(lite, make_tree):
    lite.run(r"""create table t (v integer, day date); insert into t values (9007199254740993, '2025-01-01'),
        (1.5, '0000-00-00'), ('n/a', null), (x'00ff', null), (9e999, null)""")
    tree = make_tree(db=database(lite.url))
    rows = tree.cat("untrusted/db/t/rows/" + tree.ls("untrusted/db/t/rows")[-1])
    assert [row["v"] for row in records(rows)] == [9007199254740993, 1.5, "n/a", "\\x00ff", "Infinity"]
    assert tree.cat(".sql/jsonl/from db.t") == tree.cat("untrusted/db/.sql/jsonl/select * from t") == rows


def test_a_refused_query_prints_its_cause(native, make_mount):
    native.run("create table t (id int, name text); insert into t values (1, 'a')")
    mount = make_mount(db=database(native.url))
    for sql, message in [("delete from t", "only one SELECT"), ("select nmae from t", "id, name")]:
        done = mount.run(f"cat 'untrusted/db/.sql/{sql}'")
        assert done.returncode != 0
        assert message in done.stdout
    assert mount.sh("cat 'untrusted/db/.sql/select * from t'") == "id,name\n1,a\n"


def test_a_scan_beside_a_writer_meets_each_untouched_row_once(native, make_mount):
    wal = "pragma journal_mode = wal;" if native.url.endswith(".db") else ""
    native.run(f"""{wal} create table t (id integer primary key, pad text);
        insert into t select i * 2, '{"x" * 200}' from {numbers(20000)}""")
    mount, done = make_mount(db=database(native.url, ttl="500ms")), threading.Event()

    def churn():
        while not done.wait(0.02):
            native.run("insert into t select id + 1, 'new' from t where id % 200 = 0")
            native.run("delete from t where id % 2 = 1")

    writer = threading.Thread(target=churn)
    writer.start()
    try:
        for _ in range(3):
            ids = [row["id"] for row in records(mount.sh("cat untrusted/db/t/rows/*.jsonl"))]
            assert [id for id in ids if id % 2 == 0] == list(range(2, 40001, 2))
    finally:
        done.set()
        writer.join()
    native.run("update t set pad = 'changed' where id = 2")
    time.sleep(1)
    assert mount.sh("cat untrusted/db/t/rows/*.jsonl | grep -c changed") == "1\n"


def test_a_mounted_duckdb_file_stays_open_to_its_writer(duck, make_mount):
    duck.run("create table t as select 1 a")
    mount = make_mount(db=database(duck.url))
    assert mount.sh("cat untrusted/db/t/rows/*.jsonl") == '{"a":1}\n'
    duck.run("update t set a = 2")
    eventually(lambda: mount.sh("cat untrusted/db/t/rows/*.jsonl") == '{"a":2}\n', timeout=2)
