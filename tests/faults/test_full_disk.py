"""Each store in turn lies on a small tmpfs, which only the daemon's mount namespace has."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.trees import write_config

from .support import Daemon, every_kind, hits, write_sessions

UNSHARE = ["unshare", "--mount", "--propagation=private", *(["--map-root-user"] if os.geteuid() else [])]
# A new namespace holds copies of other tests' mounts, which would keep their daemons alive.
SMALL_DISK = 'umount -aclt fuse.ctxfs; mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"'


def on_small_disk(config, name):
    if subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("mount namespaces are not available")
    (config.parent / name).mkdir()
    return Daemon(config, wrapper=[*UNSHARE, "sh", "-c", SMALL_DISK, config.parent / name])


@contextmanager
def full(daemon, name):
    filler = daemon.sees(daemon.config.parent / name / ".filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(9 * 2**20))
    yield
    filler.unlink()


def test_a_full_disk_under_the_cache_is_named_and_passes(tmp_path, api):
    sources, answers = every_kind(tmp_path, api)
    with on_small_disk(write_config(tmp_path, sources), "cache") as daemon:
        with full(daemon, "cache"):
            for script in answers:
                done = daemon.run(script, 20)
                assert done.returncode == 1 or "INCOMPLETE" in done.stdout, done
            causes = [line for line in daemon.errors().splitlines() if "cause:" in line]
            assert [line for line in causes if not any(word in line for word in ("space", "full", "disk"))] == []
            assert daemon.sh("cat untrusted/files/7.md") == "giraffe number 7\n"
        for script, expected in answers.items():
            daemon.recovers(script, expected)


def test_the_cache_does_not_fill_a_disk_that_is_smaller_than_cache_size(tmp_path):
    (tmp_path / "files").mkdir()
    for n in range(30):
        (tmp_path / f"files/{n}.bin").write_bytes(bytes([n]) * 2**20)
    with on_small_disk(write_config(tmp_path, {"files": {"type": "files", "path": "files"}}), "cache") as daemon:
        daemon.sh(f"diff -r -x 'README*' untrusted/files {tmp_path}/files")


def test_a_full_disk_under_the_archive_loses_no_session(tmp_path):
    write_sessions(tmp_path / "transcripts", range(3))
    sources = {"history": {"type": "sessions", "paths": ["transcripts"]}}
    count = "cat '.sql/select count(*) as n from history.messages'"
    with on_small_disk(write_config(tmp_path, sources, work="work"), "data") as daemon:
        daemon.recovers(count, "n\n6\n")
        with full(daemon, "data"):
            write_sessions(tmp_path / "transcripts", range(3, 13), replies=199)
            daemon.fails("cat untrusted/history/.refresh", "disk is full")
            daemon.fails(count, "incomplete")
            assert "zebra 2" in daemon.sh("for n in $(seq 50); do cat untrusted/history/*/*/*/001.md; done")
            daemon.sh("cat untrusted/history/*/*/*/001.md > work/copy.md")
            assert os.getxattr(daemon.path / "work/copy.md", "user.ctxfs.trust") == b"untrusted"
        daemon.recovers(count, "n\n2006\n")
        daemon.recovers(hits("untrusted/history", "'\"zebra 12\"'"), "1 file match\n")
        daemon.sh("setsid -w sh -c 'echo plan > work/plan.md'")
        assert os.getxattr(daemon.path / "work/plan.md", "user.ctxfs.trust") == b"agent-written"


def test_a_full_disk_under_work_spares_old_bytes_and_rm_frees_it(tmp_path):
    with on_small_disk(write_config(tmp_path, {}, work="work"), "work") as daemon:
        daemon.sh("echo precious > work/note.md")
        daemon.fails("head -c 9M /dev/zero > work/large", "No space left")
        daemon.fails("echo other > work/note.md", "No space left")
        assert daemon.sh("cat work/note.md") == "precious\n"
        daemon.sh("rm work/large && head -c 4M /dev/zero > work/smaller && echo other > work/note.md")
        assert daemon.sh("cat work/.history/note.md/2*") == "precious\n"
