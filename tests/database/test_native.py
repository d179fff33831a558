"""A reader's SQL in the database's own dialect."""

import threading
import uuid

import pytest

from overlay.contract import QueryError
from overlay.contract.cancel import Cancelled, Job
from tests.support.machine import eventually

from .reading import numbers, records

USERS = """create table users (id integer primary key, name text, pin text); create table audit (what text);
    insert into users values (1, 'Ann', 's3cret'); insert into audit values ('s3cret');"""
HIDING = {"tables": ["audit"], "columns": ["users.pin"]}
RUNNING = "select 1 from pg_stat_activity where application_name = 'ctxfs' and datname = current_database()"


def ask(source, sql):
    return records(b"".join(source.query(sql)).decode())


def refusal(source, sql):
    with pytest.raises(QueryError) as caught:
        ask(source, sql)
    assert "s3cret" not in str(caught.value)
    return str(caught.value)


def test_answers(native):
    native.run(USERS)
    source = native.open()
    assert ask(source, "select id, u.name as id, null as n from users u; -- done") == [
        ["id", "id", "n"],
        [1, "Ann", None],
    ]
    assert ask(source, 'select "name" from users where id < 0') == [["name"]]
    assert ask(source, "select '%s $1 ?\\' as \"é\"") == [["é"], ["%s $1 ?\\"]]
    assert ask(source, f"select i from {numbers(50000)} order by i desc")[1:] == [[i] for i in range(50000, 0, -1)]
    assert "id, name, pin" in refusal(source, 'select "nmae" from users')
    assert "audit, users" in refusal(source, "select * from user_")


def test_everyday_postgres(pg):
    pg.run("create table o (at timestamptz, total numeric, tags text[], doc jsonb, text text)")
    source = pg.open()
    for sql in [
        "select date_trunc('month', at)::date, sum(total)::numeric(10,2) from o group by 1",
        "select count(*) filter (where total > 1) from o",
        "select distinct on (o.text) doc->>'a', doc @> '{}', doc ? 'a', tags[1], o.text ~* 'x' from public.o",
        "select extract(year from at at time zone 'UTC'), now() - interval '1 day', '{}'::int[], 1::text from o",
        "select percentile_cont(0.5) within group (order by total) from o, unnest(tags) t(a), generate_series(1, 2)",
    ]:
        assert ask(source, sql)[0]
    assert "division by zero" in refusal(source, "select 1 / 0")


def test_no_query_writes_or_reaches_out(native, tmp_path):
    native.run(USERS)
    source, file = native.open(), tmp_path / "made"
    for sql in [
        *("delete from users", "select 1; delete from users", "explain analyze delete from users"),
        "with x as (delete from users returning *) select * from x",
        *("select * into copy from users", "select * from users for update", "select 1) a, (select 2"),
        *(f"copy users to '{file}'", f"vacuum into '{file}'", f"attach '{file}' as other", "pragma query_only = off"),
        *(f"select lo_export(1, '{file}')", "select pg_read_file('PG_VERSION')", "select load_extension('x')"),
        *("select set_config('transaction_read_only', 'off', false)", "select pg_advisory_lock(1)"),
        *("select ('PG_VERSION'::text).pg_read_file", "select query_to_xml('select 1', true, true, '')"),
        *("select * from pg_authid", "select * from pg_stats", "select * from sqlite_master"),
        *("select * from pragma_table_info('users')", "select E'\\'', pg_sleep(9) --'"),
    ]:
        refusal(source, sql)
    assert ask(source, "select count(*) from users")[1] == [1]
    assert not file.exists()


def test_the_owners_functions_cannot_be_called_in_disguise(pg):
    body = "returns text language sql as $$ select pg_read_file('PG_VERSION') $$"
    pg.run(f"""{USERS} create function lower(int) {body}; create function peek(users) {body};
        create function both_(int, int) {body}; create operator ^ (leftarg = int, rightarg = int, function = both_);
        create domain checked as int check (lower(value) <> '')""")
    source = pg.open()
    for sql in ["select lower(1)", "select u.peek from users u", "select 1 ^ 2"]:
        assert "not among" in refusal(source, sql)
    for sql in ["select 1::checked", "select checked '1'", "select 'audit'::regclass", "select (null::users).*"]:
        refusal(source, sql)


PEEKS = [
    *("select pin from users", "select * from users", "select * from audit", "select 1 from users where pin > 'a'"),
    *("select 1 from users natural join (select 's3cret' pin) g", "select 1 where 's3cret' in audit"),
    "select pin from (select 'x' pin) g full join users using (pin)",
    "with audit as (select 1) select * from main.audit",
]


def test_exclusions_hold_in_sqlite(lite):
    lite.run(USERS)
    source = lite.open(exclude=HIDING)
    assert ask(source, "select name from users")[1] == ["Ann"]
    for sql in PEEKS:
        refusal(source, sql)
    assert "pin" not in refusal(source, "select * from users") + refusal(source, "select x from users")


def test_exclusions_need_grants_in_postgres(pg, open_source):
    role = f"r{uuid.uuid4().hex}"
    pg.run(f"{USERS} create role {role} login; grant select (id, name) on users to {role}")
    assert "grants" in refusal(pg.open(exclude=HIDING), "select name from users")
    source = open_source(pg.url.replace("postgres@", f"{role}@"), exclude=HIDING)
    assert ask(source, "select name from users")[1] == ["Ann"]
    for sql in [*PEEKS, "select to_json(u) from users u"]:
        refusal(source, sql)
    pg.run(f"grant select on audit to {role}")
    assert "grants" in refusal(source, "select name from users")


def test_roundabout_views_are_withheld_in_postgres(pg):
    script = f"""{USERS} create function f() returns text language sql as 'select pin from users';
        create view by_function as select f(); create view by_statistics as select histogram_bounds::text from pg_stats;
        create view by_query as select query_to_xml('table audit', true, true, '');
        create view plain as select lower(name), count(*) from users where id > 0 group by 1;
        create sequence audit_seq; create table numbered (n int default nextval('audit_seq'))"""
    tables = pg.tables(script, exclude=HIDING)
    assert list(tables) == ["numbered", "plain", "users"]
    assert "audit" not in tables["numbered"].ddl()


def test_roundabout_views_are_withheld_in_sqlite(lite):
    script = f"""{USERS} create view joined as select pin from (select 'x' pin) full join users using (pin);
        create view definitions as select sql from sqlite_master; create view plain as select name from users;
        create virtual table notes using fts5(body); create virtual table words using fts5vocab(notes, row);
        create view insides as select * from notes_content"""
    assert list(lite.tables(script, exclude=HIDING | {"tables": ["audit", "notes"]})) == ["plain", "users"]


def test_sqlite_refuses_a_huge_value(lite):
    lite.run(USERS)
    assert "too big" in refusal(lite.open(), "select zeroblob(900000000)")


def test_a_cancelled_query_stops(native):
    native.run(USERS)
    source, job = native.open(max_connections=1), Job()
    ask(source, "select 1")
    threading.Timer(0.3, job.cancel).start()
    with pytest.raises(Cancelled):
        job.run(lambda: ask(source, f"select count(*) from {numbers(2 * 10**9)}"))
    assert native.url.endswith(".db") or eventually(lambda: not native.run(RUNNING))
    assert ask(source, "select 1 a") == [["a"], [1]]


def test_an_abandoned_answer_stops_on_the_server(pg):
    answer = pg.open().query(f"select i from {numbers(2 * 10**9)} where i < 100000")
    next(answer), next(answer)
    answer.close()
    eventually(lambda: not pg.run(RUNNING), timeout=3)
