import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overlay.contract import Scan, split_text, visible
from overlay.tree import NotFound, names
from overlay.tree.parts import parse_range, range_name
from tests.support.memory import Data, Dir, Doc, memory_tree

any_text = st.text(st.characters(exclude_categories=())) | st.text("a.-/% ,~\0")
keys = st.none() | st.lists(any_text | st.sampled_from(["start", "end"]), min_size=1, max_size=3).map(tuple)


@given(any_text)
def test_the_escape_is_reversible_and_safe_in_a_shell(text):
    name = names.escape(text)
    assert names.unescape(name) == text
    assert re.fullmatch(r"(?![.-])[\w.+@=%-]+", name)


@given(any_text, st.integers(1, 300))
def test_names_fit_the_kernel(text, times):
    assert len(os.fsencode(names.plain_name(text * times))) <= 255
    assert len(os.fsencode(names.titled_name(names.id_stem(text * times), text * times, ".md", ()))) <= 255


@given(keys, keys)
def test_a_parts_name_gives_back_its_range(low, high):
    assert parse_range(range_name(Scan(low, high))) == Scan(low, high)


@given(any_text, st.integers(4, 50))
def test_split_text_loses_nothing(text, limit):
    pieces = list(split_text(visible(text), limit))
    assert "".join(pieces) == visible(text)
    assert all(len(piece.encode()) <= limit for piece in pieces)


@given(st.dictionaries(st.text("ab-", min_size=1, max_size=4), st.text("ab ", max_size=4), max_size=8))
def test_every_name_opens_its_own_record(tmp_path_factory, titles):
    documents = [Doc(id, title, f"<{id}>") for id, title in titles.items()]
    with memory_tree(tmp_path_factory.mktemp("t"), documents, trust="trusted") as tree:
        listed = [name for name in tree.ls("trusted/m") if name != "README.md"]
        assert [tree.cat(f"trusted/m/{name}") for name in listed] == [f"<{id}>" for id in titles]


def test_a_path_outlives_a_retitle_but_not_its_record(tmp_path):
    with memory_tree(tmp_path, [Doc("7", "Old title", "seven")], ttl=0) as tree:
        assert "7-old-title.md" in tree.ls("untrusted/m")
        tree.source.members = [Doc("7", "New", "seven")]
        assert "7-new.md" in tree.ls("untrusted/m")
        assert "seven" in tree.cat("untrusted/m/7-old-title.md")
        tree.source.members = []
        with pytest.raises(NotFound):
            tree.cat("untrusted/m/7-old-title.md")


def test_a_source_cannot_take_our_names(tmp_path):
    theirs = ["README.md", "README.2.md", "source.README.md", "INCOMPLETE--see-README.md"]
    with memory_tree(tmp_path, [*(Data(name, name.encode()) for name in theirs), Dir(".status")]) as tree:
        assert [tree.cat(f"untrusted/m/source.{name}") for name in theirs] == theirs
        assert tree.cat("untrusted/m/README.md").startswith("# untrusted/m/")
        assert "%2Estatus" in tree.ls("untrusted/m")
