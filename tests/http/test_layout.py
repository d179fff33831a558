import json
import sqlite3
from contextlib import closing
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from overlay.contract import ConfigError, QueryError, Scan, SourceError
from overlay_adapters.http.records import encode, parse, place

from .support import documents, lines, records, resource

DOCUMENTS = {"name": "items", "document": {"title": "title", "body": "body"}}


def test_values_are_exact(api, make_source):
    numbers = b"[123456789012345678901234567890,0.10000000000000000000001,1.50,1E400]"
    text = rb'"\u00e9\ud83c\udf89 \\ud83c \ud83c\n\u0000"'
    api.serve("items", b'[ {\n "id": 1, "n": %b, "t": %b } ]' % (numbers, text))
    expected = b'{"id":1,"n":%b,"t":%b}' % (numbers, r'"é🎉 \\ud83c <U+D83C>\n\u0000"'.encode())
    assert lines(resource(make_source(api.config()).load())) == [expected]


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8))
def test_any_json_survives_as_one_line(value):
    line = encode(parse(json.dumps(value, indent=2).encode()))
    assert b"\n" not in line
    assert json.loads(line) == value


PARTS = st.integers() | st.text("a\0\1é", min_size=1, max_size=3)


@given(st.lists(st.tuples(PARTS, PARTS)))
def test_places_sort_as_keys_do(keys):
    by_place = sorted(keys, key=lambda key: b"".join(map(place, key)))
    assert by_place == sorted(keys, key=lambda key: [(isinstance(part, str), part) for part in key])


def test_old_boundaries_still_cover_each_row_once(api, make_source):
    source = make_source(api.config({"name": "items", "primary_key": ["a", "b.c"]}))
    api.serve("items", [{"a": n % 11 - 5, "b": {"c": f"k{n}"}} for n in range(2500)])
    cuts = resource(source.load()).boundaries(1100)
    api.serve("items", [{"a": n % 13 - 6, "b": {"c": f"k{n}"}} for n in range(2600)])
    table = resource(source.load())
    parts = [lines(table, Scan(low, high)) for low, high in pairwise([None, *cuts, None])]
    assert len(parts) == 3
    assert [line for part in parts for line in part] == lines(table)
    assert len(set(lines(table))) == table.extent().rows == 2600
    assert lines(table, Scan(limit=1001)) == lines(table)[:1001]
    with pytest.raises(QueryError):
        lines(table, Scan(("1",)))


def test_columns_come_from_all_records(api, make_source):
    api.serve("items", [{"id": 1, "n": 1, "mixed": 1}], [{"id": 2, "n": 1.5, "mixed": "a", 'la"te': True}])
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(resource(make_source(api.config()).load()).ddl())
        found = db.execute("SELECT name, type, \"notnull\" FROM pragma_table_info('items')").fetchall()
    assert found == [("id", "INTEGER", 1), ("n", "NUMERIC", 1), ("mixed", "JSON", 1), ('la"te', "BOOLEAN", 0)]


def test_repeats_appear_once_and_bad_keys_are_loud(api, make_source):
    source = make_source(api.config())
    api.serve("items", [{"id": 10}, {"id": 9}], [{"id": 9}])
    snapshot = source.load()
    assert (records(snapshot), resource(snapshot).problem) == ([{"id": 9}, {"id": 10}], "")

    api.serve("items", [{"id": 1, "v": 1}, {"id": None}, 5], [{"id": 1, "v": 2}])
    problem = resource(source.load()).problem
    assert "2 records with no text or integer in `id`" in problem
    assert "1 record with the same `id`" in problem

    api.serve("items", [{"uuid": "a"}])
    with pytest.raises(SourceError) as failure:
        source.load()
    assert "found: uuid" in failure.value.remedy


