"""Timing, interleaved, with every answer checked."""

import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from overlay.config import load_config
from tests.support.trees import Mount


@dataclass
class Contender:
    name: str
    command: str | Callable[[], str]  # A bash script, or a function of the round's own.
    around: Callable[[], AbstractContextManager] = nullcontext  # Set-up for each round, not timed.

    def time(self, expected):
        with self.around():
            script = self.command() if callable(self.command) else self.command
            started = time.perf_counter()
            done = subprocess.run(["timeout", "900", "bash", "-o", "pipefail", "-c", script], capture_output=True)
            seconds = time.perf_counter() - started
        answer = done.stdout.decode().strip()
        assert done.returncode == 0 and answer == expected, f"{self.name}: {answer[:200]!r} {done.stderr[-500:]}"
        return seconds


def race(work, ours, *rivals, expected, rounds=5):
    """Each rival is a contender and the ratio to it that we aim for. The figures are medians."""
    contenders = [ours, *(rival for rival, _ in rivals)]
    times = zip(*([contender.time(str(expected)) for contender in contenders] for _ in range(rounds)), strict=True)
    our_time, *their_times = map(statistics.median, times)
    for (rival, target), their_time in zip(rivals, their_times, strict=True):
        report(work, _ms(our_time), rival.name, _ms(their_time), our_time / their_time, target)


def report(work, ours, rival, theirs, ratio, target):
    verdict = "" if target is None else f"{target:g}x, {'met' if ratio <= target else 'missed'}"
    print(f"| {work} | {ours} | {rival} | {theirs} | {ratio:.2f}x | {verdict} |", flush=True)


def peak_megabytes(mount: Mount):
    """The sum of the peak resident memory of a mount's daemon and its children."""
    wanted = f"overlay.fuse.daemon\0{mount.path}\0".encode()
    [daemon] = [path.parent for path in Path("/proc").glob("[0-9]*/cmdline") if _read(path).endswith(wanted)]
    children = [pid for path in daemon.glob("task/*/children") for pid in _read(path).split()]
    statuses = [_read(Path(f"/proc/{int(pid)}/status")) for pid in [daemon.name, *children]]
    return sum(int(kb) for status in statuses for kb in re.findall(rb"VmHWM:\s*(\d+)", status)) * 1024 / 1e6


def report_memory(work, megabytes, limit):
    report(work, f"{megabytes:,.0f} MB", "the limit", f"{limit} MB", megabytes / limit, 1)


def _read(path):
    try:
        return path.read_bytes()
    except OSError:  # The process has ended.
        return b""


def _ms(seconds):
    return f"{seconds * 1000:,.0f} ms" if seconds >= 0.01 else f"{seconds * 1000:.1f} ms"


@contextmanager
def cold(mount: Mount):
    """A new mount with an empty cache."""
    shutil.rmtree(load_config(mount.config).cache_dir, ignore_errors=True)
    with mount:
        yield


@contextmanager
def without(*folders):
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    yield


@contextmanager
def bindfs(source, target):
    target.mkdir(exist_ok=True)
    subprocess.run(["bindfs", "--no-allow-other", source, target], check=True)
    try:
        yield
    finally:
        subprocess.run(["fusermount3", "-u", target], check=True)
