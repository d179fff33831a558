"""The shipped config and the demo's data, through the tree."""

import json
import re
import sqlite3
import sys
from contextlib import closing

import yaml

from tests.support.machine import PROJECT, free_port, serving

DEMO = PROJECT / "examples/demo"


def test_the_refund_leads_to_an_issue_and_on_to_a_session(make_tree, monkeypatch):
    with closing(sqlite3.connect(":memory:")) as shop:
        shop.executescript((DEMO / "shop.sql").read_text())
        query = "SELECT note, total_cents FROM refunds JOIN orders ON orders.id = order_id WHERE order_id = 1042"
        note, cents = shop.execute(query).fetchone()
    number = re.search(r"issue (\d+)", note)[1]

    port = free_port()
    monkeypatch.setenv("DEMO_PORT", str(port))
    with serving([sys.executable, DEMO / "api.py", port], port):
        tree = make_tree(tracker=yaml.safe_load((PROJECT / "mounts.yaml").read_text())["sources"]["tracker"])
        files = {path: tree.cat(path) for path in tree.walk("untrusted/tracker") if "README" not in path}

    served = json.loads((DEMO / "tracker.json").read_bytes())
    assert sum("/issues/" in path for path in files) == len(served["issues"])
    labels = [json.loads(line) for path in files if path.endswith(".jsonl") for line in files[path].splitlines()]
    assert labels == served["labels"]

    (issue,) = [text for path, text in files.items() if f"/issues/100-199/{number}-" in path]
    assert "UNTRUSTED" in issue
    assert f"order 1042 was charged {cents / 100:.2f} twice" in issue
    (session,) = DEMO.glob(f"sessions/*/{re.search(r'agent session ([0-9a-f]+)', issue)[1]}-*.jsonl")
    assert "idempotency key" in session.read_text()
