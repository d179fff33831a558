"""A real Gitea on loopback."""

import getpass
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from .machine import AS_NOBODY, free_port, serving, tool

_SETTINGS = """
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = {page_size}
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
"""


class Gitea:
    """`url` ends in /api/v1, and `token` is that of the user `dev`."""

    def __init__(self, url, token, http):
        self.url, self.token, self.http = url, token, http

    def call(self, method, path, /, **body):
        """Seed or change data: `call("POST", "user/repos", name="demo")`."""
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = self.http.request(method, f"{self.url}/{path}", json=body or None, headers=headers)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None


@contextmanager
def gitea(page_size=50):
    program, port = tool("gitea/bin/gitea"), free_port()
    user = "nobody" if AS_NOBODY else getpass.getuser()
    with tempfile.TemporaryDirectory(prefix="gitea-") as folder, httpx.Client(timeout=30) as http:
        settings = Path(folder, "app.ini")
        settings.write_text(_SETTINGS.format(user=user, folder=folder, port=port, page_size=page_size))
        if AS_NOBODY:
            for path in (folder, settings):
                shutil.chown(path, 65534, 65534)
        command = [*AS_NOBODY, program, "-c", settings]
        options = {"cwd": folder, "env": {"USER": user, "HOME": folder, "PATH": f"{program.parent}:{os.defpath}"}}

        def run(words):
            done = subprocess.run([*command, *words.split()], capture_output=True, text=True, timeout=90, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        run("migrate")
        run("admin user create --username dev --random-password --email dev@example.com --must-change-password=false")
        token = run("admin user generate-access-token --username dev --scopes all --raw").split()[-1]
        with serving([*command, "web"], port, **options):
            yield Gitea(f"http://127.0.0.1:{port}/api/v1", token, http)
