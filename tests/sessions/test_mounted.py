"""The archive as an agent meets it."""

import subprocess
import sys
import time

from tests.support.machine import eventually
from tests.support.trees import Mount, ctxfs, open_tree, write_config

from .support import SESSION, calls, lines, result, says, user

PATH = f"untrusted/history/{SESSION}"


def config_for(archive):
    return write_config(archive.folder.parent, {"history": {"type": "sessions", "paths": [str(archive.folder)]}})


def test_paths_and_hits_outlive_the_original(archive):
    reply = says("the zebra setting is 42")
    original = archive.append(user("tune it"), reply)
    with Mount(config_for(archive)) as mount:
        hit = mount.sh("cat .search/zebra").split("\n")[1].split()[0]
    original.unlink()
    with Mount(config_for(archive)) as mount:
        assert hit in mount.sh("cat .search/zebra")
        path, line = hit.split(":")
        assert "zebra setting is 42" in mount.sh(f"sed -n {line}p {path}")
        assert "zebra setting" in mount.sh(f"cat $(cat .locate/{reply['uuid']})")
        assert mount.sh("cat .locate/9534b902") == f"{PATH}-tune-it\n"
        query = "select path, page from history.messages where text like '%zebra%'"
        for path in mount.sh(f'cat ".sql/{query}"').split()[1].split(","):
            assert "zebra setting" in mount.sh(f"cat {path}")


def test_a_hint_recovers_a_detail_among_a_thousand_sessions(archive):
    for index in range(1000):
        name, is_wanted = f"{index:08}", index == 617
        log = "step ok\n" * 300 + ("warmup diverged: NaN loss\nconfig lr=3.7e-4\n" if is_wanted else "warmup fine\n")
        records = [user(f"run experiment {index}"), calls("a", "Bash", command="train"), result("a", log), says("done")]
        archive.append(*(one | {"sessionId": name, "cwd": f"/p{index % 7}"} for one in records), name=f"{name}.jsonl")
    with Mount(config_for(archive)) as mount:
        eventually(lambda: "INCOMPLETE" not in mount.sh("cat .search/done"), 60)
        hits = mount.sh("cat .search/'warmup diverged'")
        path, line = hits.split("\n")[1].split()[0].split(":")
        detail = mount.sh(f"sed -n '{line},+3p' {path}")
    assert "lr=3.7e-4" in detail
    assert len(hits + detail) < 4000


def test_a_mount_sees_growth_within_a_second_and_notices_forgetting(archive):
    archive.append(user("zebra"))
    with Mount(config := config_for(archive)) as mount:
        assert PATH in mount.sh("cat .search/zebra")
        archive.append(calls("a", "Bash", command="make"), result("a", "okapi\n" * 999))
        time.sleep(1)
        assert mount.sh(f"grep -c okapi {PATH}/.messages/3.md") == "999\n"
        assert "live session" in mount.sh("cat .search/okapi")
        assert ctxfs("forget", "-c", config, "9534b902").returncode == 0
        eventually(lambda: mount.run(f"cat {PATH}/001.md").returncode, 3)
        assert PATH not in mount.sh("cat .search/zebra")


def test_a_500_mb_session_and_a_5_mb_line_need_little_memory(archive):
    path = archive.append(user("long line " * 500_000))
    body = lines(result("a", "a line of a build log, much like the others\n" * 6000) | {"uuid": "ID"})
    with path.open("ab") as file:
        for index in range(500_000_000 // len(body) + 1):
            file.write(body.replace(b'"ID"', b'"%d"' % index, 1))
    script = (
        "import resource, sys; from overlay.cli import main\n"
        "try: main(['cat', '-c', sys.argv[1], 'untrusted/history/.refresh'])\n"
        "finally: own = int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]);"
        " print(own + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run([sys.executable, "-c", script, config_for(archive)], capture_output=True, check=True)
    path.unlink()
    assert int(done.stdout.split()[-1]) < 150_000  # KiB.
    with open_tree(config_for(archive)) as tree:
        sizes = [len(tree.bytes(f"{PATH}/{name}")) for name in tree.ls(PATH) if name[0].isdigit()]
        assert f"{index + 2:04}-result.txt" in tree.ls(f"{PATH}/outputs")
    assert max(sizes) <= 32_000
    assert sum(sizes) > 5_000_000


def test_readme_commands_run_as_printed(archive):
    archive.append(user("one"), calls("a", "Bash", command="make"), result("a", "ok"))
    with Mount(config_for(archive)) as mount:
        readmes = mount.sh(f"cat untrusted/history/README.md {PATH}/README.md")
        commands = [line for line in readmes.split("\n") if "  # " in line]
        assert len(commands) >= 6
        assert all(mount.sh(command) for command in commands)
