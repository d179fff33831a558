"""How soon `--help` and the hook answer."""

import json
import shlex
import sys

from tests.support.machine import PROJECT
from tests.support.trees import BIN, Mount, ctxfs, write_config

from .harness import Contender, race

FLOOR = Contender("python -c 'import click'", f"{sys.executable} -c 'import click' && echo 1")


def run(folder):
    (folder / "exports").mkdir()
    sources = {
        "exports": {"type": "files", "path": "exports"},
        "shop": {"type": "database", "url": "shop.db"},
        "history": {"type": "sessions", "paths": [str(PROJECT / "examples/demo/sessions")]},
    }
    config = write_config(folder, sources)
    ctxfs("stash", "-c", config, "todo.md", input="# Mend the retries\n", check=True)

    def measure(work, command):
        race(work, Contender("ctxfs", command), (FLOOR, 3), expected=1, rounds=21)

    def hook(**event):
        return f"{BIN}/ctxfs hook -c {config} <<< {shlex.quote(json.dumps(event))}"

    start = hook(hook_event_name="SessionStart")
    failure = hook(hook_event_name="PostToolUseFailure", error="Exit code 1", tool_input={}, cwd=str(folder))
    measure("`ctxfs --help`", f"{BIN}/ctxfs --help | grep -c ^Usage")
    measure("The hook, with nothing to say", f"{failure} 2>&1 && echo 1")
    measure("The hook at session start, with no mount", f"{start} | grep -c 'not mounted.*shop.*work/todo.md'")
    with Mount(config):
        measure("The hook at session start, with a mount", f"{start} | grep -c 'mounted at.*shop.*work/todo.md'")
