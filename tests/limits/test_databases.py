"""DuckDB files, MySQL and Trino."""

import duckdb
import pytest

from overlay.contract import Scan, SourceError
from overlay_adapters.database.duckdb.session import SETTINGS
from overlay_adapters.database.trino import catalog
from tests.database.fake_trino import SLOW, counted, failed, fake_trino
from tests.support.mariadb import mariadb_server


def test_a_duckdb_file_spills_a_sort_and_fails_on_what_cannot_spill(tmp_path, make_tree, monkeypatch):
    monkeypatch.setitem(SETTINGS, "memory_limit", "192MiB")
    with duckdb.connect(tmp_path / "a.duckdb") as db:
        db.execute("""create table t as select range n, repeat(md5(range::text), 8) pad from range(1000000);
            create view sorted as from t order by pad; create view listed as select list(pad) pads from t""")
    feed = make_tree(a={"type": "database", "url": "a.duckdb"}).tree.feeds[0]
    feed.refresh()
    root, cache = feed.source.load().root, feed.source.context.cache_dir
    chunks = root.child("sorted").rows(Scan())
    first = next(chunks)
    assert list(cache.glob("spill-*/*"))
    assert sum(chunk.count(b"\n") for chunk in chunks) + first.count(b"\n") == 1_000_000
    with pytest.raises(SourceError, match="Out of Memory"):
        list(root.child("listed").rows(Scan()))
    assert not list(cache.glob("spill-*"))


def test_trinos_statistics_stop_in_time_and_the_next_refresh_goes_on(make_tree, monkeypatch):
    monkeypatch.setattr(catalog, "STATISTICS_SECONDS", 1)
    with fake_trino({"a": failed("USER_ERROR", "PERMISSION_DENIED"), "b": SLOW, "c": counted(3)}) as (url, asked):
        source = make_tree(a={"type": "database", "url": url}).tree.feeds[0].source
        for tables, rows in [("ab", None), ("b", None), ("cab", 3)]:
            asked.clear()
            root = source.load().root
            assert ("".join(asked), root.child("c").extent().rows) == (tables, rows)
            assert "may not read" in root.child("a").problem


def test_a_cut_is_found_behind_other_warnings_and_65535_of_them_are_an_error(make_tree):
    with mariadb_server() as server:
        server.sql(server.create("shop"), "create table t select seq n, 'x' word from seq_1_to_65535")
        tree = make_tree(a={"type": "database", "url": server.url("shop")})
        query = "untrusted/a/.sql/select count(repeat('x', if(n = {}, 2e7, 1))) n from t where n <= {} and word = 0"
        assert tree.cat(query.format(0, 65_534)) == "n\n65534\n"
        with pytest.raises(SourceError, match="server cut the result short"):
            tree.cat(query.format(5000, 5000))
        with pytest.raises(SourceError, match="too many warnings"):
            tree.cat(query.format(0, 65_535))
