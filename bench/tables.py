"""A PostgreSQL table of a million rows."""

import itertools
import statistics
import timeit
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.machine import shared
from tests.support.postgres import postgres_server
from tests.support.trees import Mount, write_config

from .harness import Contender, cold, peak_megabytes, peak_of, race, report, report_memory, report_stalls
from .mirage import mirage

MORE_ORDERS = """
    insert into orders select id + n * 1000000, customer_id, placed_at, status, total, note
    from generate_series(1, 9) n, orders order by 1;
    vacuum analyze orders
"""
GROUPED = "select status, sum(total) from orders group by 1"


def run(folder):
    with postgres_server() as server:
        server.psql(server.create("shop"), file=shared("bench/shop.sql"))
        url = server.url("shop")
        psql = f"{server.programs}/psql -XAt {url} -c"
        mount = Mount(write_config(folder, {"shop": {"type": "database", "url": url, "walk_limit": "4GiB"}}))
        rows, theirs = f"{mount.path}/untrusted/shop/orders/rows", f"{folder}/peer/public/tables/orders/rows.jsonl"
        peaks = {}

        @contextmanager
        def new_mirage():
            with mirage("pg", folder / "peer", url) as process:
                yield
                peaks.setdefault("Mirage", peak_of([process.pid]))

        @contextmanager
        def new_mount():
            with cold(mount):
                yield
                peaks.setdefault("ctxfs", peak_megabytes(mount))

        def peer(script, around=new_mirage):
            return Contender("Mirage", script, around, rounds=1)

        copy = f"{psql} '\\copy (select row_to_json(t) from orders t) to stdout' | wc -l"
        race(
            "1M rows, cold `cat`",
            Contender("ctxfs", f"cat {rows}/*.jsonl | wc -l", new_mount),
            (Contender("`psql \\copy`", copy), 1),
            (peer(f"cat {theirs} | wc -l"), 0.5),
            expected=1_000_000,
        )
        ours, its = peaks["ctxfs"], peaks["Mirage"]
        report("Peak memory in that scan", f"{ours:.0f} MB", "Mirage", f"{its:.0f} MB", ours / its, 0.5)
        race(
            "`head -5` and `tail -1`, cold",
            Contender("ctxfs", f"set {rows}/*.jsonl; (head -5 $1; tail -1 ${{@: -1}}) | wc -l", new_mount),
            (peer(f"(head -5 {theirs}; tail -1 {theirs}) | wc -l"), 0.02),
            expected=6,
        )
        with cold(mount):
            report_stalls("a cold scan", mount, f"cat {rows}/*.jsonl > /dev/null")
            mount.sh(f"cp -r {rows} {folder}/ext4 && chmod u+w {folder}/ext4")
            with new_mirage():
                race(
                    "1M rows, warm `grep`",
                    Contender("ctxfs", f"grep NEEDLE {rows}/*.jsonl | wc -l"),
                    (Contender("ext4", f"grep NEEDLE {folder}/ext4/*.jsonl | wc -l"), 1.3),
                    (Contender("Mirage", f"grep NEEDLE {theirs} | wc -l", rounds=2), 0.5),
                    expected=1,
                    rounds=25,
                )
            race_open_files(rows, folder / "ext4")
            keys = itertools.cycle(range(1000, 1_000_000, 7919))
            race(
                "A row by key",
                Contender("ctxfs", lambda: f"cat {rows}/../.by/id/{next(keys)}.jsonl | wc -l"),
                (Contender("`psql -c`", lambda: f"{psql} 'select * from orders where id = {next(keys)}' | wc -l"), 1),
                (peer(f"grep -cE '\"id\": ?765432,' {theirs}"), 0.5),
                expected=1,
                rounds=15,
            )
            race(
                "GROUP BY on the server",
                Contender("ctxfs", f"cat '{rows}/../../.sql/jsonl/{GROUPED}' | wc -l"),
                (Contender("`psql -c`", f"{psql} '{GROUPED}' | wc -l"), 1.1),
                (peer(f"jq -r .status {theirs} | sort | uniq -c | wc -l"), 0.5),
                expected=5,
                rounds=9,
            )

        server.psql("shop", MORE_ORDERS)
        with cold(mount):
            assert int(mount.sh(f"cat {rows}/*.jsonl | wc -l", timeout=600)) == 10_000_000
            report_memory("Peak memory, reading 10M rows", peak_megabytes(mount), 250)


def race_open_files(*folders):
    """What is left of a warm `grep` with no request to the daemon: the kernel copying from its own page cache."""
    times, buffer = [], bytearray(96 * 1024)  # As large as grep's.
    for folder in folders:
        with ExitStack() as stack:
            files = [stack.enter_context(open(path, "rb", buffering=0)) for path in Path(folder).glob("*.jsonl")]

            def read_all(files=files):
                for file in files:
                    file.seek(0)
                    while file.readinto(buffer):
                        pass

            times.append(statistics.median(timeit.repeat(read_all, number=1, repeat=15)))
    spelled = [f"{seconds * 1000:.0f} ms" for seconds in times]
    report("The same bytes, from files already open", spelled[0], "ext4", spelled[1], times[0] / times[1], None)
