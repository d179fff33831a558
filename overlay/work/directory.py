"""The plain directory behind `work/`. Every path is walked from its top, and no link is ever followed."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from overlay.contract import SourceError, make_private

FORMAT = 1
PRIVATE, HISTORY, LOG, MANIFEST = ".ctxfs", ".history", ".log", ".manifest"
RESERVED = frozenset([PRIVATE, HISTORY, LOG, MANIFEST])  # At the top: never listed, and never written by a user.

Place = tuple[str, ...]

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY


class Descriptor(int):
    """Closes at the end of a `with`."""

    def __enter__(self) -> "Descriptor":
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self)


def place_of(path: str) -> Place:
    """For a path that a user typed, with or without `work/`."""
    place = tuple(step for step in path.removeprefix("work/").split("/") if step not in ("", "."))
    if not place or "/" in (path[0], path[-1]) or ".." in place or "\0" in path or place[0] in RESERVED:
        raise SourceError(f"{path!r} is not a file's path inside work/")
    return place


def shown(place: Place) -> str:
    return "/".join(["work", *place])


class Directory:
    def __init__(self, top: Path) -> None:
        self.top = top
        self._top = str(top)

    def prepare(self) -> None:
        """Before the first write. A newer format is refused untouched."""
        self.check_format()
        if not (private := self.top / PRIVATE).exists():
            make_private(self.top)
            for folder in (private, self.top / HISTORY):
                folder.mkdir(mode=0o700, exist_ok=True)
            (private / ".gitignore").write_text("*\n")
            (private / "format").write_text(f"{FORMAT}\n")

    def check_format(self) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            if (found := (self.top / PRIVATE / "format").read_text().strip()) not in ("", str(FORMAT)):
                raise SourceError(
                    f"{self.top} has format {found[:20]}, and this ctxfs reads {FORMAT}", "Upgrade ctxfs."
                )

    def folder(self, place: Place, *, make: bool = False) -> Descriptor:
        fd = os.open(self._top, _DIRECTORY)
        for name in place:
            with Descriptor(fd) as above:
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=above)
                fd = os.open(name, _DIRECTORY | os.O_NOFOLLOW, dir_fd=above)
        return Descriptor(fd)

    def open(self, place: Place, flags: int = os.O_RDONLY, mode: int = 0o600) -> Descriptor:
        with self.folder(place[:-1]) as folder:
            name = place[-1] if place else "."
            return Descriptor(os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=folder))

    def stat(self, place: Place) -> os.stat_result | None:
        try:
            with self.folder(place[:-1]) as folder:
                return os.lstat(place[-1] if place else ".", dir_fd=folder)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG):
                return None
            raise

    def entries(self, place: Place) -> list[tuple[str, os.stat_result]]:
        found = []
        with suppress(FileNotFoundError), self.folder(place) as folder:
            for name in sorted(os.listdir(folder)):
                if place or name not in RESERVED:
                    with suppress(FileNotFoundError):
                        found.append((name, os.lstat(name, dir_fd=folder)))
        return found

    def files(
        self, place: Place = (), *, hidden: bool = False, suffix: str = ""
    ) -> Iterator[tuple[Place, os.stat_result]]:
        """The regular files below a folder, in a stable order."""
        pending = [place]
        while pending:
            above, files, folders = pending.pop(), [], []
            with suppress(OSError), self.folder(above) as folder, os.scandir(folder) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    if not hidden and entry.name.startswith("."):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append((*above, entry.name))
                    elif entry.name.endswith(suffix):
                        with suppress(FileNotFoundError):
                            files.append(((*above, entry.name), entry.stat(follow_symlinks=False)))
            yield from (file for file in files if stat.S_ISREG(file[1].st_mode))
            pending += reversed(folders)
