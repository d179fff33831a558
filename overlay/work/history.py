"""Earlier versions, as `.history/<path>/<time><extension>`."""

import os
import re
import shutil
import stat
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

from .directory import HISTORY, PRIVATE, Directory, Place
from .marks import add_origins, origins_of

_OVERHEAD = 8192  # A version takes a block, and often a folder.
_SCRATCH = re.compile(r".*(-journal|-wal|-shm|\.sw[a-px]|\.pyc)")


class History:
    def __init__(self, directory: Directory, budget: int) -> None:
        self.directory, self.budget = directory, budget
        self._room = 0  # What may be added before the size is measured again.
        self._sweeping = threading.Lock()

    def wants(self, place: Place, status: os.stat_result) -> bool:
        is_scratch = ".git" in place or _SCRATCH.fullmatch(place[-1])
        return stat.S_ISREG(status.st_mode) and 0 < status.st_size <= self.budget - _OVERHEAD and not is_scratch

    def keep(self, place: Place, origins: list[str], *, is_leaving: bool) -> None:
        """A file that is about to lose its only name is linked, which costs nothing. Any other is copied."""
        with (
            self.directory.open(place) as source,
            self.directory.folder((HISTORY, *place), make=True) as versions,
        ):
            status = os.fstat(source)
            name = datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ") + os.path.splitext(place[-1])[1][:32]
            if is_leaving and status.st_nlink == 1:
                add_origins(source, origins)
                with self.directory.folder(place[:-1]) as folder:
                    os.link(place[-1], name, src_dir_fd=folder, dst_dir_fd=versions, follow_symlinks=False)
            else:
                self._copy(source, [*origins_of(source), *origins], versions, name)
        self._room -= status.st_size + _OVERHEAD
        if self._room < 0 and self._sweeping.acquire(blocking=False):
            self._room = self.budget // 20
            threading.Thread(target=self._sweep, name="history").start()

    def _copy(self, source: int, origins: list[str], versions: int, name: str) -> None:
        status, draft = os.fstat(source), f"draft-{os.urandom(8).hex()}"
        with self.directory.folder((PRIVATE,), make=True) as private:
            fd = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, status.st_mode & 0o777 | 0o600, dir_fd=private)
            try:
                with open(fd, "wb") as copy, open(source, "rb", closefd=False) as original:
                    add_origins(fd, origins)
                    shutil.copyfileobj(original, copy, 2**20)
                os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns), dir_fd=private)
                os.rename(draft, name, src_dir_fd=private, dst_dir_fd=versions)
            except BaseException:
                os.unlink(draft, dir_fd=private)
                raise

    def _sweep(self) -> None:
        """The old and large go first, so that one big file does not push out a thousand notes."""
        try:
            now = time.time()
            sizes = [
                (status.st_size + _OVERHEAD, max(now - status.st_ctime, 0.001), place)
                for place, status in self.directory.files((HISTORY,), hidden=True)
            ]
            excess = sum(size for size, _, _ in sizes) - self.budget * 0.95
            for size, _, place in sorted(sizes, key=lambda version: -version[0] * version[1]):
                if excess > 0:
                    excess -= size
                    self._remove(place)
            for place, status in self.directory.files((PRIVATE,)):
                if place[-1].startswith("draft-") and status.st_ctime < now - 86400:  # Left by a crash.
                    self._remove(place)
        finally:
            self._sweeping.release()

    def _remove(self, place: Place) -> None:
        with suppress(OSError):
            for depth in range(len(place), 1, -1):
                with self.directory.folder(place[: depth - 1]) as folder:
                    (os.unlink if depth == len(place) else os.rmdir)(place[depth - 1], dir_fd=folder)
