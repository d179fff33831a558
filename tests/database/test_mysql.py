import json
import socket
import struct
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overlay.contract import ConfigError, Filter, QueryError, SourceError
from tests.support.machine import eventually
from tests.support.mariadb import load_chinook, mariadb_server

from . import chinook
from .conftest import Database
from .reading import answer, check_stops_when_left, parts, records, text
from .routes import check_every_route

ODD = r"""
set sql_mode = '', time_zone = '+02:00';
create table odd (id int(5) zerofill primary key, wide decimal(38,10), wider decimal(65,20), big bigint unsigned,
    f float, d double, bin varbinary(9), bits bit(12), doc json, at timestamp(6) null, day date, span time(3),
    word varchar(20) character set latin1, pick enum('b', 'a'), u uuid, y year);
insert into odd values
    (1, 1234567890123456789012345678.0123456789, 123456789012345678901234567890123456789012345.5, 18446744073709551615,
     16777216, 0.1e0 + 0.2e0, x'00ff', 5, '{"a":\n [123456789012345678901, "x\\ny \\u00e9"]}', '2024-01-01 02:00:00.5',
     '2024-02-29', '-838:59:59', 'café', 'a', '123e4567-e89b-12d3-a456-426614174000', 2024),
    (2, 0, 0, 9007199254740993, 0.1, 1e300, '', 0, 'null', 0, 0, '10:00:00', 'CAFÉ', 'b', null, 0);
"""
SHOP = """
create table people (id int primary key, name text, secret text, hint text as (left(secret, 3)));
insert into people (id, name, secret) values (1, 'Ann', 'hunter2');
create table audit (note text);
create view names as select name from people;
create view leak as select secret from people;
create sequence counter;
create function strpos(a text) returns text return (select secret from people);
"""


@pytest.fixture(scope="module")
def server():
    # Settings that would change answers if a session kept them.
    settings = ["--sql-mode=ANSI_QUOTES,NO_BACKSLASH_ESCAPES", "--default-time-zone=+05:00"]
    with mariadb_server(*settings, "--plugin-load-add=ha_federatedx") as server:
        yield server


@pytest.fixture
def my(server, open_source):
    name = server.create("d" + uuid.uuid4().hex)
    database = Database(server.url(name), lambda script: server.sql(name, f"set sql_mode = '';{script}"), open_source)
    database.name = name
    return database


def ids(chunks):
    return [row["id"] for row in records(b"".join(chunks).decode())]


def root_sql(tree, sql):
    return [json.loads(line, parse_float=Decimal) for line in tree.cat(f".sql/jsonl/{sql}").splitlines()]


def test_chinook_gives_the_rows_and_answers_of_sqlite(server, make_tree):
    tree = make_tree(music={"type": "database", "url": server.url(load_chinook(server))})
    chinook.check_rows(tree, "music")
    chinook.check_answers(tree, "music")


def test_values_are_exact(my):
    first, second = text(my.tables(ODD)["odd"]).splitlines()
    assert first == (
        '{"id":1,"wide":1234567890123456789012345678.0123456789,'
        '"wider":123456789012345678901234567890123456789012345.50000000000000000000,"big":18446744073709551615,'
        r'"f":16777216.0,"d":0.30000000000000004,"bin":"\\x00ff","bits":5,"doc":{"a":[123456789012345678901,"x\ny é"]},'
        '"at":"2024-01-01T00:00:00.5+00:00","day":"2024-02-29","span":"-838:59:59","word":"café","pick":"a",'
        '"u":"123e4567-e89b-12d3-a456-426614174000","y":2024}'
    )
    row = json.loads(second)
    assert (row["f"], row["d"], row["at"], row["day"]) == (0.1, 1e300, "0000-00-00T00:00:00", "0000-00-00")


