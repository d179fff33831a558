"""Public data, installed tools and loopback servers."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
TOOLS = PROJECT / ".tools"

# Database servers refuse to run as root.
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []


def shared(relative):
    """A path in the public test data beside the checkout. Skips without it."""
    return _or_skip(PROJECT.parent / "shared" / relative, "the shared test data is not beside the checkout")


def tool(relative):
    """A program that `scripts/test --all` installs. Skips without it."""
    return _or_skip(TOOLS / relative, "run ./scripts/test --all to install it")


def _or_skip(path, advice):
    if not path.exists():
        pytest.skip(f"{path.name} is missing: {advice}")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, timeout=10):
    """The first true result of `check`."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.05)
    return result


@contextmanager
def serving(command, port, timeout=60, **popen):
    """Run a server until the block ends, which starts once the port answers."""

    def listening():
        assert process.poll() is None, f"{command} exited with {process.returncode}"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([str(word) for word in command], **quiet | popen)
    try:
        eventually(listening, timeout)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(3)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


class Restartable:
    """A server with a `port` and an `is_ready`, which a test may stop for a while."""

    @contextmanager
    def running(self, command, **popen):
        with ExitStack() as self._stack:
            self._serving = lambda: serving(command, self.port, **popen)
            self._start()
            yield self

    @contextmanager
    def stopped(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(30)
        try:
            yield
        finally:
            self._start()

    def _start(self):
        self.process = self._stack.enter_context(self._serving())
        eventually(self.is_ready, 60)
