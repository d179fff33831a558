import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from overlay.contract import SourceError
from overlay_adapters.http.mirror import KEPT_GENERATIONS
from tests.support.machine import eventually

from .support import TOKEN, hang, records, reply, resource


def test_a_restart_serves_the_saved_copy_with_its_age(api, make_source):
    api.serve("items", [{"id": 1}])
    first = make_source(api.config()).load()
    saved = make_source(api.config()).saved()
    assert (saved.taken_at, records(saved)) == (first.taken_at, [{"id": 1}])
    assert resource(saved).version == resource(first).version
    assert len(api.requests) == 1
    assert make_source(api.config(auth={"type": "bearer", "token": "another"})).saved() is None


def test_the_root_changes_only_with_the_data(api, make_source):
    api.serve("items", [{"id": 1}, {"id": 2}])
    source = make_source(api.config())
    first, second = source.load(), source.load()
    assert second.root is first.root
    assert second.taken_at > first.taken_at
    api.serve("items", [{"id": 2, "edited": True}])
    assert records(source.load()) == [{"id": 2, "edited": True}]
    assert records(first) == [{"id": 1}, {"id": 2}]

    for key in range(3, 3 + KEPT_GENERATIONS):
        api.serve("items", [{"id": key}])
        source.load()
    with pytest.raises(SourceError, match="replaced"):
        records(first)


def other_format(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 999")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: shutil.rmtree(path.parent),
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"not a database" * 100),
        lambda path: path.write_bytes(path.read_bytes()[:-50_000] + b"\xff" * 50_000),
        other_format,
    ],
)
@pytest.mark.parametrize("restart", [True, False])
def test_a_damaged_mirror_is_rebuilt(api, make_source, damage, restart):
    items = [{"id": n, "text": "x" * 100} for n in range(1000)]
    api.serve("items", items)
    source = make_source(api.config())
    source.load()
    if restart:
        source.close()
        source = make_source(api.config())
    damage(source.path)
    assert records(source.load()) == items
    assert records(make_source(api.config()).saved()) == items


def test_the_cache_may_be_deleted_during_a_sync(api, make_source):
    source = make_source(api.config())

    def delete_once(handler):
        api.serve("items", [{"id": 1}])
        shutil.rmtree(source.path.parent)
        reply([{"id": 1}])(handler)

    api.serve("items", delete_once)
    assert records(source.load()) == [{"id": 1}]


def test_a_waiting_writer_does_not_fetch_again(api, make_source):
    release = threading.Event()
    api.serve("items", lambda handler: release.wait(10) and reply([{"id": 1}])(handler))
    first, second = make_source(api.config()), make_source(api.config())
    with ThreadPoolExecutor() as pool:
        pool.submit(first.load)
        eventually(lambda: api.requests)
        waiting = pool.submit(second.load)
        eventually(second.progress)
        release.set()
        assert records(waiting.result()) == [{"id": 1}]
    assert len(api.requests) == 1


def test_an_unfinished_first_sync_shows_what_it_has(api, make_source):
    api.serve("items", [{"id": 1}])
    api.serve("slow", hang)
    source = make_source(api.config({"name": "items"}, {"name": "slow"}))
    with ThreadPoolExecutor() as pool:
        pool.submit(source.load)
        saved = eventually(source.saved)
        source.close()
    assert (saved.taken_at, records(saved)) == (0, [{"id": 1}])
    assert "first sync" in resource(saved, "slow").problem


def test_echoed_credentials_stay_out_of_the_cache(api, make_source, tmp_path):
    escaped = TOKEN.replace("/", "\\/").replace("s", "\\u0073")
    api.serve("items", f'[{{"id":1,"seen":["Bearer {escaped}","key-1234"],"db":"pg://a:b@c"}}]'.encode())
    snapshot = make_source(api.config(headers={"X-Api-Key": "key-1234"})).load()
    assert records(snapshot) == [{"id": 1, "seen": ["Bearer [redacted]", "[redacted]"], "db": "pg://a:b@c"}]
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"[redacted]" in stored
    assert b"token+value" not in stored


def test_snapshots_of_one_mirror_share_a_connection(api, make_tree):
    tree, roots = make_tree(api=api.config()), []
    for revision in range(3):
        api.serve("items", [{"id": 1, "revision": revision}])
        tree.cat("untrusted/api/.refresh")
        roots.append(tree.tree.feeds[0].snapshot.root)
    assert len(set(roots)) == 3 and len({root.mirror for root in roots}) == 1
