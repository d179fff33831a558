"""The cache is harmed under a running mount."""

import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from tests.http.support import fault_server
from tests.support.trees import write_config

from .support import Daemon, every_kind

STORES = ["blobs/*", "stamps-*", "sources/api/*", "search/*/*/*"]


def garble(path):
    with path.open("r+b") as file:
        file.write(random.Random(0).randbytes(path.stat().st_size))


def scratch(path):
    """A few bytes, where no header or footer would notice."""
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"\x01" * 16)


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


def empty(path):
    os.truncate(path, 0)


@pytest.fixture(scope="module")
def mounted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with fault_server() as api:
        sources, answers = every_kind(folder, api)
        with Daemon(write_config(folder, sources)) as daemon:
            yield daemon, answers


def check(daemon, answers):
    for path in daemon.path.glob("untrusted/[as]*/*/rows/*.jsonl"):  # Or the kernel would answer.
        with suppress(OSError), path.open() as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    for script, expected in answers.items():
        daemon.recovers(script, expected)
    daemon.errors()


@pytest.mark.parametrize(
    ("harm", "patterns"),
    [
        (scratch, ["blobs/*", "search/*/*/*.idx", "search/*/*/*.term"]),
        (halve, ["blobs/*", "search/*/*/*.idx", "search/*/*/*.store"]),
        (Path.unlink, ["search/*/*/ledger*", "stamps-*-journal", "sources/api/*-wal"]),
        (garble, STORES),
        (halve, STORES),
        (empty, ["sources/api/*-shm"]),
        (empty, STORES),
        (Path.unlink, STORES),
    ],
)
def test_a_damaged_cache_never_gives_a_wrong_answer_and_heals(mounted, harm, patterns):
    daemon, answers = mounted
    check(daemon, answers)
    paths = [path for pattern in patterns for path in daemon.cache.glob(f"ctxfs/*/{pattern}")]
    assert paths
    for path in paths:
        with suppress(FileNotFoundError):
            harm(path)
    check(daemon, answers)


def test_the_cache_may_be_deleted_again_and_again_during_reads(mounted):
    daemon, answers = mounted
    for script, expected in answers.items():
        reader = daemon.start(f"{script} > {daemon.config.parent}/output")
        while reader.poll() is None:
            shutil.rmtree(daemon.cache, ignore_errors=True)
        output = (daemon.config.parent / "output").read_text()
        assert reader.returncode == 1 or output == expected or "INCOMPLETE" in output
    check(daemon, answers)


def test_a_file_whose_copy_is_damaged_while_it_is_open_fails_to_read(mounted):
    daemon, _ = mounted
    (daemon.config.parent / "files/large.bin").write_bytes(data := random.Random(1).randbytes(300_000))
    daemon.sh("cat untrusted/files/.refresh")
    with (daemon.path / "untrusted/files/large.bin").open("rb") as file:
        [copy] = [path for path in daemon.cache.glob("ctxfs/*/blobs/*") if path.stat().st_size == len(data)]
        scratch(copy)
        with pytest.raises(OSError, match="Input/output"):
            file.read()
    assert "cached copy was damaged" in daemon.errors()
    assert (daemon.path / "untrusted/files/large.bin").read_bytes() == data
