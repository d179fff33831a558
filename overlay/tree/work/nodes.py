"""The plain directory's files as the contract's nodes, which is what search and SQL work on."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from overlay.contract import Directory, File, Node, lazy
from overlay.contract.datafiles import FileTable, LocalFile, is_data, tables_in, unique_names
from overlay.work.directory import Place
from overlay.work.notes import Note, note_in
from overlay.work.store import Store


class StoredFile(File):
    named_by_person = True
    size: int
    version: str

    def __init__(self, store: Store, place: Place, status: os.stat_result) -> None:
        self.store, self.place, self.name = store, place, place[-1]
        self.size, self.mtime, self.status = status.st_size, status.st_mtime, status
        self.version = content_version(status)

    @lazy
    def file(self) -> LocalFile:
        directory = self.store.directory
        return LocalFile.at(directory.top.joinpath(*self.place), self.status, partial(directory.open, self.place))

    @lazy
    def origins(self) -> list[str]:
        try:
            with self.store.directory.open(self.place) as fd:
                return self.store.origins(self.place, fd)
        except OSError as error:
            return [f"unknown: {error.strerror}"]

    @property
    def note(self) -> Note:
        return note_in(self.file)

    def read(self) -> Iterable[bytes]:
        return self.file.latest_bytes()


class StoredFolder(Directory):
    named_by_person = True

    def __init__(self, store: Store, place: Place) -> None:
        self.store, self.place, self.name = store, place, place[-1] if place else "work"

    def children(self) -> Sequence[Node]:
        """Dotfiles, such as a repository's own, are left out of indexes, search and SQL."""
        entries = self.store.directory.entries(self.place)
        return [node for name, status in entries if not name.startswith(".") and (node := self.node(name, status))]

    def node(self, name: str, status: os.stat_result) -> "StoredFile | StoredFolder | None":
        if stat.S_ISDIR(status.st_mode):
            return StoredFolder(self.store, (*self.place, name))
        return StoredFile(self.store, (*self.place, name), status) if stat.S_ISREG(status.st_mode) else None


def content_version(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def tables_of(files: Iterable[StoredFile]) -> Iterator[tuple[FileTable, StoredFile]]:
    """`orders` for orders.csv, and `q1.orders` for q1/orders.csv."""
    folders: dict[Place, dict[LocalFile, StoredFile]] = {}
    for each in files:
        if is_data(each.name):
            folders.setdefault(each.place[:-1], {})[each.file] = each
    above = {place[: depth + 1] for place in folders for depth in range(len(place))}
    names: dict[Place, str] = {}
    for parent in {place[:-1] for place in above}:
        names |= unique_names({place: [place[-1]] for place in above if place[:-1] == parent})
    for place, stored in folders.items():
        prefix = "".join(f"{names[place[: depth + 1]]}." for depth in range(len(place)))
        yield from ((table, stored[table.file]) for table in tables_in(stored, prefix))
