"""SQL, search, locate and MCP."""

import sqlite3
from contextlib import ExitStack, closing

import duckdb
import pytest

from overlay.contract import QueryError, SourceError
from overlay.contract.cancel import time_limit
from overlay.mcp import excerpts
from overlay.mcp.connection import Connection
from overlay.mcp.tools import call
from overlay.sql import engine
from overlay.sql.children import Children
from tests.support.memory import Data, Dir, Doc, Rows, memory_tree
from tests.support.trees import open_tree, write_config

MIB = 2**20


def test_parquet_copies_stay_within_cache_size_and_a_join_may_exceed_it(tmp_path, private_home):
    (tmp_path / "data").mkdir()
    for name in "abcde":
        duckdb.execute(
            f"copy (select range as n, hash(range) as h from range(50000)) to '{tmp_path}/data/{name}.parquet'"
        )
    with open_tree(write_config(tmp_path, {"d": {"type": "files", "path": "data"}}, cache_size="1MiB")) as reader:
        join = "select count(*) as n from d.a join d.b using (n) join d.c using (n) join d.d using (n)"
        assert reader.cat(f".sql/{join}") == "n\n50000\n"
        [before] = reader.tree.config.cache_dir.rglob("*.parquet")
        (tmp_path / "data/d.parquet").unlink()
        assert reader.cat(".sql/select count(*) as n from d.e") == "n\n50000\n"
        [after] = reader.tree.config.cache_dir.rglob("*.parquet")
        assert after != before and after.stat().st_size <= MIB


def test_a_query_of_over_a_million_characters_is_refused(tmp_path):
    with memory_tree(tmp_path, []) as reader:
        query = "select 1 as n".ljust(1_000_000)
        assert reader.cat(f".sql/{query}") == "n\n1\n"
        with pytest.raises(QueryError, match="1,000,000 characters"):
            reader.cat(f".sql/{query} ")


def test_a_table_past_the_copy_limit_is_refused(tmp_path, monkeypatch):
    heavy, unweighed = (Rows(name, {"n": "INTEGER"}, ['{"n":1}'] * 10) for name in ("heavy", "unweighed"))
    heavy.weight = 4 * 2**30 + 1
    with memory_tree(tmp_path, [heavy, unweighed]) as reader:
        with pytest.raises(QueryError, match="copy limit of 4,096 MiB"):
            reader.cat(".sql/select sum(n) from m.heavy")
        assert not heavy.scans
        monkeypatch.setattr(engine, "COPY_LIMIT", 79)
        with pytest.raises(QueryError, match="copy limit"):
            reader.cat(".sql/select sum(n) from m.unweighed")


def test_a_query_may_spill_up_to_its_limit_and_leaves_nothing_behind(tmp_path, monkeypatch):
    query = ".sql/select count(*) as n from (select distinct hash(range), hash(range + 1) from range(10000000))"
    config = write_config(tmp_path, {}, sql={"memory_limit": "500MiB"})
    with open_tree(config) as reader:
        assert reader.cat(query) == "n\n10000000\n"
    monkeypatch.setattr("overlay.sql.children.MAX_SPILL", 8 * MIB)
    with open_tree(config) as reader:
        with pytest.raises(QueryError, match="limit of 8 MiB spilled to disk"):
            reader.cat(query)
        assert not list(reader.tree.config.cache_dir.rglob("spill"))
        assert reader.cat(".sql/select 1 as n") == "n\n1\n"


def test_a_fifth_query_waits_its_turn(tmp_path):
    with memory_tree(tmp_path, []) as reader, closing(Children(tmp_path, reader.tree.config.sql)) as children:
        with ExitStack() as running:
            for _ in range(4):
                running.enter_context(children.borrow())
            with pytest.raises(SourceError, match="waited"), time_limit(0.2, SourceError("waited")):
                running.enter_context(children.borrow())
        with children.borrow() as child:
            assert child.is_fit()


