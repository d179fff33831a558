"""Runs the commands in the README and the docs: on the demo's tree, or in a new project."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from tests.support.indexes import commands
from tests.support.machine import PROJECT
from tests.support.trees import BIN, Mount, ctxfs
from tests.test_docs import PAGES

# How each starts, and why it is not run here.
NOT_RUN = {
    "./scripts/demo": "the `demo` fixture runs it",
    "./scripts/test": "it runs this",
    "./scripts/bench": "it needs an idle machine, and many minutes",
    "sudo apt install": "scripts/setup.sh installs the same",
    "uv tool install": "tests/install runs it",
    "mkdir -p /tmp/shared": "it goes with Docker",
    "CTXFS_PROJECT=": "it needs a Docker daemon",
    "systemctl --user": "it needs a user session of systemd",
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    mount = Mount(tmp_path_factory.mktemp("demo") / "unused")
    done = subprocess.run([PROJECT / "scripts/demo", mount.path], capture_output=True, text=True, timeout=170)
    try:
        assert done.returncode == 0 and "Root cause" in done.stdout, done.stderr
        yield mount
    finally:
        ctxfs("unmount", "--force", mount.path)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(PAGES[page])])
def test_each_command_of_a_page_succeeds(demo, tmp_path, page):
    shutil.copy(PROJECT / "examples/demo/shop.db", tmp_path)
    (tmp_path / "deploy").symlink_to(PROJECT / "deploy")
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    for command in commands(PAGES[page]):
        if command.startswith(("cat ", "grep ", "ls ")):
            assert demo.sh(command), command
        elif not re.sub(r"^(\w+=\S+ )+(?=\./)", "", command).startswith(tuple(NOT_RUN)):
            done = subprocess.run(
                ["timeout", "60", "bash", "-c", command], cwd=tmp_path, env=environment, capture_output=True
            )
            assert done.returncode == 0, (shlex.quote(command), done.stderr)


def test_the_excerpt_in_the_readme_is_real(demo):
    [excerpt] = re.findall(r"(?s)```console\n(.*?)```", PAGES["README.md"])
    for command, output in re.findall(r"(?ms)^\$ (.*?)\n(.*?)(?=^\$ |\Z)", excerpt):
        assert demo.sh(command).strip() == output.strip()
