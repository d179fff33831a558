import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from overlay.fuse.mounts import our_mounts
from tests.support.machine import eventually
from tests.support.trees import BIN, Mount, ctxfs, write_config


@pytest.fixture
def config(shop, tmp_path):
    return write_config(tmp_path, {"shop": {"type": "database", "url": "shop.db"}})


def in_foreground(config):
    directory = config.parent / "mnt"
    daemon = subprocess.Popen([BIN / "ctxfs", "mount", "--foreground", "-c", config, directory], stdout=subprocess.PIPE)
    assert b"Mounted" in daemon.stdout.readline()
    return daemon, directory


def test_sigterm_unmounts(config):
    daemon, directory = in_foreground(config)
    daemon.terminate()
    assert daemon.wait(10) == 0
    assert directory not in our_mounts()


def test_a_mount_left_by_a_crash_is_cleared(config):
    daemon, directory = in_foreground(config)
    daemon.send_signal(signal.SIGKILL)
    daemon.wait()
    assert directory in our_mounts()
    with Mount(config) as mount:
        assert mount.sh("ls untrusted") == "README.md\nshop\n"
        assert "mounted already" in ctxfs("mount", "-c", config, directory).stderr
        assert f"Mounted on {directory}" in ctxfs("status", "-c", config).stdout
    eventually(lambda: directory not in our_mounts())


def test_source_needs_no_config(shop, tmp_path):
    assert ctxfs("mount", "mnt", "--source", "shop.db", cwd=tmp_path).returncode == 0
    try:
        assert (tmp_path / "mnt/untrusted/shop/items/schema.sql").read_text().startswith("CREATE TABLE")
    finally:
        assert ctxfs("unmount", "mnt", cwd=tmp_path).returncode == 0


def test_a_bad_config_stops_the_mount_with_its_message(tmp_path):
    done = ctxfs("mount", "-c", write_config(tmp_path, {"shop": {"type": "database"}}), tmp_path / "mnt")
    assert done.returncode == 1 and "`url` is missing" in done.stderr


def test_ls_cat_and_status_need_no_mount(config):
    assert ctxfs("ls", "-c", config, "untrusted/shop/items").stdout == "README.md\nrows/\nschema.sql\n"
    lines = ctxfs("cat", "-c", config, "untrusted/shop/items/schema.sql").stdout.splitlines()
    assert "UNTRUSTED" in lines[0] and "UNTRUSTED" in lines[-1] and "CREATE TABLE" in lines[2]
    assert "untrusted/shop: ok" in ctxfs("status", "-c", config).stdout


@pytest.mark.parametrize("command", ["ls", "cat"])
def test_a_missing_path_is_answered_with_what_exists(config, command):
    done = ctxfs(command, "-c", config, "untrusted/shop/item/README.md")
    assert done.returncode == 1
    assert done.stderr.startswith("No file at untrusted/shop/item/README.md\nuntrusted/shop holds:\n  items/\n")


@pytest.fixture
def public_folder():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def test_a_user_who_is_not_root_can_mount(shop, tmp_path, public_folder):
    write_config(public_folder, {"shop": {"type": "database", "url": shutil.copy(tmp_path / "shop.db", public_folder)}})
    script = "ctxfs mount mnt && cat mnt/untrusted/shop/items/rows/*.jsonl | wc -l; ctxfs unmount mnt"
    command = ["sh", "-c", script]
    if os.geteuid() == 0:
        # In a private namespace, /dev/fuse gets its usual mode. The one capability lets the user read the checkout.
        os.chown(public_folder, 65534, 65534)
        become = (
            "mkdir dev && mount -t tmpfs none dev && "
            "mknod -m 666 dev/fuse c 10 229 && mount --bind dev/fuse /dev/fuse && "
            "exec setpriv --reuid=65534 --regid=65534 --clear-groups "
            '--inh-caps=+dac_read_search --ambient-caps=+dac_read_search "$@"'
        )
        command = ["unshare", "--mount", "sh", "-c", become, "-", *command]
    environment = {"HOME": str(public_folder), "PATH": f"{BIN}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["timeout", "60", *command], cwd=public_folder, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, ["20000"]), done.stderr
