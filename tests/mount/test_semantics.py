import errno
import os
import socket
import sqlite3
import subprocess
import time

import pytest

from tests.support.machine import eventually, free_port

WRITES = {
    "write": lambda d, f: os.open(f, os.O_WRONLY),
    "open to truncate": lambda d, f: os.open(f, os.O_RDONLY | os.O_TRUNC),
    "truncate": lambda d, f: os.truncate(f, 0),
    "create": lambda d, f: os.open(d / "new", os.O_CREAT | os.O_WRONLY),
    "mkdir": lambda d, f: os.mkdir(d / "new"),
    "mkfifo": lambda d, f: os.mkfifo(d / "new"),
    "symlink": lambda d, f: os.symlink(f, d / "new"),
    "link": lambda d, f: os.link(f, d / "new"),
    "rename": lambda d, f: os.rename(f, d / "new"),
    "unlink": lambda d, f: os.unlink(f),
    "rmdir": lambda d, f: os.rmdir(d / "rows"),
    "chmod": lambda d, f: os.chmod(f, 0o777),
    "chown": lambda d, f: os.chown(f, os.getuid(), os.getgid()),
    "utime": lambda d, f: os.utime(f),
    "setxattr": lambda d, f: os.setxattr(f, "user.ctxfs.trust", b"trusted"),
    "removexattr": lambda d, f: os.removexattr(f, "user.ctxfs.trust"),
}


def first_part(mount, source="untrusted/shop"):
    return min((mount.path / source / "items/rows").glob("*.jsonl"))


def test_every_write_gets_erofs(mount):
    for directory in (mount.path / "untrusted/shop/items", mount.path / "trusted/slow/items"):
        for name, write in WRITES.items():
            with pytest.raises(OSError) as error:
                write(directory, directory / "schema.sql")
            assert error.value.errno == errno.EROFS, name


def test_xattrs_give_trust_and_origin(mount):
    assert os.getxattr(first_part(mount), "user.ctxfs.trust") == b"untrusted"
    assert os.getxattr(first_part(mount, "trusted/slow"), "user.ctxfs.trust") == b"trusted"
    assert os.getxattr(first_part(mount), "user.ctxfs.origin").endswith(b"shop.db#items")


def test_service_paths_open_but_are_never_listed(mount):
    assert mount.sh("find . -name '.?*'") == ""
    assert mount.sh("cat untrusted/shop/.index.md") == mount.sh("cat untrusted/shop/README.md")
    assert mount.sh("cat .status").startswith("untrusted/shop: ok")


def test_an_open_file_stays_one_version_while_new_readers_see_the_next(mount, shop):
    part = first_part(mount)
    with open(part, "rb", buffering=0) as reader:
        size, start = os.fstat(reader.fileno()).st_size, reader.read(10)
        shop.execute("update items set name = 'new'")
        time.sleep(1)
        assert b"old" not in (new := part.read_bytes()) and part.stat().st_size == len(new)
        old = start + reader.read()
        assert b"new" not in old and len(old) == size == os.fstat(reader.fileno()).st_size


def test_a_change_of_equal_size_passes_the_page_cache_and_moves_only_its_own_mtime(mount, shop):
    changed, same = sorted(first_part(mount).parent.glob("*.jsonl"))[:2]
    before = [(path.read_bytes(), path.stat().st_mtime_ns) for path in (changed, same)]
    shop.execute("update items set name = replace(name, 'old', 'new') where id = 1")
    time.sleep(1)
    assert changed.read_bytes() == before[0][0].replace(b"old", b"new", 1)
    assert changed.stat().st_mtime_ns > before[0][1]
    assert (same.read_bytes(), same.stat().st_mtime_ns) == before[1]


def test_refresh_overrides_the_kernels_timeouts(mount, shop):
    shop.execute("create table doomed (a)")
    part = first_part(mount, "trusted/slow")
    assert b"old" in part.read_bytes() and (mount.path / "trusted/slow/doomed").is_dir()
    shop.executescript("update items set name = 'new'; drop table doomed")
    assert mount.sh("cd trusted/slow/items && cat .refresh >/dev/null && /bin/pwd").endswith("slow/items\n")
    assert part.stat().st_size == len(part.read_bytes()) and b"old" not in part.read_bytes()
    assert not (mount.path / "trusted/slow/doomed").exists()


def test_old_part_names_cover_every_row_once_after_a_new_division(mount, shop):
    old = sorted(first_part(mount).parent.glob("*.jsonl"))
    shop.executescript("update items set name = ''; insert into items values (-5, ''), (99999, '')")
    eventually(lambda: sorted(old[0].parent.glob("*.jsonl")) != old)
    assert sum(path.read_bytes().count(b"\n") for path in old) == 20002


def api_at(port):
    resources = [{"name": "issues", "primary_key": "id", "endpoint": {"path": "issues"}}]
    return {"type": "http", "client": {"base_url": f"http://127.0.0.1:{port}/"}, "resources": resources}


@pytest.mark.parametrize("command", [["ls", "untrusted/api/"], ["cat", "untrusted/api/.refresh"]])
def test_a_hung_source_holds_up_no_other_and_yields_to_ctrl_c(shop, make_mount, command):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        mount = make_mount(api=api_at(silent.getsockname()[1]), shop={"type": "database", "url": "shop.db"})
        readers = [subprocess.Popen(["timeout", "-sINT", "30", *command], cwd=mount.path) for _ in range(40)]
        with silent.accept()[0]:
            assert mount.sh("cat untrusted/shop/items/rows/*.jsonl | wc -l") == "20000\n"
            assert all(reader.poll() is None for reader in readers)
            for reader in readers:
                reader.send_signal(2)
            assert all(reader.wait(5) != 0 for reader in readers)


def test_a_source_that_is_down_fails_a_search_loudly(shop, make_mount):
    mount = make_mount(api=api_at(free_port()), shop={"type": "database", "url": "shop.db"})
    done = mount.run("grep -r '\"id\":777,' .")
    assert (done.returncode, done.stdout.count("\n")) == (2, 1)
    assert "untrusted/api/INCOMPLETE--see-README.md: Input/output error" in done.stderr
    assert "FAILING" in (status := mount.sh("cat .status")) and "refused" in status
    assert mount.run("find . -size +0").returncode == 0
    assert mount.run("tar c . | wc -c").returncode == 2


def test_a_table_over_the_walk_limit_is_marked_and_the_smaller_ones_stay(shop, make_mount):
    shop.executescript("create table small (a); insert into small values (1)")
    mount = make_mount(shop={"type": "database", "url": "shop.db", "walk_limit": "1MB"})
    assert mount.sh("cat untrusted/shop/small/rows/*.jsonl") == '{"a":1}\n'
    assert "INCOMPLETE--see-README.jsonl" in mount.run("cat untrusted/shop/items/rows/*.jsonl").stderr
    assert "walk_limit" in mount.sh("cat untrusted/shop/items/README.md")


def test_readers_that_race_for_one_answer_never_see_a_stale_handle(make_mount, tmp_path):
    sqlite3.connect(tmp_path / "a.db").execute("create table t (a)")
    mount = make_mount(db={"type": "database", "url": "a.db"})
    reader = "for i in {1..15}; do cat 'untrusted/db/.sql/select random() r'; done"
    done = mount.run(f"for n in {{1..12}}; do ({reader}) & done | grep -c r")
    assert (done.stdout, done.stderr) == ("180\n", "")
