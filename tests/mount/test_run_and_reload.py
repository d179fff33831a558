import os
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from overlay.fuse.mounts import our_mounts
from tests.support.machine import eventually
from tests.support.trees import BIN, Mount, ctxfs, write_config

SHOP = {"type": "database", "url": "shop.db"}
API = {"type": "http", "client": {"base_url": "http://127.0.0.1:9/", "auth": {"type": "bearer", "token": "${T}"}}}
ENVIRONMENT = {
    "T": "token-value",
    "COPY": "token-value",
    "U": "postgresql://a:hunter22@127.0.0.1:9/d",
    "PGPASSWORD": "x",
}


@pytest.fixture
def config(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.executescript("create table users (name, password); insert into users values ('a', 'HIDDEN')")
    return write_config(tmp_path, {"shop": SHOP})


def run(config, script, *options):
    environment = os.environ | ENVIRONMENT | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    return ctxfs("run", "-c", config, *options, "--", "sh", "-c", script, env=environment)


def test_run_mounts_for_one_command_and_passes_its_status_on(config):
    done = run(config, "echo $CTXFS; ls $CTXFS/untrusted; echo kept > $CTXFS/work/a; exit 7")
    directory, *names = done.stdout.split()
    assert (done.returncode, names) == (7, ["README.md", "shop"]) and not Path(directory).exists()
    assert run(config, "cat $CTXFS/work/a; kill -9 $$").stdout == "kept\n"
    assert run(config, "kill -9 $$").returncode == 137
    assert ctxfs("run", "-c", config, "no-such-program").returncode == 127


def test_the_command_gets_no_credential_unless_the_config_lets_one_through(config):
    sources = {"api": API | {"resources": [{"name": "a"}]}, "db": {"type": "database", "url": "${U}"}}
    script = "echo $T,$COPY,$U,$PGPASSWORD; echo x | ctxfs stash a >/dev/null && cat $CTXFS/work/a"
    assert run(write_config(config.parent, sources), script).stdout == ",,,\nx\n"
    assert run(write_config(config.parent, sources, pass_env=["T"]), script).stdout == "token-value,,,\nx\n"


def test_an_ephemeral_run_leaves_nothing(config, private_home):
    write_config(config.parent, {"shop": SHOP}, work="work")
    before = set(private_home.rglob("*"))
    stores = run(
        config,
        "echo x | ctxfs stash a >&2; cat $CTXFS/work/a $CTXFS/.sql/'from shop.users' >&2; echo $CTXFS_STORES",
        "--ephemeral",
    )
    assert "HIDDEN" in stores.stderr and not Path(stores.stdout.strip()).exists()
    assert set(private_home.rglob("*")) == before and not (config.parent / "work").exists()


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 5), (signal.SIGKILL, -9)])
def test_a_signal_reaches_the_command_and_the_mount_always_goes(config, number, status):
    script = "trap 'exit 5' TERM; cd $CTXFS; pwd; while cat .status >/dev/null; do sleep .05; done"
    with subprocess.Popen(
        [BIN / "ctxfs", "run", "-c", config, "sh", "-c", script], stdout=subprocess.PIPE, text=True
    ) as process:
        directory = Path(process.stdout.readline().strip())
        process.send_signal(number)
        assert process.wait(10) == status
    assert eventually(lambda: directory not in our_mounts())


def test_a_mount_follows_its_config_and_keeps_the_old_one_when_the_new_is_bad(config):
    with Mount(config) as mount:
        assert "HIDDEN" in mount.sh("cat README.md untrusted/shop/users/rows/*.jsonl '.sql/from shop.users'")
        hiding = SHOP | {"exclude": {"columns": ["users.password"]}}
        write_config(config.parent, {"shop": hiding, "again": SHOP | {"trust": "trusted"}})
        eventually(lambda: "again" in mount.sh("cat README.md"))
        assert "HIDDEN" not in mount.sh("cat untrusted/shop/users/rows/*.jsonl '.sql/from shop.users'")
        assert mount.sh("ls trusted") == "README.md\nagain\n"

        config.write_text("sources: {shop: {type: databse}}")
        eventually(lambda: "FAILING" in mount.sh("cat .status"))
        assert "Did you mean" in mount.sh("cat .errors; ls trusted/again/users")

        write_config(config.parent, {"shop": hiding})
        eventually(lambda: "FAILING" not in mount.sh("cat .status"))
        assert mount.run("ls trusted/again/users").returncode == 2
