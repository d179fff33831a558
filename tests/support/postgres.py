"""A throwaway PostgreSQL cluster."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from .machine import AS_NOBODY, Restartable, free_port, shared


class Postgres(Restartable):
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.

    def __init__(self, programs, port):
        self.programs = programs
        self.port = port

    def url(self, database, user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def psql(self, database, sql=None, file=None):
        """What psql prints, unaligned and without headers."""
        command = [self.programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", self.url(database)]
        done = subprocess.run(
            [*command, "-f", file or "-"],
            input=sql or "",
            capture_output=True,
            encoding="utf-8",
            env=os.environ | {"PGCLIENTENCODING": "UTF8"},
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def create(self, database):
        self.psql("postgres", f'create database "{database}"')
        return database

    def is_ready(self):
        return subprocess.run([self.programs / "pg_isready", "-qd", self.url("postgres")]).returncode == 0


@contextmanager
def postgres_server():
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[4]))
    if not installed:
        pytest.skip("PostgreSQL is missing: run ./scripts/test --all to install it")
    server = Postgres(installed[-1].parent, free_port())
    with tempfile.TemporaryDirectory(prefix="ctxfs-postgres-", ignore_cleanup_errors=True) as data:
        if AS_NOBODY:
            shutil.chown(data, 65534, 65534)
        initdb = [
            server.programs / "initdb",
            "-Upostgres",
            "-Atrust",
            "-EUTF8",
            "--locale=C.UTF-8",
            "-N",
            data,
        ]
        subprocess.run([*AS_NOBODY, *initdb], check=True, capture_output=True, cwd=data)
        start = [
            server.programs / "postgres",
            "-D",
            data,
            "-F",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-p",
            server.port,
        ]
        with server.running([*AS_NOBODY, *start], cwd=data):
            yield server


def load_chinook(server):
    """The name of a database that holds Chinook."""
    if not server.psql("postgres", "select 1 from pg_database where datname = 'chinook'"):
        server.psql("postgres", file=shared("data/chinook/Chinook_PostgreSql.sql"))  # It creates the database.
    return "chinook"


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server
