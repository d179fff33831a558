"""Every built-in adapter keeps the contract."""

import sqlite3
import sys
from contextlib import closing
from importlib.metadata import entry_points

import duckdb
import pytest
import yaml

from overlay.conformance import check_adapter
from tests.http import vendors
from tests.http.vendors import LONG_AGO, TOKEN
from tests.support.machine import PROJECT, free_port, serving
from tests.support.mariadb import mariadb_server

ADAPTERS = {entry.name: entry for entry in entry_points(group="ctxfs.adapters")}
DEMO = yaml.safe_load((PROJECT / "mounts.yaml").read_text())["sources"]
TEAS = """
    create table teas (id integer primary key, name text);
    insert into teas values (1, 'sencha'), (2, 'thé vert'), (3, null), (5, 'sencha'), (8, 'a "b"');
    create view named as select name from teas;
"""


def faults(settings, base_dir=PROJECT, secrets=()):
    return check_adapter(ADAPTERS[settings["type"]].load(), settings, base_dir, secrets)


def github():
    issue = {"id": 1, "number": 1, "title": "Slow", "body": "Very", "user": {"login": "ann"}, "updated_at": LONG_AGO}
    listings = {"issues": [issue], "pulls": [], "issues/comments": [], "pulls/comments": []}
    return vendors.GitHub(listings), {"repos": ["acme/api"]}


def jira():
    issue = {"id": "1", "key": "ENG-1", "fields": {"summary": "Slow", "updated": LONG_AGO}}
    return vendors.Jira([issue], {}), {"projects": ["ENG"], "email": "a@example.com"}


def linear():
    issue = {"id": "1", "identifier": "ENG-1", "title": "Slow", "createdAt": LONG_AGO, "updatedAt": LONG_AGO}
    return vendors.Linear([issue], []), {}


def notion():
    page = {"id": "p1", "created_time": LONG_AGO, "last_edited_time": LONG_AGO, "properties": {}}
    return vendors.Notion([page], {"p1": "Plan"}), {}


def slack():
    vendor = vendors.Slack()
    vendor.messages.append({"ts": "1600000000.000100", "text": "hello"})
    return vendor, {}


PRESETS = [github, jira, linear, notion, slack]


def test_no_adapter_is_left_out():
    assert set(ADAPTERS) == {"database", "files", "http", "sessions", *(preset.__name__ for preset in PRESETS)}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_conforms(preset):
    vendor, keys = preset()
    with vendors.running(vendor) as served:
        settings = {"type": preset.__name__, "token": TOKEN, "base_url": served.url, "rate": {"limit": 10_000}}
        assert faults(settings | keys, secrets=[TOKEN]) == []


def test_http_conforms(monkeypatch):
    monkeypatch.setenv("DEMO_PORT", str(port := free_port()))
    with serving([sys.executable, PROJECT / "examples/demo/api.py", port], port):
        assert faults(DEMO["tracker"], secrets=["demo-tracker-token"]) == []


def test_sessions_conform():
    assert faults(DEMO["history"]) == []


def test_files_conform(tmp_path):
    (tmp_path / "old notes").mkdir()
    (tmp_path / "old notes/README.md").write_text("# Thé\n")
    (tmp_path / "teas.csv").write_text("id,name\n1,sencha\n2,thé vert\n")
    (tmp_path / "sales.jsonl").write_text('{"tea":1}\n{"tea":2}\n')
    assert faults({"type": "files", "path": "."}, tmp_path) == []


def test_sqlite_conforms(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.executescript(TEAS)
    assert faults({"type": "database", "url": "shop.db"}, tmp_path) == []


def test_duckdb_conforms(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as shop:
        shop.execute(TEAS)
    assert faults({"type": "database", "url": "shop.duckdb"}, tmp_path) == []


def test_postgres_conforms(postgres):
    postgres.psql(name := postgres.create("conformance"), TEAS)
    assert faults({"type": "database", "url": postgres.url(name)}) == []


def test_mysql_conforms():
    with mariadb_server() as server:
        server.sql(name := server.create("conformance"), TEAS)
        assert faults({"type": "database", "url": server.url(name)}) == []
