"""Real servers restart, stall or drip under a mount."""

import os
import signal
from contextlib import contextmanager

import pytest

from tests.http.support import drip
from tests.support.machine import eventually
from tests.support.mariadb import mariadb_server
from tests.support.postgres import postgres_server
from tests.support.trees import write_config

from .support import Daemon, children_of

ROWS = 40_000
ALL_ROWS = "cat untrusted/shop/orders/rows/*.jsonl | jq -s 'map(.id) == [range(1; 40001)]'"
SHORT_DEADLINES = """
from overlay.tree import parts
from overlay_adapters.database import source
parts.Part.deadline = source.STATEMENT_SECONDS = 2
"""


class Postgres:
    slow = "select count(*) from generate_series(1, 100000) a, generate_series(1, 100000) b"

    def __init__(self, server):
        self.server, self.url = server, server.url(server.create("shop"))
        self.sql(f"create table orders as select n as id, repeat('x', 200) as note from generate_series(1, {ROWS}) n")
        self.sql("alter table orders add primary key (id); analyze")

    def sql(self, script):
        return self.server.psql("shop", script)

    def is_busy(self):
        return self.sql("select 1 from pg_stat_activity where application_name = 'ctxfs' and query like '%series%'")


class MariaDb:
    slow = "select sum(a.id * b.id) from orders a, orders b"

    def __init__(self, server):
        self.server, self.url = server, server.url(server.create("shop"))
        self.sql(f"create table orders (id int primary key) select seq id, repeat('x', 200) note from seq_1_to_{ROWS}")
        self.sql("analyze table orders")

    def sql(self, script):
        return self.server.sql("shop", script)

    def is_busy(self):
        return self.sql("select 1 from information_schema.processlist where info like 'select sum%'")


@pytest.fixture(scope="module", params=[(Postgres, postgres_server), (MariaDb, mariadb_server)], ids=["pg", "maria"])
def database(request):
    kind, start = request.param
    with start() as server:
        yield kind(server)


@contextmanager
def stalled(server):
    pids = [server.process.pid, *children_of(server.process.pid)]
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def test_a_database_that_stalls_in_mid_read_times_out_and_is_read_again(tmp_path, database):
    config = write_config(tmp_path, {"shop": {"type": "database", "url": database.url}})
    with Daemon(config, before=SHORT_DEADLINES) as daemon:
        parts = daemon.sh("echo untrusted/shop/orders/rows/*.jsonl").split()
        daemon.sh(f"cat {parts[0]} > /dev/null")
        with stalled(database.server):
            daemon.fails(f"cat {parts[1]} > /dev/null", "no answer within 2 s")
            daemon.sh("echo still here > work/note.md")
        daemon.recovers(ALL_ROWS, "true\n")
        with stalled(database.server):
            daemon.fails("cat untrusted/shop/.refresh", "gave no answer in 2 s")
            assert "untrusted/shop: FAILING" in daemon.sh("cat .status")
        daemon.recovers(ALL_ROWS, "true\n")


def test_a_database_that_restarts_in_mid_read_fails_the_read_and_is_read_again(tmp_path, database):
    with Daemon(write_config(tmp_path, {"shop": {"type": "database", "url": database.url}})) as daemon:
        daemon.sh("cat untrusted/shop/orders/rows/0001-* > /dev/null")
        reader = daemon.start(f"cat 'untrusted/shop/.sql/{database.slow}'")
        eventually(database.is_busy)
        with database.server.stopped():
            assert reader.wait(10) == 1 and reader.stdout.read().startswith("ERROR")
            daemon.fails("cat untrusted/shop/orders/rows/*.jsonl > /dev/null", "server is running")
        daemon.recovers(ALL_ROWS, "true\n")


def test_an_api_that_drips_is_given_up_and_its_last_copy_is_marked(tmp_path, api):
    api.serve("items", [{"id": 1}])
    rows = "cat untrusted/api/items/rows/*.jsonl"
    with Daemon(write_config(tmp_path, {"api": api.config(timeout="1s") | {"ttl": "300ms"}})) as daemon:
        daemon.recovers(rows, '{"id":1}\n')
        api.serve("items", drip(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n["))
        daemon.fails("cat untrusted/api/.refresh", "no whole reply within 1 s")
        daemon.fails(rows, "last good copy")
        api.serve("items", [{"id": 2}])
        daemon.recovers(rows, '{"id":2}\n')
