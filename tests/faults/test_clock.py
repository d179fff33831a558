"""The daemon's wall clock jumps. libfaketime leaves the machine's alone."""

import time
from pathlib import Path

import pytest

from tests.http.support import Listing
from tests.support.machine import eventually
from tests.support.trees import write_config

from .support import Daemon, hits, write_sessions


def days_ahead(daemon):
    logged = daemon.run("echo >> work/tick; tail -1 work/.log | jq '.time | fromdate'").stdout
    return round((int(logged or 0) - time.time()) / 86400)


def test_a_clock_jump_either_way_delays_no_change(tmp_path, api):
    if not (library := next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)):
        pytest.skip("libfaketime is missing: run ./scripts/test to install it")
    (offset := tmp_path / "offset").write_text("+0")
    env = {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(offset), "FAKETIME_CACHE_DURATION": "1"}
    env |= {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1", "FAKE_UTIME": "0"}
    listing = api.routes["/items?*"] = Listing(size=1)
    sources = {
        "api": api.config(rate={"limit": 1, "interval": "50ms"}) | {"ttl": "300ms"},
        "history": {"type": "sessions", "paths": ["transcripts"]},
    }
    write_sessions(tmp_path / "transcripts", [0])
    with Daemon(write_config(tmp_path, sources), env=env) as daemon:
        mtimes = []
        for count, days in enumerate([0, 800, -800, 0], 2):
            (tmp_path / "next").write_text(f"{days:+}d")
            (tmp_path / "next").replace(offset)
            eventually(lambda: days_ahead(daemon) == days)  # noqa: B023
            listing.records = {n: {"id": n} for n in range(count)}
            write_sessions(tmp_path / "transcripts", [count])
            for script, expected in {
                "cat untrusted/api/items/rows/*.jsonl | wc -l": f"{count}\n",
                hits("untrusted/history", "zebra"): f"{count} files match\n",
            }.items():
                eventually(lambda: daemon.run(script).stdout == expected, 30)  # noqa: B023
            daemon.sh(f"echo {count} > work/note.md")
            mtimes.append(daemon.sh("stat -c %y untrusted/api/items/rows/*.jsonl"))
        assert len(set(mtimes)) == 4
        assert sorted(daemon.sh("cat work/.history/note.md/2*").split()) == ["2", "3", "4"]
        assert "FAILING" not in daemon.sh("cat .status")
