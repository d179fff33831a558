"""Servers, APIs and sessions."""

import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import duckdb
import pytest
import zstandard

from overlay.contract import SourceError
from overlay_adapters.sessions.formats.images import image_file
from tests.http.support import records, reply
from tests.sessions.support import lines, result, user
from tests.sessions.test_formats import event, meta, read, told, turn
from tests.support.mariadb import mariadb_server

MIB = 2**20


def test_a_sixth_redirect_is_refused(api, make_source):
    for n in range(1, 7):
        api.routes[f"/r{n}"] = reply(b"", status=302, Location=f"/r{n - 1}")
    api.serve("r0", [{"id": 1}])
    assert records(make_source(api.config({"name": "r5"})).load(), "r5") == [{"id": 1}]
    with pytest.raises(SourceError, match="redirected over 5"):
        make_source(api.config({"name": "r6"})).load()


def test_a_wait_is_cut_to_two_hours_and_the_seventh_refusal_fails(api, make_source):
    api.serve("items", reply(b"", status=429, **{"Retry-After": "0"}))
    source = make_source(api.config())
    with pytest.raises(SourceError, match="slow down"):
        source.load()
    assert len(api.requests) == 7
    source.pacer.hold_off(7300)
    assert 7100 < source.pacer.delay() <= 7200 and 7100 < source.pacer.noted_wait() <= 7200


def test_a_transcript_line_of_over_128_mib_is_named(archive):
    stream = zstandard.ZstdCompressor(level=1).compressobj()
    chunks = [lines(user("before")), b"{", *[b" " * MIB] * 128, b"}\n"]
    archive.append(*map(stream.compress, chunks), stream.flush(), name="9534b902-0000.jsonl.zst")
    assert "limit of 128 MiB" in archive.root().problem and "before" in archive.page()


def test_a_spill_of_over_64_mib_stays_a_preview(archive):
    with archive.append(name="9534b902-0000/tool-results/a.txt").open("wb") as sparse:
        sparse.truncate(64 * MIB + 1)
    archive.append(result("x", "<persisted-output>\nOutput too large (64MB). Full output saved to: a.txt\n\nPreview"))
    assert "Only this preview" in archive.page()


def test_an_image_of_over_32_mib_is_not_read(tmp_path):
    (path := tmp_path / "a.png").write_bytes(bytes(32 * MIB))
    assert image_file(path)
    path.write_bytes(bytes(32 * MIB + 1))
    assert image_file(path) is None


@pytest.mark.parametrize("padding", ['"' + "x" * 8 * MIB + '"', str([0] * 20_000)], ids=["bytes", "tokens"])
def test_keys_that_come_too_late_do_not_identify_a_document(archive, padding):
    document = '{{"padding": {},\n"messages": [{{"role": "user", "content": "{}"}}]}}'
    archive.append(document.format(0, "zebra").encode(), name="session-early.json")
    archive.append(document.format(padding, "giraffe").encode(), name="session-late.json")
    text = "".join(archive.texts().values())
    assert "zebra" in text and "giraffe" not in text and "session-late.json" in archive.root().problem


def test_a_server_that_never_greets_is_given_up(make_tree):
    with socket.create_server(("127.0.0.1", 0)) as mute, ThreadPoolExecutor() as pool:
        place = f"reader@127.0.0.1:{mute.getsockname()[1]}/shop"
        tree = make_tree(**{kind: {"type": "database", "url": f"{kind}://{place}"} for kind in ("postgresql", "mysql")})
        for refresh in [pool.submit(feed.refresh) for feed in tree.tree.feeds]:
            assert "server is running" in refresh.exception(15).remedy


@pytest.mark.parametrize(
    ("name", "connect", "limit"), [("a.db", sqlite3.connect, 2_000_000), ("a.duckdb", duckdb.connect, 5_000_000)]
)
def test_rows_are_estimated_from_the_count_limit_on(tmp_path, make_tree, name, connect, limit):
    with closing(connect(tmp_path / name)) as db:
        db.execute(f"create table n as select 1 as i from (values {', '.join(['(1)'] * 250)})")
        db.execute(f"create table fits as select a.i from n a, n b, n c limit {limit - 1}")
        db.execute(f"create table large as select a.i from n a, n b, n c limit {limit + 1}")
    root = make_tree(a={"type": "database", "url": name}).tree.feeds[0].source.load().root
    fits, large = root.child("fits").extent(), root.child("large").extent()
    assert (fits.rows, fits.exact, large.exact) == (limit - 1, True, False)


def test_a_group_concat_of_over_16_mib_is_an_error(make_tree):
    with mariadb_server() as server:
        server.sql(server.create("shop"), "create table t select seq n from seq_1_to_1025")
        tree = make_tree(a={"type": "database", "url": server.url("shop")})
        query = "untrusted/a/.sql/select length(group_concat(repeat('x', 16383))) n from t where n <= {}"
        assert tree.cat(query.format(1024)) == f"n\n{16 * MIB - 1}\n"
        with pytest.raises(SourceError, match="cut the result short"):
            tree.cat(query.format(1025))


def test_a_codex_rollback_reaches_200_turns_back():
    turns = [entry for n in range(201) for entry in turn(f"t{n}", str(n))]
    found = read(meta(), *turns, event("thread_rolled_back", num_turns=201))
    assert told([record for record in found if record.id == found[-1].rewinds_to]) == ["user: 1"]
