"""The request budget, and the waits that an API asks for."""

import math
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path

from overlay.contract import SourceError

from ..config.client import Rate
from ..records import time_of

MAX_WAIT = 2 * 3600
_QUOTAS = ("x-ratelimit-", "x-ratelimit-requests-", "x-ratelimit-complexity-", "x-rate-limit-", "ratelimit-")


class Pacer:
    """Lasts as long as the source. A wait is kept in `note`, for other processes too."""

    def __init__(self, rate: Rate, note: Path, stopped: threading.Event) -> None:
        self.rate, self.note, self.stopped = rate, note, stopped
        self.sent: deque[float] = deque(maxlen=rate.limit)
        self.not_before = 0.0  # This and the next are on the monotonic clock.
        self.waiting_until = 0.0

    def noted_wait(self) -> float:
        with suppress(OSError, ValueError):
            began, seconds = map(float, self.note.read_text().split())
            if (passed := time.time() - began) >= 0:  # Otherwise the clock has been set back.
                return min(seconds - passed, MAX_WAIT)
        return 0

    def recall(self) -> None:
        self.not_before = max(self.not_before, time.monotonic() + self.noted_wait())

    def hold_off(self, seconds: float) -> None:
        seconds = min(seconds, MAX_WAIT)
        self.not_before = time.monotonic() + seconds
        with suppress(OSError):
            self.note.write_text(f"{time.time()} {seconds}")

    def delay(self) -> float:
        budget_free_at = self.sent[0] + self.rate.interval if len(self.sent) == self.rate.limit else 0
        return max(self.not_before, budget_free_at) - time.monotonic()

    def take_turn(self) -> None:
        if (delay := self.delay()) > 0:
            self.hold_off(delay)
            self.waiting_until = time.monotonic() + delay
            if self.stopped.wait(delay):
                raise SourceError("the source was closed")
        self.sent.append(time.monotonic())


def server_time(headers: Mapping[str, str]) -> float:
    return _http_date(headers.get("date", "")) or time.time()


def retry_after(headers: Mapping[str, str]) -> float | None:
    return _seconds_until(headers.get("retry-after"), headers)


def until_reset(headers: Mapping[str, str]) -> float | None:
    """How long until a quota that is spent comes back."""
    spent = [quota for quota in _QUOTAS if headers.get(f"{quota}remaining") == "0"]
    return max(filter(None, (_seconds_until(headers.get(f"{quota}reset"), headers) for quota in spent)), default=None)


def _seconds_until(text: str | None, headers: Mapping[str, str]) -> float | None:
    """APIs give a span in seconds, or a moment: epoch seconds or milliseconds, ISO 8601, or an HTTP date."""
    moment = text and (time_of(text) if time_of(text) is not None else _http_date(text))
    if not isinstance(moment, float) or not math.isfinite(moment):
        return None
    return moment if moment < 1e9 else max(0.0, moment - server_time(headers))


def _http_date(text: str) -> float | None:
    try:
        return parsedate_to_datetime(text).timestamp()
    except (ValueError, OverflowError):
        return None
