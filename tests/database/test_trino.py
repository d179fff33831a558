"""Every test that needs Trino, so that its server starts once."""

import json
import time
import uuid
from contextlib import closing
from decimal import Decimal

import pytest

from overlay.contract import ConfigError, Filter, QueryError, SourceError
from tests.support.machine import eventually
from tests.support.trino import trino_server

from .fake_trino import counted, failed, fake_trino
from .reading import answer, check_stops_when_left, records, text
from .routes import check_every_route

ODD = r"""
create table memory.odd."a ""b" comment 'Odd' as select 1 id, decimal '1234567890123456789012345678.0123456789' wide,
    9007199254740993 big, nan() nan, -infinity() low, x'00ff' bin, array[array[1, 2], array[3, null]] grid,
    json '{"a": [123456789012345678901, "x\ny"]}' doc, timestamp '2024-01-01 01:00:00.5 Europe/Paris' "at",
    interval '-14' month months, interval '1 02:00:00' day to second days, 'it''s é' word, date '2024-02-29' "day",
    map(array['k'], array[cast(row(1.5, x'01') as row(n decimal(2,1), b varbinary))]) nested
"""


@pytest.fixture(scope="module")
def server():
    with trino_server() as server:
        view = 'create view memory.odd.seen as select word from memory.odd."a ""b"'
        server.sql("create schema memory.odd", ODD, view)
        yield server


@pytest.fixture
def user():
    return uuid.uuid4().hex


def test_values_are_exact(server, open_source):
    root = open_source(server.url("memory/odd")).load().root
    table, view = root.child('a "b'), root.child("seen")
    assert text(table) == (
        '{"id":1,"wide":1234567890123456789012345678.0123456789,"big":9007199254740993,"nan":"NaN","low":"-Infinity",'
        r'"bin":"\\x00ff","grid":[[1,2],[3,null]],"doc":{"a":[123456789012345678901,"x\ny"]},'
        '"at":"2024-01-01T00:00:00.5+00:00","months":"-1 years -2 mons","days":"1 day 02:00:00","word":"it\'s é",'
        r'"day":"2024-02-29","nested":{"k":{"n":1.5,"b":"\\x01"}}}' + "\n"
    )
    assert (table.title, table.extent().rows, table.extent().exact) == ("Odd", 1, False)
    assert (view.kind, text(view)) == ("view", '{"word":"it\'s é"}\n')
    assert "CREATE VIEW" in view.ddl() and "CREATE TABLE" in table.ddl()
    row = json.loads(text(table), parse_float=str, parse_int=str)
    for column in ["wide", "big", "nan", "low", "bin", "at", "word", "day"]:
        assert b"".join(table.matching(column, row[column])).decode() == text(table), column
    with pytest.raises(QueryError, match="not a value"):
        list(table.matching("id", "1 or true"))


def test_values_survive_root_sql(server, open_source, make_tree):
    tree = make_tree(db={"type": "database", "url": server.url("memory/odd")})
    direct = text(open_source(server.url("memory/odd")).load().root.child('a "b'))
    through_sql = tree.cat('.sql/jsonl/select * from db."a ""b"')
    in_duckdbs_spelling = {"months": "-1 year -2 months"}
    assert json.loads(through_sql, parse_float=Decimal) == json.loads(direct, parse_float=Decimal) | in_duckdbs_spelling


def test_nulls_fractions_and_zoned_times_find_their_rows(server, open_source):
    fraction = "0." + "1" * 38
    server.sql(
        "create schema memory.found",
        f"""create table memory.found.t (id, word, part, clock) as
            values (1, null, null, null), (2, 'null', decimal '{fraction}', time '10:00:00+00:00')""",
    )
    table = open_source(server.url("memory/found")).load().root.child("t")
    for column, value, ids in [
        *[("word", "null", [1, 2]), ("part", "null", [1]), ("id", "null", [])],
        *[("part", fraction, [2]), ("clock", records(text(table))[1]["clock"], [2])],
    ]:
        assert [row["id"] for row in records(b"".join(table.matching(column, value)).decode())] == ids


def test_an_hour_that_comes_twice_keeps_its_instants_apart(server, make_tree):
    server.sql(
        "create schema memory.autumn",
        """create table memory.autumn.t as select a, array[a] b from (
            select at_timezone(utc, 'Europe/Paris') a
            from (values timestamp '2024-10-27 00:30:00 UTC', timestamp '2024-10-27 01:30:00 UTC') v (utc))""",
    )
    tree = make_tree(db={"type": "database", "url": server.url("memory/autumn")})
    found = tree.cat(".sql/select hour(a) a, hour((b->>0)::timestamptz) b from db.t order by 1")
    assert found == "a,b\n0,0\n1,1\n"


