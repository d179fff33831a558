import os
import sqlite3
import time

import duckdb
import pytest

from overlay.contract import Context, SourceError
from overlay_adapters.files.source import FilesConfig, FilesSource

from .support import write_workbook

TOP = "untrusted/x"


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data/sub").mkdir(parents=True)
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/a.txt").write_text("secret")
    return tmp_path / "data"


@pytest.fixture
def tree(data, make_tree):
    return make_tree(x={"type": "files", "path": "data"})


def root_of(data, *off_limits):
    context = Context("x", data, data.parent / "cache", data.parent / "store", off_limits=list(off_limits))
    return FilesSource(FilesConfig(type="files", path=data), context).load().root


def test_only_what_lies_inside_is_shown(data, tree):
    (data / "sub/a.txt").write_text("open")
    (data / ".env").write_text("secret")
    os.mkfifo(data / "pipe.csv")
    withheld = {"out": "../outside/a.txt", "dir": "../outside", "env": ".env", "loop": "loop", "up": ".", "gone": "no"}
    for name, target in (withheld | {"near": "sub/../sub/a.txt", "far": data / "sub/a.txt"}).items():
        (data / name).symlink_to(target)
    assert tree.ls(TOP) == ["README.md", "far", "near", "sub"]
    assert tree.cat(f"{TOP}/near") == tree.cat(f"{TOP}/far") == "open"
    assert "Withheld: dotfiles" in tree.cat(f"{TOP}/README.md")
    assert not any(map(root_of(data).child, [*withheld, ".env", "pipe.csv", "..", "../outside"]))


def test_our_own_folders_are_withheld_and_refused(data):
    (data / "sub/a.txt").write_text("ours")
    (data / "link").symlink_to("sub/a.txt")
    assert root_of(data, data / "sub").children() == []
    with pytest.raises(SourceError, match="inside the mount"):
        root_of(data / "sub", data)


def test_the_config_and_a_database_with_exclusions_are_withheld_under_any_name(data, make_tree):
    sqlite3.connect(data / "shop.db").executescript("create table t (a); create table audit (a)")
    shop = {"type": "database", "url": "data/shop.db", "exclude": {"tables": ["audit"]}}
    tree = make_tree(x={"type": "files", "path": "data"}, shop=shop)
    for private in (data / "shop.db", data.parent / "mounts.yaml"):
        (data / f"hard{private.suffix}").hardlink_to(private)
        (data / f"soft{private.suffix}").symlink_to(private)
        (data / f"both{private.suffix}").symlink_to(f"hard{private.suffix}")
    (data / "a.txt").write_text("open")
    (data / "b.txt").hardlink_to(data / "a.txt")
    assert tree.ls(TOP) == ["README.md", "a.txt", "b.txt", "sub"]
    assert root_of(data, data / "shop.db").child("hard.db") is None


@pytest.mark.parametrize("swapped", ["sub", "sub/a.txt"])
def test_a_link_swapped_in_after_the_lookup_is_not_followed(data, swapped):
    (data / "sub/a.txt").write_text("open")
    node = root_of(data).child("sub").child("a.txt")
    (data / swapped).rename(data / "old")
    (data / swapped).symlink_to(data.parent / swapped.replace("sub", "outside"))
    with pytest.raises(SourceError, match="cannot read"):
        list(node.read())
    assert node.title == ""


def test_a_file_may_grow_during_a_read_but_not_change(data):
    log = data / "log"
    log.write_bytes(b"a" * 2**21)
    growing, changing = (root_of(data).child("log").read() for _ in range(2))
    first, _ = next(growing), next(changing)
    with log.open("ab") as stream:
        stream.write(b"more")
    assert first + b"".join(growing) == b"a" * 2**21
    log.write_bytes(b"b" * 2**21)
    with pytest.raises(SourceError, match="changed while"):
        list(changing)


def test_reading_one_file_lists_no_directory(data, tree, monkeypatch):
    (data / "sub/a.txt").write_text("open")
    monkeypatch.setattr("overlay_adapters.files.nodes.LocalFolder._nodes", None)
    assert tree.cat(f"{TOP}/sub/a.txt") == "open"


def test_a_missing_directory_is_loud(make_tree):
    assert "No such file" in make_tree(x={"type": "files", "path": "nowhere"}).cat(f"{TOP}/README.md")


def test_every_table_has_a_name_that_the_index_gives(data, tree):
    for n, name in enumerate(["orders.csv", "a.csv", "sub/orders.csv", "sub.orders.csv", "Q1 sales.csv"]):
        (data / name).write_text(f"n\n{n}\n")
    (data / "a.json").write_text('[{"n": 5}]')
    write_workbook(data / "book.xlsx", {"In": [["n"], [6]], "Out": [["n"], [7]]})
    duckdb.sql(f"copy (select 8 as n) to '{data}/p.parquet'")
    index = tree.cat(f"{TOP}/README.md") + tree.cat(f"{TOP}/sub/README.md")
    names = ["orders", "a_csv", '"sub.orders"', "sub_orders", "Q1_sales", "a_json", "book_In", "book_Out", "p"]
    for n, name in enumerate(names):
        assert f" x.{name}" in index
        assert tree.cat(f".sql/from x.{name}") == f"n\n{n}\n"
    assert '(p.parquet) "n" (1 row, 1 column' in index


def test_leading_zeros_and_an_odd_last_row_survive_in_sql(data, tree):
    rows = [(f"{n:06}", n) for n in range(60_000)] + [("000001", "n/a")]
    (data / "c.csv").write_text("zip,n\n" + "".join(f"{code},{n}\n" for code, n in rows))
    (data / "j.jsonl").write_text("".join(f"{ {'zip': code, 'n': n} }\n".replace("'", '"') for code, n in rows))
    write_workbook(data / "w.xlsx", {"S": [["zip", "n"], *rows[:5000], rows[-1]]})
    for table in "cjw":
        answer = tree.cat(f".sql/select zip, n from x.{table} where zip = '000001'")
        assert answer.replace('"', "") == "zip,n\n000001,1\n000001,n/a\n"
    assert "60,001 rows, 2 columns" in tree.cat(f"{TOP}/README.md")


def test_values_get_exact_types_in_sql(data, tree):
    (data / "a.csv").write_text(f"big;at;ok\n{'9' * 30},25;31.01.2024 13:05;TRUE\n0,5;01.02.2024 00:00;false\n")
    answer = tree.cat(".sql/select sum(big) as s, hour(min(a.at)) as h, count(*) filter (ok) as n from x.a")
    assert answer == f"s,h,n\n{'9' * 30}.75,13,1\n"


def test_a_table_of_3000_columns_fits_in_memory(data, tree):
    text = ",".join(f"c{n}" for n in range(3000)) + "\n" + ",".join("5" * 3000) + "\n"
    (data / "a.csv").write_text(text)
    assert tree.cat(".sql/from x.a") == text


def test_a_mount_serves_exact_bytes_and_shows_changes_within_a_second(data, make_mount):
    (data / "sub/my photo.bin").write_bytes(os.urandom(3_000_000))
    (data / "a.csv").write_text("n\n1\n")
    mount = make_mount(x={"type": "files", "path": "data"})
    mount.sh(f"diff -r --exclude=README.md {TOP} {data}")
    assert mount.sh("cat '.sql/from x.a'") == "n\n1\n"
    (data / "a.csv").write_text("n\n2\n")
    (data / "sub/new.md").write_text("# New")
    time.sleep(1)
    assert mount.sh(f"cat {TOP}/a.csv '.sql/from x.a' {TOP}/sub/new.md") == "n\n2\nn\n2\n# New"