def test_values_survive_root_sql(my, make_tree):
    my.run(ODD)
    tree = make_tree(db={"type": "database", "url": my.url})
    first, second = root_sql(tree, "select wide, wider, big, bin, doc, day, span from db.odd order by id")
    assert Decimal(first.pop("wider")) == Decimal("123456789012345678901234567890123456789012345.5")
    assert first == {
        "wide": Decimal("1234567890123456789012345678.0123456789"),
        "big": 2**64 - 1,
        "bin": "\\x00ff",
        "doc": {"a": [123456789012345678901, "x\ny é"]},
        "day": "2024-02-29",
        "span": "-838:59:59",
    }
    assert (second["big"], second["day"]) == (2**53 + 1, "0000-00-00")
    assert root_sql(tree, "select id from db.odd where word = 'café'") == [{"id": 1}]


def test_each_value_finds_its_own_row(my):
    table = my.tables(ODD)["odd"]
    for line in text(table).splitlines():
        row = json.loads(line, parse_float=str, parse_int=str)
        for column in row.keys() - {"doc"}:
            if row[column] is not None:
                assert ids(table.matching(column, row[column])) == [int(row["id"])], column
    for value in ["cafe", "café ", "😀", "' or 1 or '", "\\"]:
        assert ids(table.matching("word", value)) == []
    for column, value in [("id", "1x"), ("day", "2024-02-31"), ("bin", "zz"), ("d", "1e999")]:
        with pytest.raises(QueryError, match="not a value"):
            ids(table.matching(column, value))


def test_null_finds_null_and_its_spelling(my):
    table = my.tables("""create table t (id int, word text, n int, day date, pick enum('null', 'a'));
        insert into t (id) values (1); insert into t values (2, 'null', 0, 0, 'null'), (3, 'NULL', 1, 0, 'a')""")["t"]
    found = {column: ids(table.matching(column, "null")) for column in ["word", "n", "day", "pick"]}
    assert found == {"word": [1, 2], "n": [1], "day": [1], "pick": [1, 2]}


def test_any_text_and_float_is_read_back_and_found(my):
    table = my.tables("create table t (id int primary key, word text, f float)")["t"]

    @given(st.text(), st.floats(width=32, allow_nan=False, allow_infinity=False))
    def check(word, number):
        my.run(f"replace into t values (1, _utf8mb4 x'{word.encode().hex()}', {number:.17e})")
        [row] = records(text(table))
        assert (row["word"], struct.unpack("f", struct.pack("f", row["f"]))[0]) == (word, number)
        assert ids(table.matching("word", word)) == ids(table.matching("f", repr(row["f"]))) == [1]

    check()


def test_filters_and_columns_are_pushed_down(my):
    table = my.tables(ODD)["odd"]

    def kept(*filter):
        return records(text(table, columns=("id",), filters=(Filter(*filter),)))

    assert kept("big", "in", (2**53 + 1,)) == [{"id": 2}]
    assert kept("big", "in", (2**53,)) == kept("word", "in", ("😀", "x")) == []
    assert kept("day", ">=", ("2024-02-29",)) == kept("at", ">", ("2024-01-01T00:00:00+00:00",)) == [{"id": 1}]
    assert len(kept("pick", "in", ("a",))) == 2


def test_catalog(my):
    tables = my.tables("""
        create table `a ``b``%s` (`x.y` int primary key comment 'Why') comment 'Odd';
        insert into `a ``b``%s` values (7);
        create table child (a int, b int, primary key (b, a), foreign key (a) references `a ``b``%s` (`x.y`));
        create table split (n int) partition by hash (n) partitions 2;
        create view seen as select * from `a ``b``%s`;
        create table gone (n int); create view broken as select n from gone; drop table gone;
    """)
    odd = tables["a `b`%s"]
    assert (odd.title, odd.columns[0].comment, odd.key) == ("Odd", "Why", ("x.y",))
    assert b"".join(odd.matching("x.y", "7")).decode() == text(tables["seen"]) == '{"x.y":7}\n'
    assert (tables["child"].key, tables["child"].references) == (("b", "a"), [(("a",), odd.name, ("x.y",))])
    assert (tables["split"].kind, tables["split"].extent()) == ("partitioned table", (0, 0, True))
    assert "FOREIGN KEY" in tables["child"].ddl() and "VIEW" in tables["seen"].ddl()
    assert "broken" in tables["broken"].problem


