"""Stops blocking work when its reader has pressed Ctrl-C or its deadline has passed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

from .errors import SourceError

T = TypeVar("T")


class Cancelled(SourceError):
    """Nobody waits for this work any more."""


class Job:
    """Work done for one reader, which another thread may cancel."""

    def __init__(self) -> None:
        self.cancelled = False
        self.stoppers: list[Callable[[], object]] = []
        self.lock = threading.Lock()

    def run(self, work: Callable[[], T]) -> T:
        token = _current.set(self)
        try:
            check_cancelled()
            return work()
        finally:
            _current.reset(token)

    def cancel(self) -> None:
        with self.lock:
            self.cancelled = True
            for stop in self.stoppers:
                with suppress(Exception):  # The work may have ended by itself just now.
                    stop()


_current: ContextVar[Job | None] = ContextVar("job", default=None)


def check_cancelled() -> None:
    """Raise if the reader has gone. Call it between the steps of a long loop."""
    if (job := _current.get()) and job.cancelled:
        raise Cancelled("the read was cancelled")


@contextmanager
def on_cancel(stop: Callable[[], object]) -> Iterator[None]:
    """Have `stop` called from another thread if the reader goes while the block runs, and never after it."""
    job = _current.get() or Job()
    with job.lock:
        check_cancelled()
        job.stoppers.append(stop)
    try:
        yield
    except Exception:
        check_cancelled()
        raise
    finally:
        with job.lock:
            job.stoppers.remove(stop)


@contextmanager
def time_limit(seconds: float, error: SourceError) -> Iterator[None]:
    """Cancel the block's work after so long, and raise `error` in place of however it then fails."""
    if seconds > threading.TIMEOUT_MAX:
        yield
        return
    job = Job()
    timer = threading.Timer(seconds, job.cancel)
    timer.daemon = True
    with on_cancel(job.cancel):
        token = _current.set(job)
        timer.start()
        try:
            yield
        except Exception:
            if job.cancelled:
                raise error from None
            raise
        finally:
            timer.cancel()
            _current.reset(token)
