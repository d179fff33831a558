"""Damaged queries get an answer or a clear error, change nothing, and show nothing that is excluded."""

import importlib
import json
import sqlite3
import time
from contextlib import closing, suppress

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from overlay.contract import QueryError, SourceError
from overlay_adapters.database.guard import Guard
from overlay_adapters.database.relation import Relation
from overlay_adapters.database.sqlite.confinement import GRAMMAR
from tests.support.effort import examples

from .support import answer, as_name, damaged_text, no_faults

QUERIES = [
    "select id , name from t where id in ( 1 , 2 ) and name >= 'a' order by 1 limit 2",
    "select t.id , count ( * ) from t left join pairs p on p.b = t.id where p.b between 1 and 2 group by 1",
    "with x ( n ) as ( select id from t where 2 > id ) select n from x union all select b from pairs",
    "select cast ( price as integer ) , case when day = '2026-01-02' then 1 else 0 end from t -- note",
    'select "name" , sum ( id ) over ( order by id ) from ( select id , name from t ) s /* note */ ;',
    "select a from pairs where exists ( select 1 from t where id = b ) and not a = 'it''s'",
    "values ( 1 , 'a' ) , ( 2 , null )",
    *("select pin from t", "select * from audit", "delete from t where id = 1", "describe t", "show tables"),
]
WORDS = [
    *sorted({word for query in QUERIES for word in query.split()}),
    *("natural", "using", "lateral", "recursive", "unnest", "array", "interval", "pivot", "summarize", "main", "full"),
    *(
        "::",
        "->",
        "[",
        "]",
        ".",
        "?",
        "$1",
        "''",
        '""',
        "``",
        "or",
        "is",
        "offset",
        "asof",
        "anti",
        "collate",
        "{",
        "}",
    ),
]


@st.composite
def reworded(draw):
    words = draw(st.sampled_from(QUERIES)).split()
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(words)))
        words[start : start + draw(st.integers(0, 2))] = draw(st.lists(st.sampled_from(WORDS), max_size=2))
    return " ".join(words)


SQL = reworded() | damaged_text(QUERIES, WORDS) | st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join)


@pytest.mark.parametrize("dialect", ["sqlite.confinement", "postgres.confinement", "mysql.grammar", "trino.grammar"])
@examples(250)
@given(sql=SQL)
def test_the_guard_passes_or_refuses(dialect, sql):
    grammar = importlib.import_module(f"overlay_adapters.database.{dialect}").GRAMMAR
    guard = Guard(grammar, [Relation(name, f"main.{name}", "table") for name in ("t", "pairs")])
    with suppress(QueryError):
        statement = guard.check(sql)
        assert guard.check(statement.sql) == statement


@pytest.mark.parametrize("piece", ["9", "[", "/* ", "'", "a "])
def test_a_long_run_takes_the_guard_no_time(piece):
    guard, started = Guard(GRAMMAR, []), time.thread_time()
    with suppress(QueryError):
        guard.check(f"select {piece * 40_001}x @")
    assert time.thread_time() - started < 0.5


@pytest.mark.parametrize("folder", ["", "untrusted/lite/", "untrusted/duck/"])
@examples(120)
@given(sql=SQL)
def test_a_query_shows_nothing_excluded_and_changes_nothing(tree, folder, sql):
    before = (tree.folder / "lite.db").read_bytes()
    sql = sql if folder else sql.replace("from t", "from lite.t")
    assert "s3cret" not in (answer(tree, f"{folder}.sql/{as_name(sql)}") or "") + tree.cat(".errors")
    assert (tree.folder / "lite.db").read_bytes() == before


CONSTANTS = st.sampled_from(["1", "2", "-1", "1.5", "'1'", "'a'", "''", "null", "'2026-01-02'", "t.id", "p.b"])
TESTS = st.recursive(
    st.builds(
        str.format,
        st.sampled_from(["{0} = {1}", "{1} < {0}", "{0} >= {1}", "{0} in ({1}, {2})", "{0} between {1} and {2}"]),
        st.sampled_from(["id", "t.id", "name", "day", "price", "a", "p.b"]),
        CONSTANTS,
        CONSTANTS,
    ),
    lambda inner: st.builds(str.format, st.sampled_from(["{} and {}", "({} or {})", "not ({} and {})"]), inner, inner),
    max_leaves=3,
)


@examples(60)
@given(st.sampled_from(["join", "left join", "right join", "full join"]), TESTS)
def test_fetching_less_changes_no_answer(tree, join, test):
    sql = f"select id, a, b from t {join} pairs p on b = id where {test}"
    with duckdb.connect(tree.folder / "duck.duckdb", read_only=True) as whole, suppress(duckdb.Error):
        expected = whole.execute(sql).fetchall()
        found = answer(tree, f"untrusted/duck/.sql/jsonl/{sql}")
        assert sorted(map(str, expected)) == sorted(str((*json.loads(row).values(),)) for row in found.splitlines())


@examples(150)
@given(reworded())
def test_a_native_answer_is_the_databases_own(tree, sql):
    source = next(feed.source for feed in tree.tree.feeds if feed.name == "lite")
    with no_faults(), suppress(SourceError), closing(sqlite3.connect(tree.folder / "lite.db")) as plain:
        _, *rows = b"".join(source.query(sql)).splitlines()
        assert len(rows) == len(plain.execute(sql).fetchall())
