"""A daemon that a test may kill, and sources whose right answers are known."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import duckdb
import pytest

from overlay.fuse.mounts import our_mounts
from tests.http.support import Listing
from tests.sessions.support import lines, says, user
from tests.support.machine import eventually
from tests.support.trees import Mount, ctxfs

ROWS = 2000
ENDLESS_QUERY = "cat '.sql/select sum(hash(range)) from range(1000000000000)'"


class Daemon(Mount):
    """`before` is Python to run first, `wrapper` a command to run it under, and `env` is for the daemon alone."""

    def __init__(self, config, name="mnt", before="", wrapper=(), env=None):
        super().__init__(config, name)
        self.directory, self.clients = self.path, []
        self.cache, self.data = config.parent / "cache", config.parent / "data"
        self.env = os.environ | {"XDG_CACHE_HOME": str(self.cache), "XDG_DATA_HOME": str(self.data)} | (env or {})
        self.command = [*wrapper, sys.executable, "-c", f"{before}\nfrom overlay.cli import main\nmain()"]

    def __enter__(self):
        if not os.access("/dev/fuse", os.R_OK | os.W_OK):
            pytest.skip("FUSE is not available")
        command = [*self.command, "mount", "--foreground", "-c", self.config, self.directory]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, env=self.env)
        with self.process.stdout as output:
            assert output.readline().startswith(b"Mounted")
        self.path = self.sees(self.directory)
        return self

    def __exit__(self, *error):
        self.process.terminate()
        try:
            self.process.wait(10)
        finally:
            self.process.kill()
            if self.directory in our_mounts():
                ctxfs("unmount", "--force", self.directory)
            for client in self.clients:
                client.terminate()
                client.communicate(timeout=10)

    def sees(self, path):
        """The path as the daemon's mount namespace has it."""
        return Path(f"/proc/{self.process.pid}/root{path}")

    def start(self, script):
        """Run a script in the background."""
        command = ["timeout", "-k2", "60", "bash", "-o", "pipefail", "-c", f'cd "$0"\n{script}', self.path]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.clients.append(subprocess.Popen(command, text=True, **pipes))
        return self.clients[-1]

    def crash(self):
        self.process.kill()
        self.process.wait()

    def children(self):
        return children_of(self.process.pid)

    def errors(self):
        text = self.sh("cat .errors")
        assert "unexpected" not in text, text
        return text

    def fails(self, script, cause):
        done = self.run(script, 20)
        assert done.returncode in (1, 2), done
        assert cause in self.errors(), self.errors()

    def recovers(self, script, expected):
        """Each try gives the right answer, or fails or says INCOMPLETE. Soon one gives the right answer."""

        def is_right():
            done = self.run(script, 20)
            assert done.returncode in (0, 1, 2), done
            if done.returncode or "INCOMPLETE" in done.stdout:
                return False
            assert done.stdout == expected, done
            return True

        try:
            eventually(is_right, 25)
        except AssertionError as error:
            error.add_note(f"{script}\n{self.run('cat .status .errors').stdout}")
            raise


def _state_and_parent(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    return ["Z", "0"]


def children_of(parent):
    return [int(pid) for pid in os.listdir("/proc") if pid.isdigit() and _state_and_parent(pid)[1] == str(parent)]


def has_ended(pid):
    return _state_and_parent(pid)[0] == "Z"


def write_sessions(folder, numbers, replies=1):
    folder.mkdir(exist_ok=True)
    for n in numbers:
        said = [user(f"zebra {n}"), *(says(f"reply {n} {os.urandom(200).hex()}") for _ in range(replies))]
        (folder / f"{n:08x}-0.jsonl").write_bytes(lines(*(each | {"sessionId": f"{n:08x}-0"} for each in said)))


def every_kind(folder, api):
    """Sources that use every store, and commands with what they must print."""
    rows = [{"id": n, "note": f"{n:0100}"} for n in range(ROWS)]
    with closing(sqlite3.connect(folder / "shop.db")) as db, db:
        db.execute("create table orders (id integer primary key, note text)")
        db.executemany("insert into orders values (:id, :note)", rows)
    os.utime(folder / "shop.db", (1e9, 1e9))
    (folder / "files").mkdir()
    for n in range(20):
        (folder / f"files/{n}.md").write_text(f"giraffe number {n}\n")
    duckdb.execute(f"copy (select range as n from range({ROWS})) to '{folder}/files/t.parquet' (codec uncompressed)")
    write_sessions(folder / "transcripts", range(3))
    api.routes["/items?*"] = Listing(rows, size=1000)
    sources = {
        "shop": {"type": "database", "url": "shop.db"},
        "files": {"type": "files", "path": "files"},
        "history": {"type": "sessions", "paths": ["transcripts"]},
        "api": api.config() | {"ttl": "1s"},
    }
    text, total = "".join(json.dumps(row, separators=",:") + "\n" for row in rows), f"n\n{sum(range(ROWS))}\n"
    return sources, {
        "cat untrusted/shop/orders/rows/*.jsonl": text,
        "cat untrusted/api/items/rows/*.jsonl": text,
        "cat '.sql/select sum(id) as n from shop.orders'": total,
        "cat '.sql/select sum(id) as n from api.items'": total,
        "cat '.sql/select sum(n) as n from files.t'": total,
        hits("untrusted/files", "giraffe"): "20 files match\n",
        hits("untrusted/history", "zebra"): "3 files match\n",
    }


def hits(folder, word):
    return f"cat {folder}/.search/{word} | grep -oE '^[0-9,]+ files? match|INCOMPLETE'"
