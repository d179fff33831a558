"""Starts, lends and kills the processes that run DuckDB."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from overlay.config import SqlLimits
from overlay.contract import QueryError, check_cancelled, make_private, on_cancel

from .protocol import DATA, FAILED, IDLE_SECONDS, Request

MAX_CHILDREN = 4
MAX_SPILL = 8 * 2**30
_ASK_FOR_LESS = "Filter or aggregate, or raise sql.memory_limit."


class Refused(QueryError):
    """DuckDB's own error. The child is fit for more work."""


class Child:
    def __init__(self, cache_dir: Path, limits: SqlLimits) -> None:
        make_private(cache_dir)
        self.limits = limits
        self.scratch = Path(tempfile.mkdtemp(dir=cache_dir, prefix="sql-"))
        self.last_used = time.monotonic()
        arguments = [str(self.scratch), str(int(limits.memory_limit)), str(MAX_SPILL)]
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "overlay.sql.child", *arguments],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={"PYTHONPATH": os.pathsep.join(sys.path), "HOME": str(self.scratch), "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
            )
        self._line = Connection(ours.detach())

    def ask(self, request: Request, chunks: Iterable[bytes] | None = None) -> Iterator[bytes]:
        try:
            self._line.send_bytes(msgspec.json.encode(request))
            if chunks is not None:
                for chunk in filter(None, chunks):
                    self._line.send_bytes(chunk)
                self._line.send_bytes(b"")
            while (frame := self._line.recv_bytes()).startswith(DATA):
                yield frame[1:]
        except (EOFError, ConnectionError):
            check_cancelled()
            raise self._out_of_memory("DuckDB's process ended, most likely at") from None
        if frame.startswith(FAILED):
            message = frame[1:].decode()
            if message.startswith("Out of Memory") and "max_temp_directory_size" in message:
                limit = f"{MAX_SPILL / 2**20:,.0f} MiB"
                raise QueryError(f"the query was stopped at the limit of {limit} spilled to disk", _ASK_FOR_LESS)
            if message.startswith("Out of Memory") or "bad_alloc" in message:
                raise self._out_of_memory("the query was stopped at")
            raise Refused(message) if chunks is None else QueryError(message)

    def is_fit(self) -> bool:
        is_recent = time.monotonic() - self.last_used < IDLE_SECONDS - 10
        return is_recent and self._process.poll() is None and self.scratch.exists()

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._line.close()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _out_of_memory(self, what: str) -> QueryError:
        limit = f"{self.limits.memory_limit / 2**20:,.0f} MiB"
        return QueryError(f"{what} the memory limit of {limit}", _ASK_FOR_LESS)


class Children:
    """One finished child is kept, because starting one takes a fifth of a second."""

    def __init__(self, cache_dir: Path, limits: SqlLimits) -> None:
        self.cache_dir, self.limits = cache_dir, limits
        self._slots = threading.Semaphore(MAX_CHILDREN)
        self._lock = threading.Lock()
        self._spare: Child | None = None

    @contextmanager
    def borrow(self) -> Iterator[Child]:
        while not self._slots.acquire(timeout=0.05):
            check_cancelled()
        child, is_sound = self._swap_spare(None), False
        try:
            if child and not child.is_fit():
                child.close()
                child = None
            child = child or Child(self.cache_dir, self.limits)
            with on_cancel(child.kill):
                yield child
            is_sound = True
        except Refused:
            is_sound = True
            raise
        finally:
            if child and is_sound:
                child.last_used = time.monotonic()
                child = self._swap_spare(child)
            if child:
                child.close()
            self._slots.release()

    def close(self) -> None:
        if child := self._swap_spare(None):
            child.close()

    def _swap_spare(self, child: Child | None) -> Child | None:
        with self._lock:
            self._spare, child = child, self._spare
        return child
