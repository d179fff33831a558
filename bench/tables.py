"""A PostgreSQL table of a million rows."""

from tests.support.machine import shared
from tests.support.postgres import postgres_server
from tests.support.trees import Mount, write_config

from .harness import Contender, cold, race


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
