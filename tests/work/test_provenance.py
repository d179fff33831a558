import subprocess

import pytest

from tests.support.machine import eventually
from tests.support.trees import BIN

from .conftest import Shells, shop_config

ROWS = "untrusted/shop/orders/rows/*.jsonl"
ROUTES = {
    "cp": f"cp {ROWS} OUT",
    "pipe": f"timeout 5 cat {ROWS} | grep id > OUT",
    "variable": f"x=$(cat {ROWS}); echo $x > OUT",
    "descendant": f"exec 3> OUT; setsid -w cat {ROWS} >&3",
    "append": f"echo mine > OUT; cat {ROWS} >> OUT",
    "read-only": f"umask 222; cat {ROWS} > OUT",
    "saved": "echo 'from shop.orders' > work/q.sql; cp work/q.sql.csv OUT",
    "query": "cat '.sql/from shop.orders' > OUT",
    "listing": "ls untrusted/shop > OUT",
    "cli": "ctxfs cat -c ../mounts.yaml untrusted/shop/orders/schema.sql > OUT",
    "stash": f"cat {ROWS} | ctxfs stash -c ../mounts.yaml OUT",
}


@pytest.mark.parametrize("route", ROUTES)
def test_outside_text_is_marked_and_so_is_a_copy_of_the_copy(shared_mount, route):
    mount, path = shared_mount, f"work/{route}.txt"
    mount.sh(ROUTES[route].replace("OUT", path))
    mount.sh(f"cp {path} {path}.2")
    mount.sh(f"mv {path}.2 {path}.3 && ln {path}.3 {path}.4")
    for each in (path, f"{path}.4"):
        assert mount.trust(each) == "untrusted" and "shop.db" in mount.origin(each)


def test_a_note_from_a_command_that_read_nothing_untrusted_is_agent_written(shared_mount):
    shared_mount.sh(f"cat {ROWS}")
    shared_mount.sh("cat README.md work/README.md work/.manifest trusted/docs/guide.txt > work/clean.md")
    assert shared_mount.trust("work/clean.md") == "agent-written"


def test_a_mark_cannot_be_cleared_shows_everywhere_and_outlives_a_restart(tmp_path):
    with Shells(shop_config(tmp_path)) as mount:
        mount.sh(f"cp {ROWS} work/a.jsonl; chmod u+w work/a.jsonl")
        mount.run("""cd work; for n in trust origin origins; do setfattr -x user.ctxfs.$n a.jsonl
            setfattr -n user.ctxfs.$n -v trusted a.jsonl; done; echo '{"id":2}' > a.jsonl""")
    with mount:
        assert mount.trust("work/a.jsonl") == mount.trust("work/.history/a.jsonl/*") == "untrusted"
        assert mount.trust("'.sql/from work.a'") == mount.trust(".search/id") == "untrusted"
        assert mount.sh("grep -c 'a.jsonl.*untrusted' work/README.md work/.manifest -h") == "1\n1\n"
        assert mount.sh("ctxfs cat -c ../mounts.yaml work/a.jsonl").startswith("[UNTRUSTED")


def test_the_inbox_marks_what_is_in_it_and_what_leaves_it(mount, tmp_path):
    mount.sh("mkdir -p work/inbox/d; echo x > work/inbox/a")
    (tmp_path / "work/inbox/d/dropped").write_text("x")
    assert mount.trust("work/inbox/d/dropped") == "untrusted"
    mount.sh("mv work/inbox work/out")
    assert mount.trust("work/out/a") == mount.trust("work/out/d/dropped") == "untrusted"


def test_a_writer_in_another_pid_namespace_is_untrusted(tmp_path):
    path = tmp_path / "mnt"
    command = [BIN / "ctxfs", "mount", "--foreground", "-c", shop_config(tmp_path), path]
    daemon = subprocess.Popen(["unshare", "--pid", "--mount-proc", "--kill-child", *command], stdout=subprocess.PIPE)
    try:
        eventually(daemon.stdout.readline)
        script = f"cd {path}/work; echo note > a; getfattr --only-values -n user.ctxfs.origin a"
        outside = ["timeout", "20", "nsenter", "--mount", "-t", str(daemon.pid), "sh", "-c", script]
        assert subprocess.check_output(outside, text=True) == "a writer that could not be identified"
    finally:
        daemon.kill()
        daemon.communicate()
