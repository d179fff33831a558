"""Work that may never end, such as a read of a stuck mount."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Attempt(Generic[T]):
    """Starts at once. Unlike an executor's thread, it does not hold up the process's exit."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._outcome: T | Exception = TimeoutError("no answer in time")
        self._thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._outcome = work()
        except Exception as error:
            self._outcome = error

    def result(self, seconds: float) -> T:
        """Raises what the work raised, or TimeoutError."""
        self._thread.join(max(seconds, 0))
        if isinstance(outcome := self._outcome, Exception):
            raise outcome
        return outcome
