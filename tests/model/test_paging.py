"""Following the pages gives everything once, and no page is over its budget."""

import re
import shlex
import tempfile
from contextlib import contextmanager
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from overlay.contract import FRAME_BYTES, Detail, visible
from overlay.tree.trust import frame, quote
from overlay_adapters.http.layout.documents import Rendered
from tests.support.effort import examples
from tests.support.indexes import assert_within_budget
from tests.support.memory import Data, Dir, Doc, collection, memory_tree
from tests.tree.test_indexes import reads_to_reach

any_text = st.text(st.characters(exclude_categories=())) | st.text('"\\[]<`\n 😀\x1b')
long_text = st.builds(str.__mul__, any_text, st.sampled_from([1, 30, 300]))


@contextmanager
def tree_of(members):
    with tempfile.TemporaryDirectory() as folder, memory_tree(Path(folder), members) as tree:
        yield tree


@given(long_text, long_text)
def test_delimiters_are_two_short_lines_that_nothing_inside_repeats(body, origin):
    framed = frame(data := visible(body).encode(), origin)
    opening, *inside, closing = framed.decode().splitlines()
    token = re.match(r"\[UNTRUSTED (\w{16}) begin\]", opening)[1]
    assert closing.startswith(f"[UNTRUSTED {token} end]") and token not in "".join(inside)
    assert data in framed and len(framed) - len(data) <= FRAME_BYTES


@given(long_text, st.integers(4, 200))
def test_quoted_text_cannot_leave_its_quotes(text, limit):
    quoted = quote(text, limit)
    assert re.fullmatch(r'"(\\.|[^"\\`\[\]<])*"', quoted) and visible(quoted).splitlines() == [quoted]


@examples(10)
@given(st.sets(st.integers(0, 400), max_size=5), st.integers(0, 70), st.sampled_from([1, 7, 25, 100]), long_text)
def test_index_pages_lead_to_every_document(scattered, run, step, title):
    documents = [Doc(str(n), title) for n in sorted({*scattered, *range(0, run * step, step)})]
    with tree_of([collection("docs", documents)]) as tree:
        reached = reads_to_reach(tree, "untrusted/m/docs/README.md")
        assert len(reached) == len(documents)
        assert set(reached) == {path for path in tree.walk("untrusted/m/docs") if "README" not in path}


@examples(40)
@given(long_text, st.integers(0, 25), st.sampled_from([0, 5, 30]))
def test_an_index_is_within_budget_whatever_its_introduction(text, details, count):
    files = [Data(f"{n}{text}", b"", title=text) for n in range(count)]
    folder = Dir(f"d{text}", files, title=text, origin=text, problem=text, details=[Detail("Said", text)] * details)
    with tree_of([folder]) as tree:
        for path in tree.walk("untrusted/m"):
            if path.endswith("/README.md"):
                assert_within_budget(path, tree.cat(path))


@examples(15)
@given(st.lists(st.integers(0, 3), max_size=90), st.sampled_from(["word", "word++", "word absent"]), any_text)
def test_search_pages_give_every_hit_once(repeats, query, filler):
    bodies = [f"{filler[:40] * 9} " + ("word++ " if n % 3 else "word ") * times for n, times in enumerate(repeats)]
    with tree_of([Doc(str(n), body=body) for n, body in enumerate(bodies)]) as tree:
        found, path = [], f".search/{query}"
        while path:
            page = tree.cat(path)
            assert len(page.encode()) <= 3000
            found += map(int, re.findall(r"(?m)^untrusted/m/(\d+)\.md:", page))
            path = (following := re.search(r"(?m)^Next: cat (.*)", page)) and shlex.split(following[1])[0]
        assert sorted(found) == [n for n, times in enumerate(repeats) if times]


class Long(Rendered):
    id, is_small = "7", False

    def __init__(self, text):
        self.whole = lambda: text


RUNS = st.lists(st.tuples(st.sampled_from(["x", "é😀", "\n> ", "x ", "\x1b"]), st.sampled_from([1, 9000, 62_000])))


@examples(10)
@given(RUNS.map(lambda runs: "# Title\n\n> " + "".join(piece * count for piece, count in runs[:4]) + "\n"))
def test_a_documents_pages_are_bounded_whole_linked_and_quoted(text):
    document = Long(text)
    pages, later = list(document.pages), list(document.later_pages())
    assert all(len(page.encode()) + FRAME_BYTES <= 64_000 for page in pages)
    for number, following in enumerate(later):
        pages[number], _, pointer = pages[number].rpartition("\n(Page ")
        assert f"]({following.id}.md)" in pointer
    lines = [line for page in pages for line in page.split("\n") if line][1:]
    assert all(line.startswith(">") for line in lines)
    assert re.sub(r"[> ]", "", "".join(lines)) == re.sub(r"[> \n]", "", visible(text[7:]))