def test_sqlite_stops_at_its_limits_of_value_and_memory(tmp_path, make_tree):
    sqlite3.connect(tmp_path / "a.db").executescript("create table t (a)")
    tree = make_tree(a={"type": "database", "url": "a.db"})
    length = "untrusted/a/.sql/select length(zeroblob({})) as n"
    assert tree.cat(length.format(32 * MIB)) == f"n\n{32 * MIB}\n"
    with pytest.raises(SourceError, match="too big"):
        tree.cat(length.format(32 * MIB + 1))
    values = ", ".join(f"zeroblob({30 * MIB + n}) || 'x'" for n in range(18))
    with pytest.raises(SourceError, match="memory limit of 512 MiB"):
        tree.cat(f"untrusted/a/.sql/select length(max({values}))")


def test_a_locked_database_is_waited_for_and_then_named(tmp_path, make_tree, monkeypatch):
    monkeypatch.setattr("overlay_adapters.database.sqlite.session.LOCK_SECONDS", 0.1)
    with closing(sqlite3.connect(tmp_path / "a.db")) as writer:
        writer.executescript("create table t (a); begin exclusive")
        with pytest.raises(SourceError, match="lock"):
            make_tree(a={"type": "database", "url": "a.db"}).cat("untrusted/a/.sql/select * from t")


@pytest.mark.parametrize(
    ("fits", "over", "cause"),
    [
        ("w " * 32, "w " * 33, "at most 32 words"),
        ("page=100/w", "page=101/w", "from 1 to 100"),
        ("w " + "x" * 65_530, "w " + "x" * 65_531, "over 65,530 bytes"),
    ],
    ids=["words", "pages", "word"],
)
def test_a_search_past_a_limit_is_refused(tmp_path, fits, over, cause):
    with memory_tree(tmp_path, [Doc("1", body="w " + "x" * 65_530)]) as reader:
        assert reader.cat(f".search/{fits}").startswith("1 file matches")
        with pytest.raises(QueryError, match=cause):
            reader.cat(f".search/{over}")


def test_search_names_the_files_that_are_too_large_for_it(tmp_path):
    sizes = {"fits.csv": MIB, "over.csv": MIB + 1, "fits.txt": 32 * MIB, "over.txt": 32 * MIB + 1}
    files = [Data(name, b"zebra".ljust(size), size=size) for name, size in sizes.items()]
    with memory_tree(tmp_path, files) as reader:
        reader.tree.searches.patient = True
        hits, missed = reader.cat(".search/zebra").split("Not searched")
        assert "2 files" in hits and "over." not in hits and "over.csv" in missed and "over.txt" in missed


def test_locate_says_when_there_are_over_20_paths(tmp_path):
    with memory_tree(tmp_path, [Doc(str(n)) for n in range(21)]) as reader:
        reader.source.locate = lambda root, key: [[str(n)] for n in range(int(key))]
        assert len(reader.cat(".locate/20").splitlines()) == 20
        assert reader.cat(".locate/21").splitlines()[20:] == ["There are more."]


def test_errors_keeps_the_latest_20(tmp_path):
    with memory_tree(tmp_path, []) as reader:
        for n in range(21):
            reader.tree.stores.errors.record(f"path{n}", SourceError(f"fault {n}"))
        assert (text := reader.cat(".errors")).count("cause:") == 20 and "path0" not in text


def test_mcp_refuses_a_large_write_and_a_vast_glob(tmp_path, monkeypatch):
    with memory_tree(tmp_path, [Dir(f"d{n}") for n in range(10)]) as reader:
        connection = Connection(reader.tree)
        assert not call(connection, "write", {"path": "work/a", "content": "x" * 16 * MIB})[1]
        text, failed = call(connection, "write", {"path": "work/b", "content": "x" * (16 * MIB + 1)})
        assert failed and "at most 16 MiB" in text
        monkeypatch.setattr(excerpts, "MAX_FOLDERS", 10)
        text, failed = call(connection, "list", {"glob": "untrusted/m/**/nothing"})
        assert failed and "more than 10 directories" in text
