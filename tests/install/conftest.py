import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.machine import PROJECT, tool


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=170, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
    return done.stdout


@pytest.fixture(scope="session")
def pythons():
    return {version: tool(f"python{version}/bin/python") for version in ("3.11", "3.13")}


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as a new repository, so that builds see today's files and leave the checkout clean."""
    copy = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-zco", "--exclude-standard", cwd=PROJECT).split("\0"):
        if (PROJECT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, copy / name)
    run("sh", "-c", "git init && git add . && git -c user.name=test -c user.email= commit -m copy", cwd=copy)
    return copy


@pytest.fixture(scope="session")
def wheel(pythons, repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(pythons["3.11"], "-m", "pip", "wheel", "--no-deps", "-w", folder, repository)
    (built,) = folder.iterdir()
    return built


@pytest.fixture(scope="session")
def offline(pythons, wheel, tmp_path_factory):
    """Installer options for dependencies that were fetched, and compiled, once for each Python."""

    def collect(python, folder):
        run(python, "-m", "pip", "wheel", "-w", folder, f"{wheel}[fuse]", "setuptools", env=quickly)
        (folder / wheel.name).unlink()
        return ["--no-index", "--find-links", folder]

    quickly = os.environ | {"CFLAGS": "-O0 -g0"}
    folders = [tmp_path_factory.mktemp("wheels") for _ in pythons]
    with ThreadPoolExecutor() as pool:
        return dict(zip(pythons, pool.map(collect, pythons.values(), folders), strict=True))
