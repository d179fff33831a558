import random
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import pairwise

import pytest

from overlay.contract import Scan, SourceError
from overlay_adapters.http.mirror import KEPT_GENERATIONS
from tests.support.machine import eventually

from .support import TOKEN, documents, hang, lines, records, reply, resource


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


def flip(path, text):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with path.open("r+b") as file:
        file.seek(file.read().index(text))
        file.write(bytes([text[0] ^ 1]))


@pytest.mark.parametrize("reader", ["the same", "another"])
def test_a_flipped_bit_fails_one_read_and_the_next_is_right(api, make_tree, reader):
    api.serve("items", [{"id": 1, "price": 4200}])
    make_tree(api=api.config()).cat("untrusted/api/.refresh")
    flip(make_tree(api=api.config()).tree.feeds[0].source.path, b"4200}")
    tree, part = make_tree(api=api.config()), "untrusted/api/items/rows/0001-start..end.jsonl"
    with pytest.raises(SourceError, match="damaged"):
        tree.cat(part)
    tree = tree if reader == "the same" else make_tree(api=api.config())

    def price():
        with suppress(SourceError):
            return tree.cat(part)

    assert eventually(price) == '{"id":1,"price":4200}\n'
    assert len(api.requests) == 2


def test_a_sync_that_meets_a_flipped_bit_starts_afresh(api, make_source):
    api.serve("items", [{"id": 1, "price": 4200}])
    source = make_source(api.config())
    source.load()
    flip(source.path, b'price":4200')
    snapshot = make_source(api.config()).load()
    assert records(snapshot) == [{"id": 1, "price": 4200}]
    assert [column.name for column in resource(snapshot).columns] == ["id", "price"]


def test_no_flipped_bit_changes_an_answer(api, make_source):
    config, items = api.config({"name": "items"}, {"name": "texts", "document": {}}), [{"id": n * 7} for n in range(40)]
    source = make_source(config)
    for version in (items[:30], items[5:]):
        api.serve("items", version)
        api.serve("texts", version)
        source.load()
    with closing(sqlite3.connect(source.path)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    good = source.path.read_bytes()

    def answers(data):
        for file in source.path.parent.glob("mirror-*"):
            file.unlink()
        source.path.write_bytes(data)
        with closing(make_source(config)) as reader:
            if not (snapshot := reader.saved()) or not snapshot.taken_at:
                return None
            table = resource(snapshot)
            try:
                edges = pairwise([None, *table.boundaries(10), None])
                parts = [lines(table, Scan(low=low, high=high)) for low, high in edges]
                return parts, table.ddl(), {id: node.text() for id, node in documents(snapshot, "texts").items()}
            except SourceError:
                assert not source.path.exists()

    right, chance = answers(good), random.Random(1)
    assert list(map(len, right[0])) == [10, 10, 10, 5]
    for at in chance.sample([at for at, byte in enumerate(good) if byte], 600):
        assert answers(good[:at] + bytes([good[at] ^ 1 << chance.randrange(8)]) + good[at + 1 :]) in (right, None)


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
