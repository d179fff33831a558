"""The pinned `emulate`, which imitates GitHub, Slack and Linear on loopback."""

from contextlib import contextmanager

import yaml

from .machine import free_port, serving, tool


@contextmanager
def emulate(service, folder, seed):
    """Gives the address of one service."""
    port, seed_file = free_port(), folder / "seed.yaml"
    seed_file.write_text(yaml.safe_dump(seed))
    program = [tool("node/bin/node"), tool("node/node_modules/.bin/emulate")]
    options = ["--host", "127.0.0.1", "--port", port, "--service", service, "--seed", seed_file]
    with serving([*program, "start", *options], port, cwd=folder):
        yield f"http://127.0.0.1:{port}"
