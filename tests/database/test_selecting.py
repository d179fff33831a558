"""Pushdown and `matching`, in every dialect."""

import json

import pytest

from overlay.contract import Filter, QueryError
from tests.support.machine import eventually

from .reading import numbers, records, text

ITEMS = """create table t (id integer primary key, name varchar(9), price decimal(6,2), day date);
    insert into t values (1, 'Ann', 1.5, '2025-01-01'), (2, 'ann', 2, '2025-02-01'), (3, '1', null, null),
        (4, 'null', 2, null), (5, null, 3, null), (6, 'it''s', 3, null)"""


def matching(table, column, value):
    return [row["id"] for row in records(b"".join(table.matching(column, value)).decode())]


def test_columns_and_filters_are_applied_at_the_source(db):
    table = db.tables(ITEMS)["t"]
    assert [column.sql_type for column in table.columns[1:]] == ["VARCHAR", "DECIMAL(6,2)", "DATE"]
    for filters, ids in [
        ([Filter("id", ">", (4,))], [5, 6]),
        ([Filter("id", "in", (2, 10**17))], [2]),
        ([Filter("price", "<", (2,))], [1]),
        ([Filter("name", "in", ("Ann", "it's")), Filter("id", "<=", (5,))], [1]),
    ]:
        assert records(text(table, columns=("id",), filters=tuple(filters))) == [{"id": id} for id in ids]
    assert '"id":2' in text(table, filters=(Filter("day", ">=", ("2025-02-01",)),))
    text(table, filters=(Filter("day", "in", ("2025-02-30",)),))  # A hint never fails.


def test_matching_is_exact(db):
    table = db.tables(ITEMS)["t"]
    for column, value, ids in [
        *[("id", "2", [2]), ("id", "9", []), ("price", "1.50", [1]), ("price", "1.5", [1]), ("price", "null", [3])],
        *[
            ("name", "ann", [2]),
            ("name", "1", [3]),
            ("name", "1.0", []),
            ("name", "it's", [6]),
            ("name", "' or ''='", []),
        ],
        *[("name", "null", [4, 5]), ("day", "2025-02-01", [2])],
    ]:
        assert matching(table, column, value) == ids, (column, value)
    for column, value in [("id", "1.4"), ("price", "1.499"), ("day", "2025-02-01 10:00"), ("name", "ann\0")]:
        try:
            assert matching(table, column, value) == []
        except QueryError as error:
            assert "value" in str(error)
    with pytest.raises(QueryError, match="id, name, price, day"):
        matching(table, "nmae", "x")


@pytest.mark.parametrize(
    ("dialect", "values"),
    [
        ("lite", ["9e999", "x'00ff'", "cast(x'636166e9' as text)", "0.1 + 0.2", "'007'"]),
        ("pg", ["array[1, 2]", "'{\"a\": 1}'::json", "point(1, 2)", "'ab'::char(4)", "now()", "'ab'::bytea", "true"]),
        ("duck", ["[1, 2]", "{a: 1}", "0.1::real", "now()", "'ab'::blob", "true", "interval 1 day"]),
    ],
)
def test_a_row_is_found_by_what_it_shows(request, dialect, values):
    select = ", ".join(f"{value} as c{n}" for n, value in enumerate(values))
    table = request.getfixturevalue(dialect).tables(f"create table t as select 1 as id, {select}")["t"]
    for column, value in records(text(table))[0].items():
        spelled = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        assert matching(table, column, spelled) == [1], spelled


def test_matching_uses_an_index(pg):
    table = pg.tables(f"""create table t (id int primary key, name text unique);
        insert into t select i, 'n' || i from {numbers(20000)}; analyze t""")["t"]
    assert matching(table, "id", "7") == matching(table, "name", "n7") == [7]
    table.pool.close()  # Which makes the server publish its counts.
    eventually(lambda: pg.run("select idx_scan from pg_stat_user_tables") == "2\n")


@pytest.mark.parametrize("dialect", ["lite", "pg", "duck"])
def test_a_column_generated_from_an_excluded_one_is_withheld(request, dialect):
    stored = "" if dialect == "duck" else "stored"
    script = f"""create table t (pin int, n int, copy int generated always as (pin + 0) {stored},
            twice int generated always as (n * 2) {stored});
        insert into t (pin, n) values (1234, 1); create view v as select copy from t"""
    tables = request.getfixturevalue(dialect).tables(script, exclude={"columns": ["t.pin"]})
    assert list(tables) == ["t"]
    assert text(tables["t"]) == '{"n":1,"twice":2}\n'
    assert "pin" not in tables["t"].ddl()
