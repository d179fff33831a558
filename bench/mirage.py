"""The peer: Mirage 0.0.8 on a real mount, with its caps lifted."""

import shlex
import subprocess
from contextlib import contextmanager

from tests.support.machine import TOOLS, shared


def command(kind, directory, target):
    words = [TOOLS / "mirage/bin/python", shared("bench/mirage_mount.py"), kind, directory, target, "--uncapped"]
    return list(map(str, words))


@contextmanager
def mirage(kind, directory, target):
    with subprocess.Popen(command(kind, directory, target), stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"mounted")
            yield process
        finally:
            process.terminate()


def launch_script(kind, directory, target, then):
    """It leaves Mirage running, with its pid in a file beside the mount."""
    start = shlex.join(command(kind, directory, target))
    return f"exec 3< <(exec {start} 2>/dev/null); echo $! > {directory}.pid; read <&3; {then}"
