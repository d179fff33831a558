"""Runs the tree's blocking calls off the loop, until they end, time out or lose their reader."""

import errno
import os
import select
import signal
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import trio
from outcome import Outcome
from pyfuse3 import FUSEError

from overlay.contract import SourceError
from overlay.contract.cancel import Job
from overlay.tree import Entry

T = TypeVar("T")

THREADS_PER_SOURCE = 24
POLL = 0.1
WATCH_SECONDS = 0.005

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
        self.device: list[int] = []  # The kernel's descriptor, once it is known.
        self._slots: defaultdict[str, trio.Semaphore] = defaultdict(lambda: trio.Semaphore(THREADS_PER_SOURCE))
        self._running = 0
        self._bell = os.eventfd(0, os.EFD_CLOEXEC)
        self._handover = threading.Lock()

    def are_idle(self) -> bool:
        return not self._running

    async def run(self, entry: Entry, pid: int, work: Callable[[], T]) -> T:
        job, done, slots = Job(), trio.Event(), self._slots[entry.lane]
        deadline = trio.current_time() + entry.deadline
        token = trio.lowlevel.current_trio_token()
        results: list[Outcome[T]] = []
        is_watched = self.are_idle()  # Then the loop stays for a quick result, which is far cheaper than a task switch.

        def finish() -> None:
            self._running -= 1
            slots.release()
            done.set()

        def deliver(result: Outcome[T]) -> None:
            with self._handover, suppress(trio.RunFinishedError):
                results.append(result)
                if is_watched:
                    os.eventfd_write(self._bell, 1)
                else:
                    token.run_sync_soon(finish)

        async def until(event: Callable[[], Awaitable[None]]) -> None:
            while True:
                with trio.move_on_after(POLL):
                    return await event()
                _give_up_if_due(job, entry, pid, deadline)

        try:
            slots.acquire_nowait()
        except trio.WouldBlock:
            is_watched = False
            await until(slots.acquire)
        self._running += 1
        trio.lowlevel.start_thread_soon(lambda: job.run(work), deliver)
        if is_watched:
            select.select([self._bell, *self.device], [], [], WATCH_SECONDS)  # Any other request ends the stay.
            with self._handover:
                is_watched = False
                if results:
                    os.eventfd_read(self._bell)
                    finish()
        if not done.is_set():
            await until(done.wait)
        return results[0].unwrap()


def _give_up_if_due(job: Job, entry: Entry, pid: int, deadline: float) -> None:
    if is_interrupted(pid):
        _cancel(job)
        raise FUSEError(errno.EINTR)
    if trio.current_time() > deadline:
        _cancel(job)
        late = SourceError(f"no answer within {entry.deadline:.0f} s", "See .status, and try again.")
        entry.scope.stores.errors.record(entry.path, late)
        raise FUSEError(errno.ETIMEDOUT)


def _cancel(job: Job) -> None:
    trio.lowlevel.start_thread_soon(job.cancel, lambda result: None)
