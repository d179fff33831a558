import errno
import os
import re
import socket
import subprocess
import sys

import pytest

from overlay.config import load_config
from overlay.fuse.mounts import our_mounts
from overlay.setup import doctor
from tests.support.machine import eventually
from tests.support.trees import BIN, ctxfs, write_config

needs_fuse = pytest.mark.skipif(not os.access("/dev/fuse", os.R_OK | os.W_OK), reason="FUSE is not available")


def told(findings):
    return "\n".join(map(str, findings))


def test_each_source_is_checked_within_the_deadline(project, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "a-long-secret-value")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        sources = {
            "silent": {"type": "notion", "token": "${API_TOKEN}", "base_url": url},
            "shop": {"type": "database", "url": "shop.db"},
            "gone": {"type": "files", "path": "gone"},
            "history": {"type": "sessions", "paths": ["nowhere"]},
        }
        write_config(project, sources)
        done = ctxfs("doctor", "--timeout", 3)
    assert done.returncode == 1 and "a-long-secret" not in done.stdout + done.stderr
    assert "ok   source shop: SQLite" in done.stdout and "ok   work: " in done.stdout
    assert re.search(r"FAIL source silent: no answer within 3 s\n +Fix: Check that http", done.stdout)
    assert re.search(r"FAIL source gone: .*\n +Fix: Set `path`", done.stdout)
    assert re.search(r"FAIL source history: .*correct `paths`", done.stdout)


@needs_fuse
def test_a_stale_mount_is_found_and_its_remedy_works(project):
    write_config(project, {})
    with subprocess.Popen([BIN / "ctxfs", "mount", "--foreground", "mnt"], stdout=subprocess.DEVNULL) as daemon:
        try:
            eventually(lambda: project / "mnt" in our_mounts(), 30)
        finally:
            daemon.kill()
    try:
        report = ctxfs("doctor").stdout
        assert "ok   FUSE" in report
        remedy = re.search(rf"{re.escape(str(project))}/mnt has gone\n +Fix: Run `(.*)`", report)[1]
        subprocess.run(remedy, shell=True, check=True)
        assert project / "mnt" not in our_mounts()
    finally:
        ctxfs("unmount", "mnt")


def test_each_missing_part_has_its_remedy(tmp_path, monkeypatch):
    (tmp_path / "filesystems").write_text("nodev\tproc\n")
    monkeypatch.setattr(doctor, "FILESYSTEMS", tmp_path / "filesystems")
    monkeypatch.setattr(doctor, "DEVICE", tmp_path / "fuse")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "pyfuse3", None)
    monkeypatch.setitem(sys.modules, "pymysql", None)
    report = told([*doctor.check_fuse(), *doctor.check_extras()])
    for remedy in ["modprobe fuse` on the host", "--device /dev/fuse", "dnf install fuse3", ".[fuse]", "mysql"]:
        assert remedy in report


def test_faults_of_the_stores_are_named(project, monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    blocked = load_config(write_config(project, {}, work="shop.db/work"))
    assert "FAIL work: cannot write in" in told(doctor.check_stores(blocked))
    config = load_config(write_config(project, {}))
    assert "FAIL" not in told(doctor.check_stores(config))
    monkeypatch.setattr(os, "setxattr", unsupported)
    assert "FAIL work: no extended attributes" in told(doctor.check_stores(config))
    monkeypatch.setattr(doctor, "MIN_FREE_BYTES", 2**60)
    assert "or set XDG_CACHE_HOME" in told(doctor.check_stores(config))
