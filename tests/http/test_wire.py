"""Auth, paging that no real server here offers, and pacing."""

import base64
import json
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from urllib.parse import parse_qsl

import pytest

from overlay.contract import SourceError
from overlay_adapters.http.records import iso
from tests.support.machine import eventually

from .support import TOKEN, in_turn, records, reply, resource

ONE = [{"id": 1}]
BASIC = "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()


@pytest.mark.parametrize(
    ("auth", "is_right"),
    [
        ({"type": "bearer", "token": f"{TOKEN}\n"}, lambda got: got.headers["Authorization"] == f"Bearer {TOKEN}"),
        ({"type": "api_key", "api_key": TOKEN, "name": "X-Key"}, lambda got: got.headers["X-Key"] == TOKEN),
        ({"type": "api_key", "api_key": TOKEN, "name": "k", "location": "query"}, lambda got: got.query["k"] == TOKEN),
        (
            {"type": "http_basic", "username": "me", "password": TOKEN},
            lambda got: got.headers["Authorization"] == BASIC,
        ),
    ],
)
def test_a_fixed_credential_goes_with_every_page(api, make_source, auth, is_right):
    pages = in_turn(reply(ONE, Link="<?page=2>; rel=next"), reply([{"id": 2}]))
    api.routes["/items?*"] = lambda got: (pages if is_right(got) else reply(b"", 401))(got)
    assert len(records(make_source(api.config(auth=auth)).load())) == 2


class Issuer:
    """Takes only its latest access token, and each refresh token once."""

    def __init__(self, api):
        self.forms, self.valid = [], None
        api.routes["/token"] = self.issue
        api.routes["/items"] = lambda got: reply(ONE, 200 if got.headers["Authorization"] == self.valid else 401)(got)

    def issue(self, got):
        form, count = dict(parse_qsl(got.body.decode())), len(self.forms)
        if form["client_secret"] != TOKEN or form.get("refresh_token") not in (None, f"refresh-{count}"):
            return reply({"error": "invalid_grant"}, 400)(got)
        self.forms.append(form)
        self.valid = f"Bearer access-{count}"
        return reply({"access_token": f"access-{count}", "refresh_token": f"refresh-{count + 1}"})(got)


@pytest.mark.parametrize("grant", ["client_credentials", "refresh_token"])
def test_oauth_tokens_are_renewed_across_restarts(api, make_source, tmp_path, grant):
    issuer = Issuer(api)
    auth = {"type": f"oauth2_{grant}", "access_token_url": f"{api.url}/token", "client_id": "me"}
    auth |= {"client_secret": TOKEN, "access_token_request_data": {"scope": "read"}}
    auth |= {"refresh_token": "refresh-0"} if grant == "refresh_token" else {}
    source = make_source(api.config(auth=auth))
    assert records(source.load()) == records(source.load()) == ONE
    assert [(form["grant_type"], form["scope"]) for form in issuer.forms] == [(grant, "read")]
    issuer.valid = "expired"
    assert records(source.load()) == records(make_source(api.config(auth=auth)).load()) == ONE
    assert len(issuer.forms) == 3
    cached = b"".join(path.read_bytes() for path in (tmp_path / "cache").iterdir())
    assert b"access-" not in cached
    assert b"refresh-" not in cached
    assert all(path.stat().st_mode & 0o077 == 0 for path in (tmp_path / "data").glob("refresh-*"))
    with pytest.raises(SourceError, match="token server answered 400"):
        make_source(api.config(auth=auth | {"client_secret": "wrong"})).load()


@pytest.mark.parametrize("cursor", ["a/b+c", 1.5, 10**30])
def test_a_cursor_in_a_json_body(api, make_source, cursor):
    bodies = []

    def graphql(got):
        bodies.append(json.loads(got.body))
        is_first = "after" not in bodies[-1]["variables"]
        page = {"nodes": [{"id": 1 if is_first else 2}], "end": cursor, "more": is_first}
        reply({"data": page}, ETag='"x"' if is_first else '"y"')(got)

    api.routes["/items"] = graphql
    paginator = {"cursor_path": "data.end", "cursor_body_path": "variables.after", "has_more_path": "data.more"}
    body = {"query": "query {items {id}}", "variables": {"n": 1}, "pageToken": None}
    endpoint = {"method": "POST", "json": body, "data_selector": "data.nodes"}
    source = make_source(api.config({"name": "items", "endpoint": endpoint}, paginator={"type": "cursor", **paginator}))
    assert records(source.load()) == records(source.load()) == [{"id": 1}, {"id": 2}]
    assert bodies == [body, body | {"variables": {"n": 1, "after": cursor}}] * 2
    assert source.context.secrets.scrub("None") == "None"


