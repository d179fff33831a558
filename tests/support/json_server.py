"""A real json-server."""

import json
from contextlib import contextmanager

from .machine import free_port, serving, tool


@contextmanager
def json_server(folder, collections):
    """Serve lists of records by name, open to edits over HTTP, and yield the base URL, which ends in a slash."""
    (path := folder / "json-server.json").write_text(json.dumps(collections))
    port = free_port()
    program = [tool("node/bin/node"), tool("node/node_modules/.bin/json-server")]
    with serving([*program, "--host", "127.0.0.1", "--port", port, "--quiet", path], port, cwd=folder):
        yield f"http://127.0.0.1:{port}/"
