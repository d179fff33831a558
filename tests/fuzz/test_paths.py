"""Any name that a reader can type gives a right answer or a clear error."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overlay.tree.parts import parse_range, range_name
from tests.support.effort import examples

from .support import answer, as_name, damaged_text


def names(*seeds):
    return (damaged_text(seeds) | st.text(max_size=12)).map(as_name)


def rows_in(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


PARTS = names("0001-start..end.jsonl", "0002-2..10.jsonl", "1-a,2..%73tart,0.jsonl", "1-~0123456789abcdef.jsonl")
KEYS = st.sampled_from(["start", "end"]) | damaged_text(["1", "10", "a,1", "x'ab", "1.5"])


@given(PARTS)
def test_a_range_has_one_spelling(name):
    text = name.partition("-")[2].removesuffix(".jsonl")
    assert not (scan := parse_range(text)) or range_name(scan) == text


@pytest.mark.parametrize("source", ["lite", "duck"])
@given(table=st.sampled_from(["t", "pairs"]), name=PARTS, key=KEYS.map(as_name))
def test_any_key_cuts_a_table_in_two(tree, source, table, name, key):
    rows = f"untrusted/{source}/{table}/rows"
    answer(tree, f"{rows}/{name}")
    halves = [answer(tree, f"{rows}/1-{span}.jsonl") for span in (f"start..{key}", f"{key}..end")]
    assert None in halves or "".join(halves) == answer(tree, f"{rows}/1-start..end.jsonl")


@pytest.mark.parametrize("source", ["lite", "duck"])
@given(
    column=st.sampled_from(["id", "name", "price", "day", "data", "pin"]) | names("name"),
    value=names("1", "a%2Fb", "é", "1.5", "-2.0", "2026-01-02", "\\x6162", "null", "s3cret"),
)
def test_by_gives_only_rows_that_match(tree, source, column, value):
    table = f"untrusted/{source}/t"
    found = answer(tree, f"{table}/.by/{column}/{value}.jsonl")
    if found is not None and column in ("id", "name"):
        everything, wanted = rows_in(answer(tree, f"{table}/rows/1-start..end.jsonl")), re.sub("(?i)%2F", "/", value)
        assert all(row in rows_in(found) for row in everything if str(row[column]) == wanted)
        assert column == "id" or all(row["name"] == wanted for row in rows_in(found))
    assert not found or column != "pin"


@examples(150)
@given(
    st.sampled_from(["", "untrusted/history/", "untrusted/lite/", "work/"]),
    st.just("") | names("page=2", "page=0").map("{}/".format),
    names("refund", '"tea shop" stock', "src%2Fa_b.py c++", "茶 İstanbul", "a " * 32),
)
def test_a_search_gives_true_places(tree, folder, page, words):
    for path, line in re.findall(r"(?m)^(untrusted/\S+):(\d+) ", answer(tree, f"{folder}.search/{page}{words}") or ""):
        assert int(line) <= tree.cat(path).count("\n") + 1


@given(names("2b9d44f1-75fa-4dd8-91fd-e85ce69bae29", "agent-7c1e5a", "https://claude.ai/chat/e403c7a6", "http://["))
def test_locate_gives_paths_that_open(tree, key):
    for path in re.findall(r"(?m)^untrusted/.*", answer(tree, f".locate/{key}") or ""):
        assert answer(tree, path)


@given(names("1.md", "12.md", "README.md", ".index.md"))
def test_a_message_is_the_one_asked_for(tree, name):
    session = tree.cat(".locate/2b9d44f1").strip()
    if (text := answer(tree, f"{session}/.messages/{name}")) and name[0].isdigit():
        assert set(re.findall(r"(?m)^## \[(\d+)\]", text)) == {name.removesuffix(".md")}


@examples(200)
@given(st.data(), names("README.2.md", "source.README.md", "001.md", "stock.csv", "t", ".history", "q.sql.csv"))
def test_any_name_in_any_folder(tree, data, name):
    folders = sorted({path.rpartition("/")[0] for path in tree.walk()})
    answer(tree, f"{data.draw(st.sampled_from(folders))}/{name}")