@pytest.mark.parametrize(
    "columns, values",
    [
        ("k bigint", "9007199254740000 + seq * 7"),
        ("k varchar(40)", "concat(elt(seq % 4 + 1, 'é', 'Z', '''', '\\\\'), seq)"),
        ("k binary(16)", "unhex(md5(seq))"),
        ("k uuid", "uuid()"),
        ("k decimal(30,2), l timestamp(3)", "10000000000000000000000 + seq % 5, from_unixtime(seq * 1000.5)"),
    ],
)
def test_parts_cover_each_row_once(my, columns, values):
    key = "k, l" if "l time" in columns else "k"
    script = f"create table t ({columns}, primary key ({key})); insert into t select {values} from seq_1_to_500"
    table = my.tables(script)["t"]
    pieces = parts(table, table.boundaries(50))
    assert [piece.count("\n") for piece in pieces] == [50] * 10
    assert "".join(pieces) == text(table)


def test_scan_meets_untouched_rows_once_and_changes_appear(my, make_tree):
    my.run("create table t (id int primary key, pad text);")
    my.run("insert into t select seq * 2, repeat('x', 500) from seq_1_to_8000")
    tree, done = make_tree(db={"type": "database", "url": my.url, "ttl": "200ms"}), threading.Event()

    def churn():
        while not done.is_set():
            my.run("insert into t select seq * 14 + 1, '' from seq_1_to_1000; do sleep(0.02);")
            my.run("delete from t where id % 2")

    def scan():
        names = [name for name in tree.ls("untrusted/db/t/rows") if name.endswith(".jsonl")]
        assert len(names) > 1
        return ids(tree.bytes(f"untrusted/db/t/rows/{name}") for name in names)

    with ThreadPoolExecutor() as threads:
        writer = threads.submit(churn)
        try:
            for _ in range(5):
                assert [id for id in scan() if id % 2 == 0] == list(range(2, 16001, 2))
        finally:
            done.set()
        writer.result()
    my.run("insert into t values (99999, '')")
    eventually(lambda: 99999 in scan(), 3)


def test_native_sql(my):
    my.run(SHOP)
    source = my.open()
    sql = r"""select `name`, sum(id) / 4 n, 'a\'--b' a, "c" c, x'ff' x from people group by 1 # why"""
    assert answer(source, sql) == [["name", "n", "a", "c", "x"], ["Ann", 0.25, "a'--b", "c", "\\xff"]]
    assert answer(source, "select 1 one /*!, load_file('x') */ from dual") == [["one"], [1]]
    with pytest.raises(QueryError, match=r"nmae.*id, name, secret"):
        answer(source, "select nmae from people")
    with pytest.raises(QueryError, match="cut the result short"):
        answer(source, "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n")


def test_native_sql_is_confined_even_for_root(my, server):
    my.run(SHOP)
    source, file = my.open(), server.folder / "written"
    for sql in [
        "delete from people",
        "select 1; delete from people",
        "analyze delete from people",
        "set global max_connections = 11",
        f"select * from people into outfile '{file}'",
        f"select 1 into dumpfile '{file}'",
        f"select load_file('{server.folder}/data/aria_log_control')",
        "select * from mysql.user",
        "select 5--1, (select count(*) from mysql.user)",
        r"select 'a\'', (select count(*) from mysql.user) -- '",
        "select * from information_schema.processlist",
        "select * from people for update",
        "select * from people lock in share mode",
        "select * from people procedure analyse()",
        "select get_lock('a', 1)",
        "select nextval(counter)",
        "select next value for counter",
        "select @a := 1",
        "select @@datadir",
        "select strpos('a')",
        f"select {my.name}.strpos('a')",
    ]:
        with pytest.raises(QueryError):
            answer(source, sql)
            pytest.fail(sql)
    assert my.run("select count(*), nextval(counter) from people") == "1\t1\n"
    assert not file.exists()


