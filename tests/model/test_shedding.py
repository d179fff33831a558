"""A long walk must not leave the kernel and the daemon holding every inode."""

import os
import subprocess

from tests.support.machine import eventually
from tests.support.trees import write_config

from .readers import mount_reader


def test_a_walk_is_shed_but_not_an_open_file_or_a_shells_folder(tmp_path):
    paths = [f"{folder}/{file}" for folder in range(20) for file in range(5)]
    for path in paths:
        (tmp_path / "files" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "files" / path).write_text(path)
    config = write_config(tmp_path, {"files": {"type": "files", "path": "files", "ttl": "1h"}})
    with mount_reader(config, max_inodes=40) as reader:
        top, pipe = reader.top / "untrusted/files", subprocess.PIPE
        script = "read; /bin/pwd; cat 3"
        shell = subprocess.Popen(["bash", "-c", script], cwd=top / "0", stdin=pipe, stdout=pipe, text=True)
        with shell, open(top / "1/1") as held:
            numbers = {path: os.stat(top / path).st_ino for path in paths}

            # A file that was forgotten comes back with a new number.
            eventually(lambda: sum(os.stat(top / path).st_ino != numbers[path] for path in paths) >= 50, 60)
            assert held.read() == "1/1"
            assert shell.communicate("\n", 30)[0] == f"{top}/0\n0/3"
        assert [(top / path).read_text() for path in paths] == paths
