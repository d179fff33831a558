"""Two ways to read a config's tree: in this process, and through a real mount."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

BIN = Path(sys.executable).parent


def write_config(folder, sources, **top):
    path = folder / "mounts.yaml"
    path.write_text(yaml.safe_dump({"sources": sources, **top}, sort_keys=False))
    return path


def ctxfs(*arguments, **options):
    command = [BIN / "ctxfs", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


class Reader:
    """Reads a tree by path. A failed read raises SourceError, and a missing path NotFound."""

    def __init__(self, tree):
        self.tree = tree

    def ls(self, path=""):
        return list(self.tree.resolve(path).listing().entries)

    def bytes(self, path):
        return b"".join(self.tree.resolve(path).stream())

    def cat(self, path):
        return self.bytes(path).decode()

    def walk(self, path=""):
        """The path of every file below."""
        for name, entry in self.tree.resolve(path).listing().entries.items():
            below = f"{path}/{name}".lstrip("/")
            yield from self.walk(below) if entry.is_folder else [below]


@contextmanager
def open_tree(config_path):
    from overlay.config import load_config
    from overlay.tree import Tree

    with Tree(load_config(config_path)) as tree:
        yield Reader(tree)


class Mount:
    def __init__(self, config_path, name="mnt"):
        self.config = config_path
        self.path = config_path.parent / name

    def __enter__(self):
        if not os.access("/dev/fuse", os.R_OK | os.W_OK):
            pytest.skip("FUSE is not available")
        mounted = ctxfs("mount", "-c", self.config, self.path)
        assert mounted.returncode == 0, mounted.stderr
        return self

    def __exit__(self, *error):
        unmounted = ctxfs("unmount", self.path)
        assert unmounted.returncode == 0, unmounted.stderr

    def run(self, script, timeout=60):
        """Run a bash script from the tree's root."""
        command = [
            "timeout",
            "-k2",
            str(timeout),
            "bash",
            "-o",
            "pipefail",
            "-c",
            f'cd "$0"\n{script}',
            self.path,
        ]
        path = f"{BIN}:{os.environ['PATH']}"
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=os.environ | {"PATH": path}
        )

    def sh(self, script, timeout=60):
        """The output of a script that must succeed."""
        done = self.run(script, timeout)
        assert done.returncode == 0, f"{script}\nexit {done.returncode}: {done.stdout[-1000:]}{done.stderr}"
        return done.stdout
