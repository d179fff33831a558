import json
import os
import pty
import select
import subprocess
from concurrent.futures import ThreadPoolExecutor

from overlay.config import load_config
from tests.support.trees import BIN, Mount, ctxfs

from .conftest import three_sources


def test_read_commands_give_structure_beside_a_mount_and_each_other(config):
    def run(words):
        done = ctxfs(*words, "--json", "-c", config)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    ctxfs("stash", "-c", config, "a.txt", input="stashed\n")
    commands = [
        ["ls", "untrusted/shop"],
        ["cat", "trusted/docs/guide.txt"],
        ["sql", "select note, 123456789012345678901234567890 + range as n from shop.orders, range(2) order by 2"],
        ["search", "zebra"],
        ["locate", "9534b902"],
        ["status"],
        ["manifest"],
    ]
    with Mount(config) as mount, ThreadPoolExecutor(7) as pool:
        ls, cat, sql, search, locate, status, manifest = pool.map(run, commands)
        hit = search["hits"][0]
        assert "zebra" in mount.sh(f"sed -n {hit['line']}p {hit['path']}")
    assert [(each["name"], each["trust"]) for each in ls["entries"]][1:] == [("orders", "untrusted")]
    assert (cat["text"], cat["trust"]) == ("the owner's words\n", "trusted")
    assert sql["rows"][1] == {"note": "a/b", "n": 123456789012345678901234567891} and "shop.db" in sql["origin"]
    assert hit["path"].startswith(locate["matches"][0]["path"]) and hit["trust"] == "untrusted"
    assert status["mounts"] == [str(mount.path)] and status["sources"][0]["state"] == "ok"
    assert [(file["path"], file["trust"]) for file in manifest["files"]] == [("work/a.txt", "untrusted")]


def test_ls_of_an_incomplete_directory_is_loud(tmp_path):
    config = three_sources(tmp_path, big={"type": "database", "url": "shop.db", "walk_limit": 1})
    done = ctxfs("ls", "-c", config, "untrusted/big/orders/rows")
    assert done.returncode == 1 and "walk_limit" in done.stderr and "README.md" in done.stdout


def test_a_terminal_sees_progress(tmp_path):
    config = three_sources(tmp_path)
    terminal, stderr = pty.openpty()
    with load_config(config).sources[2].source.context.sole_writer():
        process = subprocess.Popen([BIN / "ctxfs", "ls", "-c", config, "untrusted/history"], stderr=stderr)
        shown = os.read(terminal, 999) if select.select([terminal], [], [], 20)[0] else b""
    assert process.wait(30) == 0 and b"history: " in shown
    os.close(terminal)
    os.close(stderr)
