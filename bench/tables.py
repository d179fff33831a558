"""A PostgreSQL table of a million rows."""

import itertools

from tests.support.machine import shared
from tests.support.postgres import postgres_server
from tests.support.trees import Mount, write_config

from .harness import Contender, cold, peak_megabytes, race, report_memory

MORE_ORDERS = """
    insert into orders select id + n * 1000000, customer_id, placed_at, status, total, note
    from generate_series(1, {}) n, orders order by 1;
    vacuum analyze orders
"""


def run(folder):
    with postgres_server() as server:
        server.psql(server.create("shop"), file=shared("bench/shop.sql"))
        psql = f"{server.programs}/psql -XAt {server.url('shop')} -c"
        mount = Mount(write_config(folder, {"shop": {"type": "database", "url": server.url("shop")}}))
        rows = f"{mount.path}/untrusted/shop/orders/rows"

        race(
            "1M rows, cold `cat`",
            Contender("ctxfs", f"cat {rows}/*.jsonl | wc -l", lambda: cold(mount)),
            (
                Contender("`psql \\copy`", f"{psql} '\\copy (select row_to_json(t) from orders t) to stdout' | wc -l"),
                1.5,
            ),
            expected=1_000_000,
        )
        with mount:
            mount.sh(f"cp -r {rows} {folder}/ext4 && chmod u+w {folder}/ext4")
            race(
                "1M rows, warm `grep`",
                Contender("ctxfs", f"grep NEEDLE {rows}/*.jsonl | wc -l"),
                (Contender("ext4", f"grep NEEDLE {folder}/ext4/*.jsonl | wc -l"), 1.5),
                expected=1,
                rounds=15,
            )
            keys = itertools.cycle(range(1000, 1_000_000, 7919))
            race(
                "A row by key",
                Contender("ctxfs", lambda: f"cat {rows}/../.by/id/{next(keys)}.jsonl | wc -l"),
                (Contender("`psql -c`", lambda: f"{psql} 'select * from orders where id = {next(keys)}' | wc -l"), 1),
                expected=1,
                rounds=15,
            )
            grouped = "select status, sum(total) from orders group by 1"
            race(
                "GROUP BY on the server",
                Contender("ctxfs", f"cat '{rows}/../../.sql/jsonl/{grouped}' | wc -l"),
                (Contender("`psql -c`", f"{psql} '{grouped}' | wc -l"), 1.1),
                expected=5,
                rounds=9,
            )

        write_config(folder, {"shop": {"type": "database", "url": server.url("shop"), "walk_limit": "4GiB"}})
        for millions, limit in [(1, 200), (10, 250)]:
            server.psql("shop", MORE_ORDERS.format(millions - 1))
            with cold(mount):
                assert int(mount.sh(f"cat {rows}/*.jsonl | wc -l", timeout=600)) == millions * 1_000_000
                report_memory(f"Peak memory, reading {millions}M rows", peak_megabytes(mount), limit)
