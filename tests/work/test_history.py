import json
import os
import random
import signal
import subprocess
import time

from tests.support.machine import eventually
from tests.support.trees import BIN, ctxfs

from .conftest import Shells, shop_config


def test_a_good_result_overwritten_by_three_failures_comes_back_with_one_cp(mount):
    mount.sh("cd work; echo good > r.csv; echo e1 > r.csv; echo e2 > t; mv t r.csv; rm r.csv; echo e3 > r.csv")
    assert mount.sh("cat work/.history/r.csv/*") == "good\ne1\ne2\n"
    assert mount.sh("cp $(ls work/.history/r.csv/* | head -1) work/r.csv; cat work/r.csv") == "good\n"
    assert "Read-only" in mount.run("rm work/.history/r.csv/*").stderr
    actions = [json.loads(line)["action"] for line in mount.sh("cat work/.log").splitlines()]
    assert actions[:5] == ["wrote", "wrote", "wrote", "renamed", "deleted"]


def test_an_edit_in_place_keeps_a_version(mount):
    mount.sh("cd work; echo first > a; printf X | dd of=a conv=notrunc; truncate -s 2 a; echo more >> a")
    assert mount.sh("cat work/.history/a/*") == "first\nXirst\n"


def test_twenty_overwriters_each_win_whole_and_twenty_appenders_lose_nothing(mount):
    mount.sh("""for n in {1..20}; do (for i in {1..50}; do echo $n; done > work/f) &
        (for i in {1..50}; do echo $n-$i >> work/log; done) & done; wait""")
    versions = mount.sh("for f in work/f work/.history/f/*; do uniq -c $f | xargs; done").splitlines()
    assert sorted(versions) == sorted(f"50 {n}" for n in range(1, 21))
    assert mount.sh("sort -u work/log | wc -l") == "1000\n"


def test_history_stays_in_its_budget_and_large_files_go_first(tmp_path):
    with Shells(shop_config(tmp_path, history_size="1MB")) as mount:
        mount.sh("cd work; echo a > note; echo b > note; for n in {1..12}; do head -c 300000 /dev/urandom > big; done")
        versions = tmp_path / "work/.history"
        eventually(
            lambda: (
                mount.sh("echo > work/big; head -c 60000 /dev/zero > work/big")
                or len(list(versions.glob("big/*"))) < 12
            )
        )
        assert mount.sh("cat work/.history/note/*") == "a\n"


WRITERS = """for w in {1..20}; do (
    for n in {1..500}; do
        { echo $0-$w-$n && cat untrusted/shop/orders/rows/*.jsonl; } > work/f || exit
        echo $0-$w-$n >> ../acknowledged
    done ) & done; wait"""


def test_kill_9_loses_no_acknowledged_write_and_leaves_nothing_unmarked(tmp_path):
    config, path, pick = shop_config(tmp_path), tmp_path / "mnt", random.Random(3)
    for turn in range(4):
        daemon = subprocess.Popen([BIN / "ctxfs", "mount", "--foreground", "-c", config, path], stdout=subprocess.PIPE)
        daemon.stdout.readline()
        writers = subprocess.Popen(
            ["timeout", "30", "bash", "-c", WRITERS, str(turn)], cwd=path, stderr=subprocess.DEVNULL
        )
        eventually((tmp_path / "acknowledged").exists)
        time.sleep(pick.uniform(0.2, 0.8))
        daemon.send_signal(signal.SIGKILL)
        daemon.communicate()
        writers.wait()
    assert ctxfs("unmount", path).returncode == 0
    files = [tmp_path / "work/f", *(tmp_path / "work/.history/f").iterdir()]
    whole = {lines[0] for file in files if len(lines := file.read_text().splitlines()) == 2}
    assert whole >= set((tmp_path / "acknowledged").read_text().split())
    assert all(b"shop.db" in os.getxattr(file, "user.ctxfs.origins") for file in files if "a/b" in file.read_text())


def test_a_newer_format_is_refused_untouched(tmp_path):
    config = shop_config(tmp_path)
    (tmp_path / "work/.ctxfs").mkdir(parents=True)
    (tmp_path / "work/.ctxfs/format").write_text("2\n")
    for command in (["mount", tmp_path / "mnt"], ["stash", "a"], ["manifest"]):
        assert "has format 2" in ctxfs(*command, "-c", config, input="x").stderr
    assert [path.name for path in (tmp_path / "work").rglob("*")] == [".ctxfs", "format"]
