import re
import shutil
import threading

import pytest

from overlay.contract import QueryError, SourceError
from overlay.search.writer import Writer
from overlay.tree import searches
from tests.support.memory import Data, Dir, Doc, Rows, memory_tree

TEXTS = {
    "stems": "intro\nThe workers were retrying every connection.",
    "phrase": "a red\nand a fox\nthe quick red fox",
    "scrambled": "fox red quick",
    "identifier": "x\n\nset MAX_RETRY_COUNT in src/app/config.py via parseHttpHeader",
    "chinese": "第一行\n我们的数据库连接超时了",
    "apart": "库存数据",
    "plus": "notes\nwritten in C++ and more words to dilute it",
    "plain": "c c c",
}


def hits(page):
    return re.findall(r"(?m)^(\S+):(\d+) \"", page)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    members = [Doc(name, body=text) for name, text in TEXTS.items()]
    members += [Dir("many", [Doc(str(n), "long title " * 9, "é" * 900 + " common " + "w " * 900) for n in range(20)])]
    members += [Data("a.bin", b"fox\0"), Data("b.txt", b"one\ntwo zebra\n"), Rows("t", {"v": ""}, ['{"v":"fox"}'])]
    with memory_tree(tmp_path_factory.mktemp("t"), members) as tree:
        yield tree


@pytest.mark.parametrize(
    ("query", "name", "line"),
    [
        ("retries connections", "stems.md", "The workers"),
        ('"quick red fox"', "phrase.md", "the quick red fox"),
        ("max_retry_count", "identifier.md", "set MAX"),
        ("app%2Fconfig.py", "identifier.md", "set MAX"),
        ("parsehttpheader()", "identifier.md", "set MAX"),
        ("数据库", "chinese.md", "我们"),
        ('zebra: (two) AND" -', "b.txt", "two zebra"),
        ("C++", "plus.md", "written"),
    ],
)
def test_the_first_hit_opens_at_the_match(tree, query, name, line):
    (path, number), *others = hits(tree.cat(f".search/{query}"))
    assert path == f"untrusted/m/{name}"
    assert tree.cat(path).split("\n")[int(number) - 1].startswith(line)
    assert not others or query == "C++" or "AND" in query


@pytest.mark.parametrize(
    "forms", ["use uses used using", "try tries tried trying", "possible possibility", "id ids", "café cafés"]
)
def test_each_form_of_a_word_finds_the_others_on_their_lines_and_quotes_find_one(tmp_path, forms):
    words = forms.split()
    members = [Data(str(n), f"user trip idle\n{word.upper()}\n".encode()) for n, word in enumerate(words)]
    with memory_tree(tmp_path, members) as tree:
        for n, word in enumerate(words):
            assert sorted(hits(tree.cat(f".search/{word}"))) == [(f"untrusted/m/{one.name}", "2") for one in members]
            assert hits(tree.cat(f'.search/"{word}"')) == [(f"untrusted/m/{n}", "2")]


@pytest.mark.parametrize("spellings", ["Straße STRASSE", "Caf\xe9 CAFE\u0301", "İstanbul istanbul", "ΟΔΟΣ οδος"])
def test_letter_case_and_the_way_an_accent_is_written_do_not_matter(tmp_path, spellings):
    words = spellings.split()
    members = [Data(str(n), f"Größe\r\n{word}\r\n".encode()) for n, word in enumerate(words)]
    with memory_tree(tmp_path, members) as tree:
        for word in words:
            page = tree.cat(f".search/{word}")
            assert sorted(page.splitlines()[1:]) == [f'untrusted/m/{n}:2 "{each}"' for n, each in enumerate(words)]


def test_a_rare_form_does_not_outrank_the_usual_one(tmp_path):
    members = [Doc(str(n), body="timeout x") for n in range(9)]
    with memory_tree(tmp_path, [*members, Doc("rare", body="timeouts x"), Doc("best", body="timeout timeout")]) as tree:
        assert hits(tree.cat(".search/timeout"))[0][0] == "untrusted/m/best.md"


def test_pages_are_small_and_lead_to_every_hit_once(tree):
    path, seen = "untrusted/m/many/.search/common", []
    while path:
        page = tree.cat(path)
        assert page.startswith("20 files match.") and len(page.encode()) < 3000 and page.count(" common ") >= 4
        seen += [path for path, _ in hits(page)]
        path = "".join(re.findall(r"(?m)^Next: cat (.*)", page))
    assert len(seen) == len(set(seen)) == 20


def test_it_says_what_it_did_not_cover_and_stays_below_its_folder(tree):
    page = tree.cat(".search/fox")
    assert len(hits(page)) == 2
    assert "binary files: 1, such as untrusted/m/a.bin" in page and "tables (use SQL): 1" in page
    assert tree.cat("untrusted/m/many/.search/fox") == tree.cat("trusted/.search/fox") == "0 files match.\n"
    assert "none holds all" in tree.cat(".search/fox unheard")
    with pytest.raises(QueryError, match="no word"):
        tree.cat(".search/+++")


def test_the_index_follows_changes_and_outlives_its_files(tmp_path):
    with memory_tree(tmp_path, [Dir("d", [Doc("1", body="alpha")]), Doc("2", body="alpha")]) as tree:
        assert len(hits(tree.cat(".search/alpha"))) == 2
        tree.source.members = [Doc("2", body="beta")]
        tree.cat("untrusted/m/.refresh")
        assert tree.cat(".search/alpha") == "0 files match.\n"
        shutil.rmtree(tmp_path / "cache/search")
        assert hits(tree.cat(".search/beta")) == [("untrusted/m/2.md", "3")]


def test_searches_are_right_while_segments_merge(tmp_path):
    with memory_tree(tmp_path, []) as tree:
        for count in range(1, 30):
            tree.source.members = [Doc(str(n), body=f"alpha w{n}") for n in range(count)]
            tree.cat("untrusted/m/.refresh")
            assert all(tree.cat(".search/alpha").startswith(f"{count} file") for _ in range(5))
        assert len(list(tmp_path.glob("cache/search/m/*/*.idx"))) < 20


def test_a_search_does_not_wait_for_a_merge(tmp_path, monkeypatch):
    merged, close = threading.Event(), Writer.close
    monkeypatch.setattr(Writer, "close", lambda writer: (merged.wait(20), close(writer)))
    with memory_tree(tmp_path, [Doc("1", body="alpha")]) as tree:
        pages = [tree.cat(".search/alpha") for _ in range(2)]
        merged.set()
    assert all(len(hits(page)) == 1 and "INCOMPLETE" not in page for page in pages)


def test_a_live_folder_is_marked_and_comes_last(tmp_path):
    live = Dir("now", [Doc("1", body="needle needle")], live_until=2**40)
    with memory_tree(tmp_path, [live, Doc("old", body="a needle among other words")]) as tree:
        assert re.search(r"old.md:3 .*\"\n.*now/1.md:3 .* \(live session\)\n", tree.cat(".search/needle"))


def test_an_unfinished_index_and_a_broken_folder_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(searches, "PATIENCE", 0.2)
    slow, go_on = Doc("1"), threading.Event()
    slow.text = lambda: go_on.wait(10) and "late"
    with memory_tree(tmp_path, [slow, Dir("broken", SourceError("down"))]) as tree:
        assert "INCOMPLETE: untrusted/m is still being indexed" in tree.cat(".search/late")
        go_on.set()
        monkeypatch.undo()
        page = tree.cat(".search/late")
    assert len(hits(page)) == 1 and "INCOMPLETE folders: 1, such as untrusted/m/broken" in page
