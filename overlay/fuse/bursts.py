"""Lets pyfuse3 take a run of requests without a turn of trio's scheduler for each.

pyfuse3 takes a lock and waits for the device before every request. Those two checkpoints cost several times what
a warm `open` does. It reaches both through its `trio` attribute, which its own asyncio support also replaces.
"""

import select
import time
from types import SimpleNamespace

import pyfuse3
import trio

from .waiting import Workers

BURST_SECONDS = 0.002  # Other tasks get their turn at least this often.
LINGER_SECONDS = 0.0003  # A walking reader's next request comes within this.


class _Turnstile:
    """A lock with no checkpoint and no queue: whoever comes back first may take it again."""

    def __init__(self) -> None:
        self._is_held = False
        self._waiting = trio.lowlevel.ParkingLot()

    async def __aenter__(self) -> None:
        while self._is_held:
            await self._waiting.park()
        self._is_held = True

    async def __aexit__(self, *error: object) -> None:
        self._is_held = False
        if self._waiting:
            self._waiting.unpark()


def enable(workers: Workers) -> None:
    """It lingers only while no request waits for a worker, so that it delays nobody."""
    burst_ends = 0.0

    async def wait_readable(fd: int) -> None:
        nonlocal burst_ends
        if time.monotonic() > burst_ends or not select.select([fd], [], [], LINGER_SECONDS * workers.are_idle())[0]:
            workers.device = [fd]
            await trio.lowlevel.wait_readable(fd)
            burst_ends = time.monotonic() + BURST_SECONDS

    lowlevel = SimpleNamespace(**vars(trio.lowlevel) | {"wait_readable": wait_readable})
    vars(pyfuse3)["trio"] = SimpleNamespace(**vars(trio) | {"Lock": _Turnstile, "lowlevel": lowlevel})
