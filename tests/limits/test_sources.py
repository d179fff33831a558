"""Servers, APIs and sessions."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard

from overlay.contract import SourceError
from overlay_adapters.sessions.formats.images import image_file
from tests.http.support import records, reply
from tests.sessions.support import lines, result, user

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
