"""A bounded set of connections."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from overlay.contract import SourceError, check_cancelled, on_cancel

from .dialect import STATEMENT_SECONDS, Session


class Pool:
    def __init__(self, connect: Callable[[], Session], size: int) -> None:
        self._connect = connect
        self._slots = threading.Semaphore(size)
        self._lock = threading.Lock()
        self._idle: list[Session] = []
        self._busy: set[Session] = set()
        self._closed = False

    @contextmanager
    def session(self, seconds: float = STATEMENT_SECONDS) -> Iterator[Session]:
        """A session that is ready to read, and whose statements may take `seconds` each."""
        with self._slot():
            while True:
                with self._lock:
                    idle = self._idle.pop() if self._idle else None
                session, began = idle or self._connect(), False
                try:
                    with self._lent(session), on_cancel(session.interrupt), session.reading(seconds):
                        began = True
                        yield session
                    return
                except SourceError:
                    if began or not idle:  # Otherwise the server dropped it while it was idle.
                        raise
                    check_cancelled()

    def close(self) -> None:
        with self._lock, ExitStack() as closing:
            self._closed = True
            while self._idle:
                closing.callback(self._idle.pop().close)
            for session in self._busy:
                session.interrupt()

    @contextmanager
    def _slot(self) -> Iterator[None]:
        deadline = time.monotonic() + STATEMENT_SECONDS
        while not self._slots.acquire(timeout=0.05):
            check_cancelled()
            if time.monotonic() > deadline:
                raise SourceError("every connection stayed busy", "Try again, or raise max_connections.")
        try:
            yield
        finally:
            self._slots.release()

    @contextmanager
    def _lent(self, session: Session) -> Iterator[None]:
        """Takes the session back afterwards, and keeps it only if all went well."""
        sound = False
        try:
            with self._lock:
                if self._closed:
                    raise SourceError("the source is closed")
                self._busy.add(session)
            yield
            sound = True
        finally:
            with self._lock:
                self._busy.discard(session)
                if keep := sound and session.reusable and not self._closed:
                    self._idle.append(session)
            if not keep:
                session.close()