def test_no_route_shows_what_is_excluded(server, tmp_path, monkeypatch):
    server.sql(
        "create schema memory.shop",
        "create table memory.shop.hush_log comment 'hushWhy' as select 'hushNote' note",
        "create table memory.shop.people as select 'plainRow' name, 'hushValue' hush_pin",
        "create view memory.shop.copy as select hush_pin a from memory.shop.people",
    )
    check_every_route(server.url("memory/shop"), tmp_path, monkeypatch)


def test_a_table_whose_statistics_fail_spoils_only_itself(open_source):
    with fake_trino({"a": failed("EXTERNAL", "HIVE_BAD_DATA"), "b": counted(3)}) as (url, _):
        assert [table.extent().rows for table in open_source(url).load().root.children()] == [None, 3]


def test_an_ipv6_address_keeps_its_brackets(open_source):
    with closing(open_source("trino://ann@[::1]:8081/c").engine.connect()) as session:  # This sends nothing.
        assert session._request.statement_url == "http://[::1]:8081/v1/statement"


def test_filters_and_columns_are_pushed_down(server, open_source):
    orders = open_source(server.url("tpch/tiny")).load().root.child("orders")
    filters = (Filter("orderkey", "<", (5,)), Filter("orderdate", ">=", ("1996-01-01",)))
    assert text(orders, columns=("orderkey",), filters=filters) == '{"orderkey":1}\n{"orderkey":2}\n'
    filters += (Filter("clerk", "in", ("Clerk#000000880", "'")),)
    assert text(orders, columns=("orderkey",), filters=filters) == '{"orderkey":2}\n'


def test_a_vast_catalog_is_never_scanned(server, user, make_mount):
    mount = make_mount(big={"type": "database", "url": server.url("tpch/sf1000", user)})
    eventually(lambda: "lineitem" in mount.sh("ls untrusted/big"), 30)
    assert "shipdate" in mount.sh("cat untrusted/big/README.md untrusted/big/lineitem/README.md")
    started = time.monotonic()
    walk = mount.run("grep -r needle untrusted/big", timeout=10)
    assert time.monotonic() - started < 2
    assert walk.returncode == 2 and "lineitem/rows/INCOMPLETE" in walk.stderr
    statements = [query["query"] for query in server.queries(user)]
    assert statements and all(sql.startswith("show ") or "information_schema" in sql for sql in statements)


def test_a_group_by_runs_in_trino(server, user, make_tree):
    tree = make_tree(sf1={"type": "database", "url": server.url("tpch/sf1", user)})
    sql = "select orderstatus, count(*) n from orders group by 1 order by 1"
    assert tree.cat(f"untrusted/sf1/.sql/{sql}") == "orderstatus,n\nF,729413\nO,732044\nP,38543\n"
    assert server.queries(user)[-1]["query"] == sql
    assert "an estimated 1,500,000 rows" in tree.cat("untrusted/sf1/orders/README.md")


def test_native_sql_is_confined(server, user, open_source):
    source = open_source(server.url("memory/odd", user))
    assert answer(source, "select word from seen where false") == [["word"]]
    with pytest.raises(QueryError, match=r"wrod.*are: word"):
        answer(source, "select wrod from seen")
    sent = len(server.queries(user))
    for sql in [
        "drop view seen",
        "create table copy as select * from seen",
        'explain analyze insert into "a ""b" (id) values (2)',
        "call system.runtime.kill_query('a', 'b')",
        "set session query_max_run_time = '1d'",
        "execute immediate 'drop view seen'",
        "select * from system.runtime.queries",
        "select * from tpch.tiny.region",
        r"select '\', (select count(*) from tpch.tiny.region) -- '",
        "select * from table(system.query(query => 'drop view seen'))",
        "with function f() returns int return 1 select f()",
    ]:
        with pytest.raises(QueryError):
            answer(source, sql)
    assert len(server.queries(user)) == sent

    source = open_source(server.url("memory/odd"), exclude={"columns": ["*.bin"]})
    [table] = source.load().root.children()
    assert "00ff" not in text(table) and '"bin"' not in table.ddl()
    with pytest.raises(QueryError, match="do not enforce"):
        answer(source, 'select * from "a ""b"')


def test_a_query_that_is_left_stops_on_the_server(server, user, open_source):
    source = open_source(server.url("tpch/sf1000", user))
    source.load()

    def is_running():
        last = server.queries(user)[-1]
        return last["query"].endswith("from lineitem") and last["state"] not in ("FAILED", "FINISHED")

    check_stops_when_left(source, "select max(comment) from lineitem", "select * from lineitem", is_running, 5)


def test_bad_urls_name_the_cause(server, open_source):
    for url, cause in [
        (server.url("absent/a"), "absent"),
        (server.url("tpch/absent"), "no such schema"),
        (server.url(""), "expected trino://"),
        (server.url("tpch?ssl=false", "a:hunter2"), "needs true"),
    ]:
        with pytest.raises((SourceError, ConfigError), match=cause):
            open_source(url).load()
