"""32 mixed clients on changing sources, with every answer checked: `SOAK_MINUTES=30 ./scripts/bench soak`."""

import os
import random
import subprocess
import sys
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

from overlay.config import load_config
from tests.http.support import fault_server
from tests.support.postgres import postgres_server
from tests.support.trees import ctxfs, write_config

from .clients import Client
from .world import World

CLIENTS = 32
HANG_SECONDS = 60
MINUTES = float(os.environ.get("SOAK_MINUTES", 30))

# The daemon as ever, with a thread that tells how many inodes it holds.
DAEMON = """
import gc, sys, threading
from overlay.cli import main
def count():
    from overlay.fuse.operations import Operations
    for _ in sys.stdin:
        [ops] = [each for each in gc.get_objects() if isinstance(each, Operations)]
        print(len(ops.inodes.by_number) + len(ops.plains.by_number), flush=True)
threading.Thread(target=count, daemon=True).start()
main()
"""


class Tally:
    def __init__(self):
        self.done, self.refused, self.wrong = Counter(), Counter(), []
        self.started = {}  # Of each client's running action.
        self.slowest = 0.0

    def drive(self, client, ends):
        while time.monotonic() < ends:
            action = client.choose()
            self.started[client] = began = time.monotonic()
            try:
                action()
                self.done[action.__name__] += 1
            except OSError as error:
                self.refused[f"{action.__name__}: {error.strerror}"] += 1
            except Exception:
                self.wrong.append(traceback.format_exc())
                print(self.wrong[-1][-1500:], file=sys.stderr)
            self.slowest = max(self.slowest, time.monotonic() - began)
            del self.started[client]
            time.sleep(client.pick.expovariate(2))


def megabytes_in(folder):
    return int(subprocess.run(["du", "-sk", folder], capture_output=True).stdout.split()[0]) / 1000


def sample(daemon, config):
    print(file=daemon.stdin, flush=True)
    resident = int(Path(f"/proc/{daemon.pid}/statm").read_text().split()[1]) * 4096 / 1e6
    descriptors, threads = (len(os.listdir(f"/proc/{daemon.pid}/{what}")) for what in ("fd", "task"))
    sizes = f"{megabytes_in(config.cache_dir):.0f} MB | {megabytes_in(config.work_dir):.0f} MB"
    return f"{resident:.0f} MB | {descriptors} | {threads} | {int(daemon.stdout.readline()):,} | {sizes}"


def run(folder):
    with postgres_server() as postgres, fault_server() as api:
        world, tally, top = World(folder, postgres, api), Tally(), folder / "mnt"
        path = write_config(folder, world.sources(), work="work", cache_size="100MB", history_size="20MB")
        command = [sys.executable, "-c", DAEMON, "mount", "--foreground", "-c", path, top]
        daemon = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        daemon.stdout.readline()
        ends = time.monotonic() + MINUTES * 60
        workers = [(tally.drive, Client(top, world, n, random.Random(n)), ends) for n in range(CLIENTS)]
        threads = [threading.Thread(target=f, args=rest, daemon=True) for f, *rest in [(world.churn, ends), *workers]]
        try:
            for thread in threads:
                thread.start()
            print(
                "\n| Minute | Answers | Memory | Descriptors | Threads | Inodes | Cache | `work/` |\n"
                + "|---" * 8
                + "|"
            )
            for tenth in range(1, 11):
                time.sleep(max(0, ends - time.monotonic() - MINUTES * 6 * (10 - tenth)))
                assert time.monotonic() - min([time.monotonic(), *tally.started.values()]) < HANG_SECONDS, (
                    "a client hangs"
                )
                print(
                    f"| {MINUTES * tenth / 10:g} | {tally.done.total():,} | {sample(daemon, load_config(path))} |",
                    flush=True,
                )
            for thread in threads:
                thread.join(HANG_SECONDS)
                assert not thread.is_alive(), "a client hangs"
            print(f"\nRight: {dict(tally.done)}\nFailed loudly: {dict(tally.refused)}\nWrong: {len(tally.wrong)}")
            print(f"Slowest action: {tally.slowest:.1f} s\n{(top / '.errors').read_text()[:3000]}")
            assert not tally.wrong and tally.slowest < HANG_SECONDS
        finally:
            ctxfs("unmount", "--force", top)
            daemon.terminate()