def test_a_cursor_in_a_form_and_one_that_repeats(api, make_source):
    pages = {b"a=1": {"all": ONE, "next": "x y"}, b"a=1&cursor=x+y": {"all": [{"id": 2}], "next": ""}}
    api.routes["/items"] = lambda got: reply(pages[got.body])(got)
    endpoint = {"method": "POST", "form": {"a": 1}, "data_selector": "all"}
    paginator = {"type": "cursor", "cursor_path": "next"}
    source = make_source(api.config({"name": "items", "endpoint": endpoint}, paginator=paginator))
    assert len(records(source.load())) == 2
    pages[b"a=1&cursor=x+y"]["next"] = "x y"
    with pytest.raises(SourceError, match="circle"):
        source.load()


def test_offsets_that_are_ignored_or_capped_are_loud(api, make_source):
    items = {"name": "items", "endpoint": {"data_selector": "all"}}
    source = make_source(api.config(items, paginator={"type": "offset", "total_path": "total"}))
    api.routes["/items?*"] = reply({"all": ONE, "total": 5})
    with pytest.raises(SourceError, match="same page"):
        source.load()
    api.routes["/items?*"] = reply({"all": [], "total": 5})
    with pytest.raises(SourceError, match="short of its own total"):
        source.load()


def test_an_answer_that_the_api_cut_short_deletes_nothing(api, make_source):
    endpoint = {"data_selector": "all", "truncated_when": {"path": "partial"}}
    source = make_source(api.config({"name": "items", "endpoint": endpoint}))
    api.serve("items", b'\xef\xbb\xbf{"all": [{"id": 1}, {"id": 2}]}')
    source.load()
    api.serve("items", {"all": ONE, "partial": True})
    assert len(records(snapshot := source.load())) == 2
    assert "cut its answer short" in resource(snapshot).problem


def test_the_budget_spreads_requests(api, make_source):
    api.serve("items", *([{"id": n}] for n in range(7)))
    started = time.monotonic()
    assert len(records(make_source(api.config(rate={"limit": 2, "interval": "200ms"})).load())) == 7
    assert time.monotonic() - started >= 0.6


@pytest.mark.parametrize(("status", "body"), [(429, b""), (503, b""), (400, {"code": "SLOW"}), (200, {"code": "SLOW"})])
def test_a_short_wait_is_sat_out(api, make_source, status, body):
    api.serve("items", in_turn(reply(body, status, **{"Retry-After": "0.2"}), reply(ONE)))
    started = time.monotonic()
    assert records(make_source(api.config(throttled_when={"path": "code", "equals": "SLOW"})).load()) == ONE
    assert time.monotonic() - started >= 0.2
    assert len(api.requests) == 2


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (429, lambda at: {"Retry-After": 600}),
        (429, lambda at: {"Retry-After": formatdate(at, usegmt=True)}),
        (403, lambda at: {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": at}),
        (429, lambda at: {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": iso(at)}),
        (200, lambda at: {"X-RateLimit-Requests-Remaining": 0, "X-RateLimit-Requests-Reset": at * 1000}),
    ],
)
def test_a_long_wait_binds_other_processes_and_restarts(api, make_source, status, headers):
    api.serve("items", reply(ONE, status, Link="<?page=2>; rel=next", **headers(int(time.time()) + 600)))
    first, second = make_source(api.config()), make_source(api.config())
    with ThreadPoolExecutor() as pool:
        try:
            for source in (first, second):
                pool.submit(source.load)
                eventually(lambda source=source: 590 < source.pause() < 602)
            first.close()
            eventually(lambda: second.progress().startswith("items") and "for the rate limit" in second.progress())
        finally:
            first.close()
            second.close()
    assert len(api.requests) == 1


def test_a_post_goes_only_where_it_was_declared(api, make_source):
    source = make_source(api.config({"name": "items", "endpoint": {"method": "POST", "json": {"q": 1}}}))
    for pointer in (reply(b"", 307, Location="/other"), reply(ONE, Link="</other>; rel=next")):
        api.serve("items", pointer)
        with pytest.raises(SourceError, match="POST to another path"):
            source.load()
    assert {path for path, _ in api.requests} == {"/items"}
