import os
import pty
import signal
import subprocess

from tests.support.trees import BIN, Mount, ctxfs, write_config


def test_status_under_run_needs_no_credentials(config):
    write_config(config.parent, {"shop": {"type": "database", "url": "${SHOP_URL}"}})
    done = ctxfs("run", "-c", config, BIN / "ctxfs", "status", env=os.environ | {"SHOP_URL": "shop.db"})
    assert done.returncode == 0 and "untrusted/shop: " in done.stdout, done.stderr


def test_status_tells_of_the_config_that_was_named_and_fails_only_for_a_source(config, tmp_path):
    with Mount(config, "FAILING") as mount:
        assert ctxfs("status", "-c", config).returncode == 0
        assert f"Mounted on {mount.path}" in ctxfs("status", cwd=tmp_path / "docs").stdout
        done = ctxfs("status", "-c", tmp_path / "typo.yaml")
        assert done.returncode == 1 and "typo.yaml" in done.stderr
        (tmp_path / "shop.db").unlink()
        mount.sh("ls untrusted/shop")
        assert ctxfs("status", "-c", config).returncode == 1


def test_run_leaves_ignored_just_the_signals_that_were(config):
    command = ["nohup", BIN / "ctxfs", "run", "-c", config, "grep", "SigIgn", "/proc/self/status"]
    mask = int(subprocess.check_output(command, timeout=60).split()[1], 16)
    signals = (signal.SIGHUP, signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ)
    assert [each for each in signals if mask >> (each - 1) & 1] == [signal.SIGHUP]


def test_mount_takes_a_config_or_sources_but_not_both(config, tmp_path):
    done = ctxfs("mount", "-c", config, "--source", tmp_path / "shop.db", tmp_path / "docs")
    assert done.returncode == 2 and "-c and --source" in done.stderr


def test_ls_sends_no_escapes_to_a_terminal(config, tmp_path):
    (tmp_path / "docs/a\x1b[2J\nb").touch()
    terminal, stdout = pty.openpty()
    subprocess.run([BIN / "ctxfs", "ls", "-c", config, "trusted/docs"], stdout=stdout, check=True, timeout=60)
    os.close(stdout)
    with open(terminal, "rb") as shown:
        assert b"'a<U+001B>[2J<U+000A>b'\r\n" in [shown.readline() for _ in range(4)]
    assert "\na\x1b[2J\nb\n" in ctxfs("ls", "-c", config, "trusted/docs").stdout
