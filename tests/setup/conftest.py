import os
import sqlite3
from contextlib import closing

import pytest

from tests.support.trees import BIN


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory, in a home of its own, with a database and a folder of data."""
    folder = tmp_path / "home/my shop"
    (folder / "exports").mkdir(parents=True)
    (folder / "exports/orders.csv").write_text("id,total\n1,5\n")
    with closing(sqlite3.connect(folder / "shop.db")) as db:
        db.execute("create table teas (id integer primary key)")
    monkeypatch.setenv("HOME", str(folder.parent))
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "CTXFS", "CTXFS_CONFIG"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.chdir(folder)
    return folder
