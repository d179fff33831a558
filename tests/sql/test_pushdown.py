import json
import random

import duckdb
import pytest

from overlay.contract import Filter, Scan
from tests.support.memory import Rows, memory_tree

TYPES = {"id": "BIGINT", "n": "BIGINT", "s": "VARCHAR"}


def table(name, seed):
    pick = random.Random(seed)
    rows = [{"id": n, "n": pick.choice([None, 1, 2, 3]), "s": pick.choice([None, "a", "A", "b"])} for n in range(12)]
    return Rows(name, TYPES, [json.dumps(row) for row in rows])


def test_only_what_is_needed_is_fetched_and_only_once(tmp_path):
    a, b = table("a", 1), table("b", 2)
    with memory_tree(tmp_path, [a, b]) as tree:
        tree.cat(".sql/select n from m.a where id between 2 and 5 and 3 > n")
        filters = (Filter("id", ">=", (2,)), Filter("id", "<=", (5,)), Filter("n", "<", (3,)))
        assert (a.scans, b.scans) == ([Scan(columns=("id", "n"), filters=filters, ordered=False)], [])
        tree.cat(".sql/select * from m.b limit 2")
        tree.cat(".sql/select * from m.b")
        tree.cat(".sql/select count(s) from m.b where s = 'a'")
        assert b.scans == [Scan(limit=2, ordered=False), Scan(ordered=False)]
        tree.cat("untrusted/m/.refresh")
        tree.cat(".sql/select * from m.b")
        assert len(b.scans) == 3


def queries():
    pick = random.Random(7)
    joins = ["join", "left join", "right join", "full join", "asof left join"]
    tests = ["a.n = 1", "b.n > 1", "a.s in ('a', 'b')", "b.s = 'A'", "b.id is null", "2 >= a.id", "not b.n = 2"]
    for _ in range(25):
        join = pick.choice(joins)
        on = "on a.id >= b.id" if "asof" in join else pick.choice(["on a.n = b.n", "using (n)"])
        where = f" {pick.choice(['and', 'and', 'or'])} ".join(pick.sample(tests, 2))
        yield f"select a.id, b.id from m.a {join} m.b {on} where {where}"
    yield from [
        "select id from m.a full join m.b using (id, n) where n = 1",
        "select count(*) from m.a natural join m.b",
        "select count(*) from m.a limit 1",
        "select distinct n from m.a order by 1 limit 3",
        "select a::varchar from m.a",
        "select #3 from m.a",
        "select id from m.a t(n, id) where n = 1",
        "select id from m.a where n = 1 union all select id from m.a where n = 2",
        "select id from m.a where exists (select 1 from m.b where a.n = 1 and b.n = 3)",
        "select a.id from m.a anti join m.b on a.id = b.n where n = 1",
        "select a.id, b.id from m.a positional join m.b where b.n = 1",
        "with a as (select n + 1 as n from m.a) select n from a where n = 2",
        "select id from m.A where s collate nocase = 'a'",
        "select s.upper() from m.a where id = '3'",
    ]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    tables = [table("a", 1), table("b", 2)]
    plain = duckdb.connect()
    plain.execute("create schema m")
    for each in tables:
        plain.execute(f"create table m.{each.name} (id bigint, n bigint, s varchar)")
        plain.executemany(
            f"insert into m.{each.name} values (?, ?, ?)", [list(json.loads(x).values()) for x in each.lines]
        )
    with memory_tree(tmp_path_factory.mktemp("t"), tables, ttl=0) as tree:
        yield tree, plain


@pytest.mark.parametrize("query", list(queries()))
def test_fetching_less_never_changes_an_answer(both, query):
    tree, plain = both
    ours = [tuple(json.loads(line).values()) for line in tree.cat(f".sql/jsonl/{query}").splitlines()]
    assert sorted(ours, key=repr) == sorted(plain.execute(query).fetchall(), key=repr)