def test_a_document(api, make_source):
    issue = {
        "id": 1234,
        "title": "Login\ntimes out",
        "user": {"id": 5, "login": "tester"},
        "labels": [{"name": "bug"}, {"name": "auth"}],
        "milestone": None,
        "locked": False,
        "updated_at": "2026-01-01T01:00:00+01:00",
        "body": "Steps:\r\n1. Wait",
    }
    source = make_source(api.config(DOCUMENTS))
    api.serve("items", [issue, {"id": 200}, {"id": 7}, {"id": "u/1", "created_at": "2026-05-01"}])
    snapshot = source.load()
    buckets = [(bucket.name, bucket.bucket_size) for bucket in resource(snapshot).children()]
    assert buckets == [("0-99", 1), ("200-299", 1), ("1200-1299", 1), ("2026-05", 1)]
    before = documents(snapshot)
    assert before["1234"].text() == (
        "# Login times out\n\n- id: 1234\n- user: tester\n- labels: bug, auth\n- locked: false\n"
        "- updated_at: 2026-01-01T01:00:00+01:00\n\nSteps:\n1. Wait\n"
    )
    assert before["1234"].mtime == 1767225600
    assert before["7"].text() == "# 7\n\n- id: 7\n"

    api.serve("items", [issue | {"body": "Fixed"}, {"id": 7}])
    after = documents(source.load())
    assert after["7"].version == before["7"].version
    assert after["1234"].version != before["1234"].version


@pytest.mark.parametrize(
    ("resources", "client", "cause"),
    [
        ([], {"base_url": "127.0.0.1/api"}, "must be a URL"),
        ([], {"base_url": "http://me:pw@127.0.0.1/"}, "cannot hold a login"),
        ([], {"auth": {"type": "bearer", "token": "a\nb"}}, "the token is empty"),
        ([], {"headers": {"A": "b\r\nC: d"}}, "one line"),
        ([{"name": "a"}, {"name": "a"}], {}, "two resources"),
        ([{"name": "a/b"}], {}, "letters, digits"),
        ([{"name": "a", "primary_key": []}], {}, "one field"),
        ([{"name": "a", "endpoint": {"path": "http://127.0.0.1/a"}}], {}, "not a URL"),
        ([{"name": "a", "endpoint": {"method": "DELETE"}}], {}, "Invalid enum"),
        ([{"name": "a", "endpoint": {"json": {}}}], {}, "method: POST"),
        ([{"name": "a", "endpoint": {"path": "{resources.b.id}"}}], {}, "listed above"),
        ([{"name": "a", "endpoint": {"path": "{each.b}"}}], {}, "nothing is called"),
        ([{"name": "a", "document": {"children": [{"resource": "b"}]}}], {}, "no resource is named b"),
    ],
)
def test_a_wrong_config_is_refused(api, make_source, resources, client, cause):
    with pytest.raises((ConfigError, msgspec.ValidationError), match=cause):
        make_source(api.config(*resources, **client))


def test_each_listing_has_its_folder_and_each_day_its_file(api, make_tree):
    for room, text in [("a/b", "first"), ("c", "second")]:
        api.serve(
            f"rooms/{room}", [{"url": "/m/7", "body": text, "user": "ann", "created_at": "2026-05-01T23:00-02:00"}]
        )
    talk = {"name": "talk", "for_each": {"room": ["a/b", "c"]}, "endpoint": {"path": "rooms/{each.room}"}}
    talk |= {"extract": {"id": {"path": "url", "pattern": r"(\d+)$"}}, "document": {"daily": True}}
    tree = make_tree(api=api.config(talk))
    files = [path for path in tree.walk("untrusted/api/talk") if "README" not in path]
    assert files == [f"untrusted/api/talk/{room}/2026-05/2026-05-02.md" for room in ("a/b", "c")]
    assert "## ann · 2026-05-02T01:00:00Z\n\n> second\n" in tree.cat(files[1])
    assert tree.cat(".sql/select _room, id from api.talk order by 1") == "_room,id\na/b,7\nc,7\n"
