"""Runs the tree's blocking calls off the loop, until they end, time out or lose their reader."""

import errno
import signal
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

import trio
from pyfuse3 import FUSEError

from overlay.contract import SourceError
from overlay.contract.cancel import Job
from overlay.tree import Entry

T = TypeVar("T")

THREADS_PER_SOURCE = 24
POLL = 0.1

# Harmless signals such as SIGCHLD must not fail a read. The kernel shows any fatal one as SIGKILL.
_STOP_SIGNALS = sum(
    1 << (s - 1) for s in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGTERM)
)


def is_interrupted(pid: int) -> bool:
    """pyfuse3 does not pass on the kernel's interrupts, so look at the caller's pending signals."""
    try:
        with open(f"/proc/{pid}/status", "rb") as file:
            status = dict(line.partition(b":")[::2] for line in file)
    except OSError:
        return False
    pending = int(status[b"SigPnd"], 16) | int(status[b"ShdPnd"], 16)
    return bool(pending & ~int(status[b"SigBlk"], 16) & _STOP_SIGNALS)


class Workers:
    """Each source has threads of its own, so that one which hangs holds up no other."""

    def __init__(self) -> None:
        self._slots: defaultdict[str, trio.Semaphore] = defaultdict(lambda: trio.Semaphore(THREADS_PER_SOURCE))
        self._running = 0

    def are_idle(self) -> bool:
        return not self._running

    async def run(self, entry: Entry, pid: int, work: Callable[[], T]) -> T:
        job, done, slots = Job(), trio.Event(), self._slots[entry.lane]
        deadline = trio.current_time() + entry.deadline
        token = trio.lowlevel.current_trio_token()
        results = []

        def finish(result: object) -> None:
            results.append(result)
            self._running -= 1
            slots.release()
            done.set()

        def deliver(result: object) -> None:
            try:
                token.run_sync_soon(finish, result)
            except trio.RunFinishedError:
                return

        started = False
        while not done.is_set():
            with trio.move_on_after(POLL):
                if not started:
                    if slots.value:  # With no checkpoint, at which the loop would linger for a request.
                        slots.acquire_nowait()
                    else:
                        await slots.acquire()
                    trio.lowlevel.start_thread_soon(lambda: job.run(work), deliver)
                    started, self._running = True, self._running + 1
                await done.wait()
                break
            if is_interrupted(pid):
                _cancel(job)
                raise FUSEError(errno.EINTR)
            if trio.current_time() > deadline:
                _cancel(job)
                late = SourceError(f"no answer within {entry.deadline:.0f} s", "See .status, and try again.")
                entry.scope.stores.errors.record(entry.path, late)
                raise FUSEError(errno.ETIMEDOUT)
        value: T = results[0].unwrap()  # type: ignore[attr-defined]
        return value


def _cancel(job: Job) -> None:
    trio.lowlevel.start_thread_soon(job.cancel, lambda result: None)
