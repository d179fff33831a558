"""The daemon is killed, stopped, unmounted or doubled while it works."""

import os
import threading

import pytest

from overlay.fuse.mounts import our_mounts
from tests.http.support import Listing, hang
from tests.support.machine import eventually
from tests.support.trees import ctxfs, write_config

from .support import ENDLESS_QUERY, Daemon, has_ended, hits, write_sessions

HISTORY = {"history": {"type": "sessions", "paths": ["transcripts"]}}
ITEMS = "cat untrusted/api/items/rows/*.jsonl | jq -sc 'map(.state)'"

# The daemon kills itself at the 20th call of a method, so that the moment does not depend on the machine's speed.
CRASH_AT = """
import itertools, os, {module} as module
calls, real = itertools.count(1), module.{method}
module.{method} = lambda *a, **k: os.kill(os.getpid(), 9) if next(calls) == 20 else real(*a, **k)
module.{interval} = 0
"""


def listing_that_hangs(api):
    listing = api.routes["/items?*"] = Listing([{"id": n, "state": 0} for n in range(6)], size=2)
    is_hanging = threading.Event()

    def change_and_hang():
        listing.records = {n: {"id": n, "state": 1} for n in range(6)}
        listing.faults[3] = lambda handler: (listing.faults.clear(), is_hanging.set(), hang(handler))

    return change_and_hang, is_hanging


def test_kill_9_during_a_sync_shows_no_half_and_a_second_mount_takes_over(tmp_path, api):
    change_and_hang, is_hanging = listing_that_hangs(api)
    config = write_config(tmp_path, {"api": api.config()})
    with Daemon(config) as first, Daemon(config, "other") as second:
        first.recovers(ITEMS, "[0,0,0,0,0,0]\n")
        change_and_hang()
        reader = first.start("cat untrusted/api/.refresh")
        assert is_hanging.wait(10)
        assert second.sh(ITEMS) == "[0,0,0,0,0,0]\n"
        waiter = second.start("cat untrusted/api/.refresh")
        eventually(lambda: "waiting for another process" in second.sh("cat .status"))
        first.crash()
        assert (reader.wait(10), waiter.wait(10)) == (1, 0)
        assert second.sh(ITEMS) == "[1,1,1,1,1,1]\n"
        with first:
            assert first.sh(ITEMS) == "[1,1,1,1,1,1]\n"


@pytest.mark.parametrize(
    ("module", "method", "interval"),
    [
        ("overlay_adapters.sessions.ingest", "Ingest._save_file", "_COMMIT_SECONDS"),
        ("overlay.search.writer", "Writer.add", "COMMIT_SECONDS"),
    ],
    ids=["ingest", "index"],
)
def test_kill_9_during_an_ingest_or_an_index_loses_and_repeats_nothing(tmp_path, module, method, interval):
    write_sessions(tmp_path / "transcripts", range(40), replies=4)
    config = write_config(tmp_path, HISTORY)
    with Daemon(config, before=CRASH_AT.format(module=module, method=method, interval=interval)) as daemon:
        assert daemon.run("cat .search/zebra", 20).returncode == 1
        assert daemon.process.wait(10) == -9
        with Daemon(config) as again:
            again.recovers(hits("untrusted/history", "zebra"), "40 files match\n")
            again.recovers("cat '.sql/select count(*) as n from history.messages'", "n\n200\n")


def test_kill_9_during_a_write_and_a_query_leaves_no_process_and_keeps_the_old_version(tmp_path):
    with Daemon(write_config(tmp_path, {})) as daemon:
        daemon.sh("echo old > work/note.md")
        writer = daemon.start("exec 3> work/note.md; echo new >&3; echo begun; read; echo lost >&3")
        query = daemon.start(ENDLESS_QUERY)
        assert writer.stdout.readline() == "begun\n"
        [child] = eventually(daemon.children)
        eventually(lambda: cpu_seconds(child) > 1, 30)
        daemon.crash()
        print(file=writer.stdin, flush=True)
        assert (writer.wait(10), query.wait(10)) == (1, 1)
        eventually(lambda: has_ended(child))
        assert not list(daemon.cache.glob("ctxfs/*/sql-*"))
        with daemon:
            assert daemon.sh("cat work/.history/note.md/2* work/note.md") == "old\nnew\n"


def cpu_seconds(pid):
    with open(f"/proc/{pid}/stat") as file:
        return int(file.read().rpartition(")")[2].split()[11]) / os.sysconf("SC_CLK_TCK")


def test_sigterm_in_the_midst_of_work_unmounts_and_frees_every_reader(tmp_path, api):
    api.serve("items", hang)
    with Daemon(write_config(tmp_path, {"api": api.config()})) as daemon:
        scripts = ["cat untrusted/api/.refresh", ENDLESS_QUERY, "cat .search/a", "while echo a >> work/a; do :; done"]
        readers = [daemon.start(script) for script in scripts]
        [child] = eventually(daemon.children)
        eventually(lambda: api.requests)
        daemon.process.terminate()
        assert daemon.process.wait(10) == 0 and daemon.directory not in our_mounts()
        assert [reader.wait(10) for reader in readers][:2] == [1, 1]
        eventually(lambda: has_ended(child))


def test_a_busy_mount_is_refused_or_detached_and_its_daemon_spares_the_next_mount(tmp_path):
    config = write_config(tmp_path, {})
    with Daemon(config) as old:
        holder = old.start("exec 3> work/a; echo open; read; echo late >&3; echo written; read")
        assert holder.stdout.readline() == "open\n"
        refused = ctxfs("unmount", old.directory)
        assert refused.returncode == 1 and "--force" in refused.stderr
        assert ctxfs("unmount", "--force", old.directory).returncode == 0
        with Daemon(config) as new:
            print(file=holder.stdin, flush=True)
            assert holder.stdout.readline() == "written\n"
            old.process.terminate()
            assert old.process.wait(10) == 0
            assert new.sh("cat work/a") == "late\n"
            assert ctxfs("unmount", "--force", new.directory).returncode == 0
            assert new.process.wait(10) == 0


def test_two_mounts_of_one_config_share_every_store(tmp_path):
    write_sessions(tmp_path / "transcripts", range(30))
    config = write_config(tmp_path, HISTORY)
    with Daemon(config) as one, Daemon(config, "other") as two:
        script = "cat .search/zebra && for n in $(seq 200); do echo $$ $n >> work/log; done"
        assert [client.wait(30) for client in [one.start(script), two.start(script)]] == [0, 0]
        for daemon in (one, two):
            daemon.recovers(hits("untrusted/history", "zebra"), "30 files match\n")
            eventually(lambda: daemon.sh("sort -u work/log | wc -l") == "400\n")  # noqa: B023
        one.sh(f"diff -r untrusted {two.path}/untrusted")
