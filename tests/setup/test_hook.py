import json
import os
import subprocess
import sys
import time

import pytest

from overlay.setup.hook import DEADLINE
from tests.support.trees import BIN, Mount, ctxfs, write_config

START = {"hook_event_name": "SessionStart", "source": "compact"}


@pytest.fixture
def config(project, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "a-long-secret-value")
    api = {"type": "notion", "token": "${API_TOKEN}", "base_url": "http://127.0.0.1:9"}
    path = write_config(project, {"exports": {"type": "files", "path": "exports"}, "api": api})
    ctxfs("stash", "todo.md", input="# Mend the retries\n", check=True)
    return path


def hook(event, *before):
    done = ctxfs(*before, "hook", input=json.dumps(event))
    assert (done.returncode, done.stderr) == (0, "")
    if not done.stdout:
        return ""
    reply = json.loads(done.stdout)["hookSpecificOutput"]
    assert reply["hookEventName"] == event["hook_event_name"]
    return reply["additionalContext"]


def failure(error, **arguments):
    return {"hook_event_name": "PostToolUseFailure", "cwd": os.getcwd(), "tool_input": arguments, "error": error}


def failed(command):
    done = subprocess.run(["timeout", "20", "bash", "-c", command], capture_output=True, text=True)
    return failure(f"Exit code {done.returncode}\n{done.stderr}", command=command)


def test_with_no_mount_it_gives_the_index_and_the_manifest(config, monkeypatch):
    text = hook(START)
    assert "not mounted" in text and ctxfs("cat", "README.md").stdout in text and "work/todo.md" in text
    assert "ctxfs cat" in hook(failed("cat untrusted/exports/orders.csv"))
    monkeypatch.delenv("API_TOKEN")
    text = hook(START)
    assert "API_TOKEN is not set" in text and "work/todo.md" in text


def test_with_a_mount_it_briefs_and_corrects(config):
    with Mount(config) as mount:
        text = hook(START)
        assert f"mounted at {mount.path}" in text and mount.sh("cat README.md") in text and "work/todo.md" in text
        wrong = mount.path / "untrusted/exports/order.csv"
        for event in [
            failure("File does not exist.", file_path=str(wrong)),
            failed(f"ls '{wrong}'"),
            failed(f"cd '{mount.path}' && cat untrusted/exports/order.csv"),
        ]:
            assert "untrusted/exports holds:\n  orders.csv" in hook(event)
        assert f"root, {mount.path}" in hook(failed("cat untrusted/exports/orders.csv"))
        assert hook(failed("cat elsewhere.txt")) == hook(failed("false")) == ""


def test_under_run_it_needs_no_credentials(config):
    text = hook(START, "run", "--", BIN / "ctxfs")
    assert "mounted at" in text and "untrusted/api" in text and "work/todo.md" in text


@pytest.mark.parametrize("given", ["", "{", "[]", '{"hook_event_name": "PostToolUseFailure"}', json.dumps(START)])
def test_bad_input_or_no_config_fails_nothing(project, given):
    done = ctxfs("hook", input=given)
    assert (done.returncode, done.stdout) == (0, "")


def test_it_gives_up_in_time(project):
    started = time.monotonic()
    with subprocess.Popen([BIN / "ctxfs", "hook"], stdin=subprocess.PIPE) as waiting:
        assert waiting.wait(DEADLINE * 3) == 0
    assert time.monotonic() - started >= DEADLINE


def test_starting_loads_nothing_heavy():
    code = "import sys, overlay.cli, overlay.setup.hook; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"yaml", "msgspec", "trio", "duckdb", "httpx", "mcp", "overlay.tree"}
