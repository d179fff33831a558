import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overlay.contract import QueryError
from overlay.sql.formats import as_csv, as_jsonl
from tests.support.memory import Rows, memory_tree

LONG = "1234567890123456789012345678.1234567891"

# The declared type, values as JSON, and the type that they must get.
CASES = [
    ("DECIMAL(38,10)", [LONG], "DECIMAL(38,10)"),
    ("DECIMAL(2,2)", ["0.50", "-0.25"], "DECIMAL(2,2)"),
    ("DECIMAL(10,2)", ["1.005"], "DECIMAL(38,3)"),
    ("", [LONG], "DECIMAL(38,10)"),
    ("", [f"{LONG}123"], "JSON"),
    ("", ["9007199254740993", "null"], "BIGINT"),
    ("BIGINT", ["18446744073709551615"], "HUGEINT"),
    ("BIGINT", ["1.5"], "DECIMAL(38,1)"),
    ("BIGINT", ["1", '"1"', "1.5", '"\\\\x00"'], "JSON"),
    ("", ["0.30000000000000004", "1e-300"], "DOUBLE"),
    ("", ["9.5", '"NaN"', '"-Infinity"'], "DOUBLE"),
    ("", ["9007199254740993", '"NaN"'], "JSON"),
    ("", ['"NaN"', '"x"'], "VARCHAR"),
    ("", ["1e+999", "1.2345678901234567891e5"], "JSON"),
    ("DOUBLE", ['"NaN"', '"Infinity"', '"-Infinity"', "0.1"], "DOUBLE"),
    ("FLOAT", ["0.1", '"NaN"'], "FLOAT"),
    ("BLOB", ['"\\\\x00ff"', '"\\\\x"'], "BLOB"),
    ("JSON", ['{"n":123456789012345678901.10,"t":"a\\nb NaN"}'], "JSON"),
    ("INTEGER[]", ["[1,null]"], "INTEGER[]"),
    ("INTEGER[]", ["[[1,2],[3,4]]"], "JSON"),
    ("DATE", ['"2020-01-02"', '"infinity"'], "DATE"),
    ("DATE", ['"2020-01-02"', '"0000-00-00"'], "VARCHAR"),
    ("DATE", ['"2020-01-02 10:00:00"'], "VARCHAR"),
    ("TIMESTAMP", ['"2020-01-02 10:00:00+02:00"'], "VARCHAR"),
    ("TIMESTAMP", ['"2020-01-02 10:00:00.123456789"'], "VARCHAR"),
    ("TIMESTAMP", ["1700000000"], "BIGINT"),
    ("TIMESTAMPTZ", ['"2020-01-02T10:00:00.000001+00:00"'], "TIMESTAMP WITH TIME ZONE"),
    ("INTERVAL", ['"1 month -3 days 04:05:06.000007"'], "INTERVAL"),
    ("VARCHAR", ['"007"', '""', '"null"', "null", '"é\\u0000\\"\\\\\\n"', f'"{"x" * 3_000_000}"'], "VARCHAR"),
    ("", ["true", "false"], "BOOLEAN"),
]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    tables = [Rows(f"t{n}", {"v": kind}, [f'{{"v":{v}}}' for v in values]) for n, (kind, values, _) in enumerate(CASES)]
    odd = Rows("odd name", {'a"b': "", "A": "", "a": "", "": ""}, ['{"a\\"b":1,"A":2,"a":3,"":4}'])
    with memory_tree(tmp_path_factory.mktemp("t"), [*tables, odd, Rows("empty", {"v": "BIGINT"}, [])]) as tree:
        yield tree


@pytest.mark.parametrize("n", range(len(CASES)))
def test_a_value_comes_back_as_it_went_in(tree, n):
    _, values, kind = CASES[n]
    assert tree.cat(f".sql/jsonl/from m.t{n}") == "".join(f'{{"v":{value}}}\n' for value in values)
    assert json.loads(tree.cat(f".sql/jsonl/select distinct typeof(v) t from m.t{n}")) == {"t": kind}


def test_odd_and_empty_tables(tree):
    assert tree.cat('.sql/from m."odd name"').splitlines()[1] == "1,2,3,4"
    assert tree.cat(".sql/select count(*) n, sum(v) s from m.empty; -- done") == "n,s\n0,\n"


def test_doubles_printed_with_spare_digits_are_numbers(tmp_path):
    table = Rows("t", {"v": ""}, [f'{{"v":{value:.18e}}}' for value in (9.1, 100.3, 0)])
    with memory_tree(tmp_path, [table]) as tree:
        assert tree.cat(".sql/select max(v) v from m.t") == "v\n100.3\n"


def test_show_tables_from_takes_a_source(tree):
    assert tree.cat(".sql/show tables from M") == tree.cat(".sql/show tables")
    with pytest.raises(QueryError, match="no source is called n"):
        tree.cat(".sql/show tables from n")


def test_an_error_quotes_no_sql_of_ours(tree):
    with pytest.raises(QueryError, match=r"to INT32$"):
        tree.cat(".sql/select (range || 'x')::int from range(3)")


def test_nested_nan_is_valid_json(tree):
    assert tree.cat(".sql/jsonl/select ['nan'::double] a, 'NaN' a") == '{"a":["NaN"],"a_1":"NaN"}\n'


@given(st.lists(st.lists(st.text(), min_size=3, max_size=3), min_size=1, max_size=4))
def test_both_formats_carry_any_text(rows):
    chunks = [json.dumps(row).encode() + b"\n" for row in rows]
    assert list(csv.reader(io.StringIO(b"".join(as_csv(chunks)).decode(), newline=""))) == rows
    assert [list(json.loads(line).values()) for line in b"".join(as_jsonl(chunks)).splitlines()] == rows[1:]
