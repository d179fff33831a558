"""A throwaway Trino server, with the catalogs `tpch` and `memory`."""

import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from .machine import eventually, free_port, serving, tool


class TrinoServer:
    def __init__(self, port):
        self.port = port

    def url(self, place, user="reader"):
        return f"trino://{user}@127.0.0.1:{self.port}/{place}"

    def sql(self, *statements):
        """The rows of the last statement, run as `admin`."""
        from trino.dbapi import connect

        with connect("127.0.0.1", self.port, "admin", timezone="UTC", legacy_primitive_types=True) as connection:
            return [connection.cursor().execute(statement).fetchall() for statement in statements][-1]

    def queries(self, user):
        """The server's own record of a user's queries, oldest first."""
        found = [query for query in self._get("query") if query["session"]["user"] == user]
        return sorted(found, key=lambda query: query["queryId"])

    def is_ready(self):
        try:
            return not self._get("info")["starting"] and self.sql("select count(*) from tpch.tiny.region")
        except Exception:  # It answers in many odd ways while it starts.
            return False

    def _get(self, path):
        url = f"http://127.0.0.1:{self.port}/v1/{path}"
        return httpx.get(url, headers={"X-Trino-User": "admin"}, trust_env=False).json()


@contextmanager
def trino_server():
    home, server = tool("trino/opt/trino-server"), TrinoServer(free_port())
    with tempfile.TemporaryDirectory(prefix="ctxfs-trino-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        files = {
            "config.properties": [
                "coordinator=true",
                "node-scheduler.include-coordinator=true",
                f"http-server.http.port={server.port}",
                f"discovery.uri=http://127.0.0.1:{server.port}",
                f"catalog.config-dir={folder}/catalog",
                f"plugin.dir={folder}/plugins",
                "query.max-history=1000",
            ],
            "node.properties": [
                "node.environment=test",
                "node.id=only",
                "node.bind-ip=127.0.0.1",
                "node.internal-address=127.0.0.1",
            ],
            "jvm.config": ["-Xmx1G", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true"],
        }
        for directory in ("catalog", "plugins"):
            (folder / directory).mkdir()
        for connector in ("tpch", "memory"):
            files[f"catalog/{connector}.properties"] = [f"connector.name={connector}"]
            (folder / "plugins" / connector).symlink_to(home / "plugin" / connector)
        for path, lines in files.items():
            (folder / path).write_text("\n".join(lines) + "\n")
        launch = [sys.executable, home / "bin/launcher.py", "run", "--etc-dir", folder, "--data-dir", folder / "data"]
        with serving(launch, server.port, timeout=150):
            eventually(server.is_ready, 150)
            yield server
