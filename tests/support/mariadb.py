"""A throwaway MariaDB server."""

import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from .machine import AS_NOBODY, Restartable, free_port, shared

SERVER = Path("/usr/sbin/mariadbd")


class MariaDb(Restartable):
    stop_signal = signal.SIGTERM

    def __init__(self, folder, port):
        self.folder = folder  # The server may read and write here.
        self.port = port

    def url(self, database, user="root"):
        return f"mysql://{user}@127.0.0.1:{self.port}/{database}"

    def sql(self, database, script):
        """What the client prints, with tabs and without headers."""
        login = ["--no-defaults", "-uroot", "-h127.0.0.1", f"-P{self.port}", "--default-character-set=utf8mb4"]
        done = subprocess.run(
            ["mariadb", *login, "-BNr", database], input=script, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def is_ready(self):
        return self.sql("mysql", "select 1")  # This waits until it is.

    def create(self, database):
        self.sql("mysql", f"create database `{database}` character set utf8mb4")
        return database


@contextmanager
def mariadb_server(*options):
    if not SERVER.exists():
        pytest.skip("MariaDB is missing: run ./scripts/test --all to install it")
    with tempfile.TemporaryDirectory(prefix="ctxfs-mariadb-", ignore_cleanup_errors=True) as folder:
        if AS_NOBODY:
            shutil.chown(folder, 65534, 65534)
        server = MariaDb(Path(folder), free_port())
        common = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}", "--innodb-log-file-size=16M"]
        install = ["mariadb-install-db", *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run([*AS_NOBODY, *install], check=True, capture_output=True, cwd=folder)
        place = ["--bind-address=127.0.0.1", f"--port={server.port}", f"--socket={folder}/socket"]
        start = [SERVER, *common, *place, "--innodb-flush-log-at-trx-commit=0", *options]
        with server.running([*AS_NOBODY, *start], cwd=folder):
            server.sql("mysql", "drop user if exists ''@localhost")
            yield server


def load_chinook(server):
    """The name of a database that holds Chinook."""
    if not server.sql("mysql", "show databases like 'Chinook'"):
        server.sql("mysql", shared("data/chinook/Chinook_MySql.sql").read_text("utf-8-sig"))  # It creates the database.
    return "Chinook"
