"""Keeps every read inside the directory.

Links are resolved here, by name, to a place below the top. That place is then opened one step at a time with
O_NOFOLLOW, so a link that is swapped in meanwhile fails the read and is never followed.
"""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

Place = tuple[str, ...]  # Names from the top, none of them a link.

MAX_LINKS = 16
_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


class Found(NamedTuple):
    place: Place
    status: os.stat_result


class Fence:
    def __init__(self, path: Path, off_limits: Sequence[Path]) -> None:
        self.top = path.resolve()
        self.spellings = (self.top, path)
        self.barred = {other.relative_to(self.top).parts for other in off_limits if other.is_relative_to(self.top)}
        self.private = list(_files_among(off_limits))  # Known by inode, as a hard link has a name of its own.

    def open(self, place: Place, flags: int = 0) -> int:
        descriptor = os.open(self.top, _FLAGS | os.O_DIRECTORY)
        for depth, name in enumerate(place, 1):
            try:
                inner = os.open(name, _FLAGS | (flags if depth == len(place) else os.O_DIRECTORY), dir_fd=descriptor)
            finally:
                os.close(descriptor)
            descriptor = inner
        return descriptor

    @contextmanager
    def folder(self, place: Place) -> Iterator[int]:
        descriptor = self.open(place, os.O_DIRECTORY)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def find(self, folder: int, place: Place) -> Found | None:
        """The file or directory to show for an entry of the open `folder`. None if it is withheld or gone."""
        try:
            if not self._allows(place):
                return None
            status = os.stat(place[-1], dir_fd=folder, follow_symlinks=False)
            found = self._linked_file(place) if stat.S_ISLNK(status.st_mode) else Found(place, status)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG):
                return None
            raise
        if not found or any(os.path.samestat(found.status, other) for other in self.private):
            return None
        return found if stat.S_ISREG(found.status.st_mode) or stat.S_ISDIR(found.status.st_mode) else None

    def _allows(self, place: Place) -> bool:
        return not place[-1].startswith(".") and place not in self.barred

    def _linked_file(self, link: Place) -> Found | None:
        """Nothing withheld is even looked at: a look into our own mount could wait for ever.

        A link to a directory gives None, since a walk would meet its files twice, or never end.
        """
        place, ahead, links = link[:-1], [link[-1]], 0
        while ahead:
            name = ahead.pop(0)
            if name == ".." and place:
                place = place[:-1]
                continue
            if not self._allows((*place, name)):
                return None
            with self.folder(place) as folder:
                status = os.stat(name, dir_fd=folder, follow_symlinks=False)
                target = Path(os.readlink(name, dir_fd=folder)) if stat.S_ISLNK(status.st_mode) else None
            if target is None:
                place = (*place, name)
                if stat.S_ISREG(status.st_mode) and not ahead:
                    return Found(place, status)
                continue
            if target.is_absolute():
                if not (top := next(filter(target.is_relative_to, self.spellings), None)):
                    return None
                place, target = (), target.relative_to(top)
            if (links := links + 1) > MAX_LINKS:
                return None
            ahead[:0] = target.parts
        return None


def _files_among(paths: Sequence[Path]) -> Iterator[os.stat_result]:
    """One of the paths may be our own mount, which a `stat` would ask and O_PATH does not."""
    for path in paths:
        with suppress(OSError):
            try:
                os.close(os.open(path, getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY))  # Linux alone has it.
            except NotADirectoryError:
                yield path.stat()
