import gzip
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from overlay.contract import SourceError
from tests.support.machine import eventually

from .support import TOKEN, cut, drip, fault_server, hang, records, reply, resource

FAULTS = {
    "hang": (hang, "no whole reply within"),
    "dripping body": (drip(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n["), "no whole reply within"),
    "dripping header": (drip(b"HTTP/1.1 200 OK\r\nSlow: "), "no whole reply within"),
    "cut": (cut, "cut off"),
    "500": (reply(b"oops", status=500), "500 Internal Server Error"),
    "429": (reply(b"", status=429, **{"Retry-After": "0"}), "slow down"),
    "401 with an echo": (reply({"error": f"bad token {TOKEN}"}, status=401), "401 Unauthorized"),
    "login page": (reply(b"<html>Sign in</html>"), "not valid JSON"),
    "not UTF-8": (reply(b'[{"id":2,"a":"\xff"}]'), "not valid JSON"),
    "error in the body": (reply({"ok": False}), "no list of records"),
    "too large": (reply(b" " * 300_000 + b"[]"), "over 250,000 bytes"),
    "too large unpacked": (
        reply(gzip.compress(b" " * 300_000), **{"Content-Encoding": "gzip"}),
        "over 250,000",
    ),
    "deep": (reply(b'[{"id":2,"a":' + b"[" * 128 + b"]" * 128 + b"}]"), "over 128 levels"),
    "very deep": (reply(b"[" * 100_000 + b"]" * 100_000), "over 128 levels"),
    "circle of links": (reply([], Link='</items>; rel="next"'), "circle"),
    "circle of redirects": (reply(b"", status=302, Location="/items?page=2"), "redirected over"),
    "bad link": (reply([], Link='<http://127.0.0.1:port/>; rel="next"'), "not a valid URL"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_sync_says_why_keeps_the_last_copy_and_recovers(api, make_source, fault):
    misbehave, cause = FAULTS[fault]
    source = make_source(api.config(timeout="700ms", max_response_size="250kb"))
    api.serve("items", [{"id": 1}])
    good = source.load()

    api.serve("items", [{"id": 9}], misbehave)
    with pytest.raises(SourceError, match=f"items: .*{cause}") as failure:
        source.load()
    assert failure.value.remedy
    assert TOKEN not in f"{failure.value} {failure.value.remedy}"
    saved = source.saved()
    assert saved.taken_at == good.taken_at
    assert "last good copy" in resource(saved).problem
    assert records(saved) == records(good) == [{"id": 1}]
    eventually(lambda: all(thread.name != "http request" for thread in threading.enumerate()))

    api.serve("items", [{"id": 9}], [{"id": 10}])
    assert records(source.load()) == [{"id": 9}, {"id": 10}]


def test_a_stopped_api_leaves_no_copy(make_source):
    with fault_server() as api:
        source = make_source(api.config())
    with pytest.raises(SourceError, match=f"cannot connect to {api.url}"):
        source.load()
    assert source.saved() is None


def test_another_origin_is_never_asked(api, make_source):
    with fault_server() as other:
        for pointer in (
            reply([], Link=f"<{other.url}/x>; rel=next"),
            reply(b"", status=302, Location=other.url),
        ):
            api.serve("items", pointer)
            with pytest.raises(SourceError, match="not its configured origin"):
                make_source(api.config()).load()
        assert other.requests == []


def test_links_and_redirects_within_the_origin_carry_the_token(api, make_source):
    links = '</no>; title="a, <b>; rel=next"; rel=prev, <?after=1,2;3>; REL="last Next"'
    api.routes = {
        "/items?a=1&b=x+y&c=true": reply(b"", status=301, Location="/v2/items"),
        "/v2/items": reply([{"id": 1}], Link=links),
        "/v2/items?after=1,2;3": reply([{"id": 2}]),
    }
    endpoint = {"path": "/items?a=1", "params": {"b": "x y", "c": True}}
    snapshot = make_source(api.config({"name": "items", "endpoint": endpoint})).load()
    assert records(snapshot) == [{"id": 1}, {"id": 2}]
    assert api.requests == [(path, f"Bearer {TOKEN}") for path in api.routes]


def test_the_page_limit(api, make_source):
    api.serve("items", [{"id": 1}], [], [{"id": 3}])
    assert len(records(make_source(api.config(max_pages=3)).load())) == 2
    api.serve("more", [{"id": 1}], [], [{"id": 3}])
    for _ in range(3):  # Resuming does not get round it.
        with pytest.raises(SourceError, match="over 2 pages"):
            make_source(api.config({"name": "more"}, max_pages=2)).load()


def test_paging_by_body_does_not_pass_for_one_page(api, make_source):
    api.serve("items", {"data": [{"id": 1}], "has_more": True})
    items = {"name": "items", "endpoint": {"data_selector": "data"}}
    with pytest.raises(SourceError, match="`has_more` says that there is more"):
        make_source(api.config(items)).load()
    assert records(make_source(api.config(items, paginator={"type": "single_page"})).load()) == [{"id": 1}]


def test_close_stops_a_sync(api, make_source):
    api.serve("items", [{"id": 1}], hang)
    source = make_source(api.config(timeout="60s"))
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(source.load)
        eventually(lambda: source.progress() == "items: 1 record so far")
        assert source.saved() is None
        source.close()
        with pytest.raises(SourceError, match="closed"):
            loading.result(5)


def test_one_failing_resource_does_not_hide_the_others(api, make_source):
    config = api.config({"name": "never"}, {"name": "once"}, {"name": "items"})
    api.serve("items", [{"id": 1}])
    api.serve("once", [{"id": 7}])
    make_source(config).load()
    api.serve("once", cut)
    before = time.time()
    for snapshot in (make_source(config).load(), make_source(config).saved()):
        assert snapshot.taken_at >= before
        assert "404" in resource(snapshot, "never").problem
        assert "last good copy" in resource(snapshot, "once").problem
        assert records(snapshot, "once") == [{"id": 7}]
        assert (resource(snapshot).problem, records(snapshot)) == ("", [{"id": 1}])
    api.serve("once", [])
    assert resource(make_source(config).load(), "once").problem == ""
