"""From nothing to a first answer."""

import os
import signal
import sys
from contextlib import contextmanager

import duckdb

from tests.support.machine import eventually
from tests.support.postgres import postgres_server
from tests.support.trees import BIN, Mount, ctxfs, write_config

from .harness import Contender, race
from .mirage import launch_script

ORDERS = "select i as id, i % 5 as status, i * 7 % 1000 as total, md5(i::varchar) as note from range(5000000) t(i)"
QUERY = "select max(n) from (select sum(total) n from {} group by status)"


def run(folder):
    (folder / "data").mkdir()
    duckdb.execute(f"copy ({ORDERS}) to '{folder}/data/orders.parquet'")
    with postgres_server() as server:
        url = server.url(server.create("shop"))
        kinds = [
            {"type": "database", "url": url},
            {"type": "files", "path": "data"},
            {"type": "http", "client": {"base_url": "http://127.0.0.1:9/"}, "resources": [{"name": "items"}]},
            {"type": "sessions", "paths": ["data"]},
        ]
        mount = Mount(write_config(folder, {f"s{n}": kinds[n % 4] for n in range(20)}))

        @contextmanager
        def then_unmount():
            yield
            ctxfs("unmount", mount.path)

        @contextmanager
        def then_stop_mirage():
            yield
            os.kill(int((folder / "peer.pid").read_text()), signal.SIGTERM)
            eventually(lambda: not os.path.ismount(folder / "peer"))

        ours = f"{BIN}/ctxfs mount -c {mount.config} {mount.path} >/dev/null; ls {mount.path} | grep -c README"
        theirs = launch_script("pg", folder / "peer", url, f"ls {folder}/peer | grep -c public")
        race(
            "Launch to first `ls`, 20 sources",
            Contender("ctxfs", ours, then_unmount),
            (Contender("Mirage with one", theirs, then_stop_mirage), 0.5),
            expected=1,
        )

    [(expected,)] = duckdb.execute(QUERY.format(f"({ORDERS})")).fetchall()
    on_file = QUERY.format(f"'{folder}/data/orders.parquet'")
    script = f'{sys.executable} -c "import duckdb, sys; print(duckdb.execute(sys.argv[1]).fetchone()[0])" "{on_file}"'
    one_liner, query = Contender("a DuckDB one-liner", script), QUERY.format("s1.orders")
    with mount:
        mounted = Contender("ctxfs", f"cat '{mount.path}/.sql/{query}' | tail -1")
        race("Root SQL on 5M rows of Parquet", mounted, (one_liner, 1), expected=expected, rounds=9)
    command = Contender("ctxfs", f"{BIN}/ctxfs sql -c {mount.config} '{query}' | tail -1")
    race("The same by `ctxfs sql`", command, (one_liner, None), expected=expected)
