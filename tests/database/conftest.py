import sqlite3
import uuid
from contextlib import ExitStack, closing

import duckdb
import msgspec
import pytest

from overlay.contract import Context
from overlay_adapters.database import DatabaseSource


class Database:
    """A new database: `run` changes it, and `open` makes a source of it."""

    def __init__(self, url, run, open_source):
        self.url, self.run, self.open_source = url, run, open_source

    def open(self, **config):
        return self.open_source(self.url, **config)

    def tables(self, script="", **config):
        self.run(script)
        return {table.name: table for table in self.open(**config).load().root.children()}


@pytest.fixture
def open_source(tmp_path):
    def open_source(url, **config):
        config = msgspec.convert({"type": "database", "url": str(url), **config}, DatabaseSource.Config)
        source = DatabaseSource(config, Context("db", tmp_path, tmp_path / "cache", tmp_path / "data"))
        return stack.enter_context(closing(source))

    with ExitStack() as stack:
        yield open_source


@pytest.fixture
def lite(tmp_path, open_source):
    def run(script):
        with closing(sqlite3.connect(tmp_path / "a b?.db", timeout=1)) as connection:
            connection.executescript(f"pragma synchronous = off; {script}")

    return Database("a b?.db", run, open_source)


@pytest.fixture
def pg(postgres, open_source):
    name = postgres.create(uuid.uuid4().hex)
    return Database(postgres.url(name), lambda script: postgres.psql(name, script), open_source)


@pytest.fixture
def duck(tmp_path, open_source):
    def run(script):
        with duckdb.connect(tmp_path / "it's.duckdb") as connection:
            connection.execute(script)

    return Database("it's.duckdb", run, open_source)


@pytest.fixture(params=["lite", "pg"])
def native(request):
    """A database that answers SQL itself."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["lite", "pg", "duck"])
def db(request):
    return request.getfixturevalue(request.param)