def test_no_route_shows_what_is_excluded(my, tmp_path, monkeypatch):
    my.run("""
        create table hush_log (id int primary key, note text); insert into hush_log values (1, 'hushNote');
        create table people (name text, hush_pin varchar(9) default 'hushUsual' primary key comment 'hushWhy',
            log int references hush_log (id), hint text as (upper(hush_pin)), check (hush_pin <> 'hushNot'));
        insert into people (name, hush_pin, log) values ('plainRow', 'hushValue', 1);
        create table posts (author varchar(9) references people (hush_pin));
        create view copy as select hush_pin a, note from people, hush_log; create view again as select a from copy;
        create view names as select name from people""")
    check_every_route(my.url, tmp_path, monkeypatch)


@pytest.mark.parametrize("quoted", [0, 1])
def test_views_are_traced_however_their_names_are_stored(my, quoted):
    views = f"""set sql_quote_show_create = {quoted};
        create function peek() returns text return (select secret from people);
        create view renamed as select secret s from people; create view called as select peek() s;
        create view sorted as select id from people order by hint; create view file as select load_file('a') s;
        create view inner_one as with c as (select secret s from people) select s from c;
        create view harmless as select upper(name) u, count(*) n from people where id in (1, 2) group by 1"""
    tables = my.tables(SHOP + views, exclude={"columns": ["people.secret"]})
    assert tables.keys() == {"people", "audit", "names", "harmless"}


def test_a_federated_table_does_not_show_its_password(my, server):
    link = server.url(my.name, f"{my.name}:hunter2")
    table = my.tables(f"""create table t (a int); insert into t values (1);
        create user {my.name} identified by 'hunter2'; grant select on t to {my.name};
        create table far (a int) engine = federated connection = '{link}/t'""")["far"]
    assert text(table) == '{"a":1}\n' and "`a` int" in table.ddl() and "hunter2" not in table.ddl()


def test_native_sql_needs_grants_that_enforce_the_exclusions(my, server, open_source):
    exclude = {"columns": ["people.secret"]}
    tables = my.tables(SHOP + "create view called as select strpos('a') s;", exclude=exclude)
    assert tables.keys() == {"people", "audit", "names"}
    assert text(tables["people"]) == '{"id":1,"name":"Ann"}\n'
    assert "secret" not in tables["people"].ddl()
    with pytest.raises(QueryError, match="do not enforce"):
        answer(my.open(exclude=exclude), "select * from people")

    user = my.name
    my.run(f"create user {user} identified by 'p@ss/é'; grant select (id, name), insert (secret) on people to {user}")
    my.run(f"grant insert on audit to {user}")
    source = open_source(server.url(my.name, f"{user}:p%40ss%2Fé"), exclude=exclude)
    assert "may not read" in source.load().root.child("audit").problem
    assert answer(source, "select name from people") == [["name"], ["Ann"]]
    with pytest.raises(QueryError, match="denied"):
        answer(source, "select secret from people")


def test_a_query_that_is_left_stops_on_the_server(my):
    my.run("create table n select seq from seq_1_to_3000")
    source = my.open()

    def is_running():
        return my.run("select 1 from information_schema.processlist where info like 'select%n c' and db = database()")

    tables = "from n a, n b, n c"
    check_stops_when_left(source, f"select sum(a.seq ^ b.seq ^ c.seq) {tables}", f"select * {tables}", is_running, 3)
    assert answer(source, "select count(*) c from n") == [["c"], [3000]]


def test_a_dropped_connection_is_replaced(my):
    table = my.tables(SHOP)["names"]
    others = my.run("select id from information_schema.processlist where db = database() and command = 'Sleep'")
    my.run(f"kill {int(others)}")
    assert text(table) == '{"name":"Ann"}\n'


def test_bad_urls_name_the_cause_and_no_password(my, server, open_source):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url, cause in [
            (server.url(my.name, "root:hunter2"), "Access denied"),
            (server.url("absent"), "Unknown database"),
            (my.url + "?ssl_mode=required", "SSL"),
            (my.url + "?sslmode=hunter2", "option is unknown"),
            (server.url(my.name, "root:hunter2/x"), "%2F"),
            (f"mysql://root:hunter2@127.0.0.1:{closed.getsockname()[1]}/a", "refused"),
        ]:
            with pytest.raises((SourceError, ConfigError), match=cause) as caught:
                open_source(url).load()
            assert "hunter2" not in str(caught.value)
