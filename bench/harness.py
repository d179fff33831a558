"""Timing, interleaved, with every answer checked."""

import os
import re
import shutil
import statistics
import subprocess
import time
from collections import namedtuple
from collections.abc import Callable
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from overlay.config import load_config
from tests.support.trees import Mount

Result = namedtuple("Result", "work rival ratio target")
RESULTS = []


@dataclass
class Contender:
    name: str
    command: str | Callable[[], str]  # A bash script, or a function of the round's own.
    around: Callable[[], AbstractContextManager] = nullcontext  # Set-up for each round, not timed.
    rounds: int = 1000  # Fewer for one that takes very long.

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
    times = [[] for _ in contenders]
    for turn in range(rounds):
        for contender, own in zip(contenders, times, strict=True):
            own += [contender.time(str(expected))] if turn < contender.rounds else []
    our_time, *their_times = map(statistics.median, times)
    for (rival, target), their_time in zip(rivals, their_times, strict=True):
        report(work, _ms(our_time), rival.name, _ms(their_time), our_time / their_time, target)


def report(work, ours, rival, theirs, ratio, target):
    RESULTS.append(Result(work, rival, ratio, target))
    verdict = "" if target is None else f"{target:g}x, {'met' if ratio <= target else 'missed'}"
    print(f"| {work} | {ours} | {rival} | {theirs} | {ratio:.{2 if ratio >= 0.1 else 4}f}x | {verdict} |", flush=True)


def peak_megabytes(mount: Mount):
    """The sum of the peak resident memory of a mount's daemon and its children."""
    wanted = f"overlay.fuse.daemon\0{mount.path}\0".encode()
    [daemon] = [path.parent for path in Path("/proc").glob("[0-9]*/cmdline") if _read(path).endswith(wanted)]
    children = [pid for path in daemon.glob("task/*/children") for pid in _read(path).split()]
    return peak_of([daemon.name, *children])


def peak_of(pids):
    statuses = [_read(Path(f"/proc/{int(pid)}/status")) for pid in pids]
    return sum(int(kb) for status in statuses for kb in re.findall(rb"VmHWM:\s*(\d+)", status)) * 1024 / 1e6


def report_memory(work, megabytes, limit):
    report(work, f"{megabytes:,.0f} MB", "the limit", f"{limit} MB", megabytes / limit, 1)


def report_stalls(during, mount, script):
    """The 99th percentile of listing the root, every 5 ms, while a script runs."""

    def p99(goes_on):
        times = []
        while goes_on(times):
            started = time.perf_counter()
            assert "work" in os.listdir(mount.path)
            times.append(time.perf_counter() - started)
            time.sleep(0.005)
        return statistics.quantiles(times, n=100)[-1]

    idle = p99(lambda times: len(times) < 200)
    with subprocess.Popen(["timeout", "900", "bash", "-c", script], cwd=mount.path) as load:
        busy = p99(lambda times: load.poll() is None)
    assert load.returncode == 0
    report(f"`ls` during {during}, p99", _ms(busy), "idle, plus 10 ms", _ms(idle + 0.01), busy / (idle + 0.01), 1)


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
