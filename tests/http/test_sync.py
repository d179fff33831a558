"""Incremental passes, ETags, children and resuming."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from overlay.contract import SourceError
from overlay_adapters.http.records import iso
from overlay_adapters.http.sync import seen
from overlay_adapters.http.sync.listing import MAX_RESUMES
from overlay_adapters.http.wire import client
from tests.support.machine import eventually

from .support import Listing, cut, hang, records, reply, resource

STYLES = {
    "etags": {},
    "since": {"incremental": {"cursor_path": "updated_at", "start_param": "since"}},
    "newest first": {"incremental": {"cursor_path": "updated_at", "row_order": "desc"}},
}


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(client, "RETRY_DELAYS", (0,))


def serve(api, style="etags", count=10, **more):
    listing = api.routes["/items?*"] = Listing(newest_first=style == "newest first")
    for id in range(count):
        listing.write(id)
    return listing, api.config({"name": "items", "endpoint": STYLES[style], **more})


def paths(api):
    """Those asked for since the last call."""
    asked = [path for path, _ in api.requests]
    api.requests.clear()
    return asked


def test_etags_revalidate_every_page(api, make_source):
    listing, config = serve(api)
    source = make_source(config)
    assert source.load().root is source.load().root
    listing.write(9, edited=True)
    assert records(source.load()) == records(source.load()) == listing.all()
    assert listing.statuses == [200] * 4 + [304] * 4 + [304, 304, 304, 200] + [304] * 4


@pytest.mark.parametrize("style", ["since", "newest first"])
def test_an_incremental_pass_overlaps_and_a_full_one_notices_deletions(api, make_source, style):
    listing, config = serve(api, style, skip_when={"path": "trashed"})
    source = make_source(config)
    source.load()
    listing.records[50] = {"id": 50, "updated_at": iso(listing.now - 30)}  # The API's index ran late.
    listing.write(2, edited=True)
    listing.write(3, trashed=True)
    assert records(source.load()) == [record for record in listing.all() if record["id"] != 3]

    del listing.records[3], listing.records[0]
    paths(api)
    assert records(source.load())[1:] == listing.all()
    assert len(paths(api)) == 1
    assert records(make_source(config | {"full_sync_every": 0}).load()) == listing.all()


@pytest.mark.parametrize(
    ("seen", "settings", "start"),
    [
        (500, {"lag": 10}, "490"),
        ("2026-05-01 10:00:30", {}, "2026-05-01+09%3A59%3A30"),
        ("2020-01-01T00:00:00Z", {}, "2023-11-14T22%3A12%3A20Z"),
        ("2020-01-01T00:00:00Z", {"start_format": "epoch_ms"}, "1699999940000"),
    ],
)
def test_where_the_next_pass_starts(api, make_source, seen, settings, start):
    api.routes["/items?*"] = Listing([{"id": 1, "at": seen}])
    incremental = {"cursor_path": "at", "initial_value": 0, **settings}
    endpoint = {"params": {"q": "at>{incremental.start_value}"}, "incremental": incremental}
    source = make_source(api.config({"name": "items", "endpoint": endpoint}))
    source.load()
    source.load()
    assert paths(api) == ["/items?q=at%3E0", f"/items?q=at%3E{start}"]


def test_a_deletion_during_paging_takes_no_other_record_with_it(api, make_source):
    listing, config = serve(api)
    source = make_source(config)
    source.load()

    def delete(handler):
        del listing.records[0], listing.faults[2]
        listing(handler)

    listing.faults[2] = delete
    assert 3 in [record["id"] for record in records(source.load())]
    assert records(source.load()) == listing.all()


def test_keys_that_left_memory_still_show_repeats_and_clashes(api, make_source, monkeypatch):
    monkeypatch.setattr(seen, "IN_MEMORY", 1)
    api.serve("items", [{"id": 1}, {"id": 2}], [{"id": 3}, {"id": 1}, {"id": 2, "other": True}])
    snapshot = make_source(api.config()).load()
    assert records(snapshot) == [{"id": 1}, {"id": 2}, {"id": 3}]
    assert "left out 1 record with the same `id`" in resource(snapshot).problem


def family(api, style):
    listing, config = serve(api, style, count=3)
    config["resources"].append({"name": "notes", "endpoint": {"path": "notes/{resources.items.id}"}})
    for id in range(3):
        api.serve(f"notes/{id}", [{"id": 1, "text": f"on {id}"}])
    return listing, config


def test_children_follow_an_incremental_parent(api, make_source):
    listing, config = family(api, "since")
    source = make_source(config)
    assert records(source.load(), "notes") == [{"id": 1, "text": f"on {id}", "_items_id": id} for id in range(3)]
    paths(api)
    listing.write(1, edited=True)
    api.serve("notes/1", [{"id": 2, "text": "new"}])
    assert [note["text"] for note in records(source.load(), "notes")] == ["on 0", "new", "on 2"]
    assert paths(api)[1:] == ["/notes/1"]
    del listing.records[0]
    after = make_source(config | {"full_sync_every": 0}).load()
    assert [note["text"] for note in records(after, "notes")] == ["new", "on 2"]


def test_a_refused_child_is_named_and_hides_no_other(api, make_source):
    _, config = family(api, "etags")
    api.serve("notes/1", reply(b"", 403))
    snapshot = make_source(config).load()
    assert len(records(snapshot, "notes")) == 2
    assert "notes 1: the API answered 403" in resource(snapshot, "notes").problem
    config["resources"][1]["endpoint"]["response_actions"] = [{"status_code": 403, "action": "ignore"}]
    assert resource(make_source(config).load(), "notes").problem == ""


def test_a_parents_value_stays_a_value(api, make_source):
    notes = {"name": "notes", "endpoint": {"path": "notes/{resources.items.id}"}}
    found = {"name": "found", "endpoint": {"params": {"q": "id = {resources.items.id}"}}}
    source = make_source(api.config({"name": "items"}, notes, found))
    api.serve("items", [{"id": "../a?b c"}])
    assert "could change the text" in resource(source.load(), "found").problem
    api.serve("items", [{"id": ".."}])
    assert "cannot be part of a path" in resource(source.load(), "notes").problem
    assert [path for path in paths(api) if "notes" in path] == ["/notes/..%2Fa%3Fb%20c"]


def test_a_closed_first_sync_goes_on_where_it_stopped(api, make_source):
    listing, config = family(api, "etags")
    api.serve("notes/1", [{"id": 1}], hang)
    source = make_source(config)
    with ThreadPoolExecutor() as pool:
        pool.submit(source.load)
        eventually(lambda: "/notes/1?page=2" in [path for path, _ in api.requests])
        source.close()
    stopped_at = time.time()
    assert make_source(config).saved().taken_at == 0  # So the next reader starts a sync.
    paths(api)
    api.serve("notes/1", [{"id": 1}], [{"id": 2}])
    snapshot = make_source(config).load()
    assert paths(api) == ["/items", "/notes/1?page=2", "/notes/2"]
    assert (records(snapshot), len(records(snapshot, "notes"))) == (listing.all(), 4)
    assert snapshot.taken_at < stopped_at


@pytest.mark.parametrize(("status", "failures"), [(400, 0), (500, MAX_RESUMES)])
def test_a_lapsed_cursor_is_given_up(api, make_source, status, failures):
    source = make_source(api.config())
    api.routes = {"/items": reply([{"id": 1}], Link="<?old>; rel=next"), "/items?old": reply(b"", status)}
    for _ in range(failures + 1):
        with pytest.raises(SourceError):
            source.load()
        api.serve("items", [{"id": 2}])
    assert records(source.load()) == [{"id": 2}]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("style", STYLES)
def test_the_mirror_follows_a_model_through_edits_deletions_and_faults(api, make_source, monkeypatch, style, seed):
    monkeypatch.setattr(seen, "IN_MEMORY", [0, 4, seen.IN_MEMORY][seed])
    chance = random.Random(seed)
    listing, config = serve(api, style)
    quick, full = make_source(config), make_source(config | {"full_sync_every": 0})
    shown = records(quick.load())
    faults = [cut, reply(b"", 500), reply(b"", 404), reply(b"<html>"), reply(b"", 429, **{"Retry-After": 0})]
    for step in range(30):
        for _ in range(chance.choice([0, 0, 1, 2, 6])):
            if chance.random() < 0.3:
                listing.records.pop(chance.randrange(16), None)
            else:
                listing.write(chance.randrange(16), **{chance.choice("ab"): chance.choice([step, "text", None])})
        listing.faults = {chance.randint(1, 4): chance.choice(faults)} if chance.random() < 0.35 else {}
        source = chance.choice([quick, full])
        try:
            snapshot = source.load()
        except SourceError:
            assert listing.faults
            assert resource(source.saved()).problem
            assert records(source.saved()) == shown
            continue
        shown, table = records(snapshot), resource(snapshot)
        awaits_full_pass = source is quick and style != "etags"
        assert [each for each in shown if each["id"] in listing.records or not awaits_full_pass] == listing.all()
        assert (table.problem, table.extent().rows) == ("", len(shown))
        assert {column.name for column in table.columns} == {name for each in shown for name in each}
