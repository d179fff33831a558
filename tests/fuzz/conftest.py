import shutil
import sqlite3
from contextlib import closing

import duckdb
import pytest

from tests.support.machine import PROJECT
from tests.support.trees import open_tree, write_config

TABLES = """
    create table t (id integer primary key, name text, price double, day date, data blob, pin text);
    insert into t values (1, 'a/b', 1.5, '2026-01-02', 'ab', 's3cret'), (2, 'é', -2, null, null, 's3cret'),
        (10, '', null, '1999-12-31', '', 's3cret');
    create table pairs (a text, b integer, primary key (a, b));
    insert into pairs values ('a', 1), ('a', 2), ('b,', 1), ('start', 0);
    create table audit (what text);
    insert into audit values ('s3cret');
"""


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Two databases that exclude every `s3cret`, a data file, and the demo's sessions."""
    folder = tmp_path_factory.mktemp("fuzz")
    with closing(sqlite3.connect(folder / "lite.db")) as lite, duckdb.connect(folder / "duck.duckdb") as duck:
        lite.executescript(TABLES)
        duck.execute(TABLES)
    shutil.copytree(PROJECT / "examples/demo/exports", folder / "files")
    database = {"type": "database", "exclude": {"tables": ["audit"], "columns": ["t.pin"]}}
    sources = {
        "lite": database | {"url": "lite.db"},
        "duck": database | {"url": "duck.duckdb"},
        "files": {"type": "files", "path": "files"},
        "history": {"type": "sessions", "paths": [str(PROJECT / "examples/demo/sessions")]},
    }
    with open_tree(write_config(folder, sources, work="work", sql={"time_limit": "20s"})) as tree:
        tree.tree.work.store.directory.prepare()
        tree.folder = folder
        yield tree
