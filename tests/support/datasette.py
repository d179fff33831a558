"""A real Datasette server."""

from contextlib import contextmanager

from .machine import free_port, serving, tool


@contextmanager
def datasette(sqlite_path):
    """Serve a SQLite file, later changes included, and yield the base URL, which ends in a slash.

    A table is at `<file's stem>/<table>.json?_shape=objects`, with its records in `rows`.
    """
    port = free_port()
    command = [tool("datasette/bin/datasette"), "serve", sqlite_path, "-h", "127.0.0.1", "-p", port]
    with serving([*command, "--setting", "suggest_facets", "off"], port):
        yield f"http://127.0.0.1:{port}/"
