"""Directories and files, each read from the disk when it is first asked about."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from overlay.contract import Directory, File, Node, SourceError, check_cancelled, lazy
from overlay.contract.datafiles import (
    Conventions,
    FileTable,
    LocalFile,
    describe,
    is_data,
    tables_in,
    title_of,
    unique_names,
)

from .fence import Fence, Found

NAMES_IN_TITLE = 8
MAX_DEPTH = 100
WITHHELD = (
    "Withheld: dotfiles, special files, ctxfs's own folders, and links that leave the source or lead to a folder."
)


@dataclass(frozen=True)
class Site:
    fence: Fence
    conventions: Conventions


class LocalFolder(Directory):
    named_by_person = True
    about = f"Local files, with their bytes unchanged. {WITHHELD}"

    def __init__(self, site: Site, found: Found, parent: "LocalFolder | None" = None) -> None:
        self.site, self.place, self.parent = site, found.place, parent
        self.path = site.fence.top.joinpath(*found.place)
        self.name, self.origin, self.mtime = self.path.name, str(self.path), found.status.st_mtime

    def children(self) -> Sequence[Node]:
        return self._nodes(lambda entry: True)

    def child(self, name: str) -> Node | None:
        if "/" in name or "\0" in name or not name or len(self.place) >= MAX_DEPTH:
            return None
        try:
            with self.site.fence.folder(self.place) as folder:
                return self._node(folder, name)
        except OSError:
            return None  # The listing gives the cause.

    @property
    def title(self) -> str:  # type: ignore[override]
        """That of its own README, or else the first names in it."""
        if not self.parent:
            return ""
        if isinstance(readme := self.child("README.md"), PlainFile) and readme.title:
            return readme.title
        try:
            with self.site.fence.folder(self.place) as folder:
                names = (name for name in sorted(os.listdir(folder)) if self._node(folder, name))
                return ", ".join(name for _, name in zip(range(NAMES_IN_TITLE), names, strict=False))
        except OSError:
            return ""

    def all_tables(self) -> Iterator[FileTable]:
        yield from self.tables
        for node in self._sql_nodes:
            if isinstance(node, LocalFolder):
                yield from node.all_tables()

    @lazy
    def tables(self) -> Sequence[FileTable]:
        files = [node.file for node in self._sql_nodes if isinstance(node, PlainFile)]
        return tables_in(files, self._prefix)

    @lazy
    def _prefix(self) -> str:
        parent = self.parent
        return f"{parent._prefix}{parent._folder_names.get(self.name, self.name)}." if parent else ""

    @lazy
    def _folder_names(self) -> dict[str, str]:
        return unique_names({node.name: [node.name] for node in self._sql_nodes if isinstance(node, LocalFolder)})

    @lazy
    def _sql_nodes(self) -> Sequence[Node]:
        try:
            return self._nodes(lambda entry: entry.is_dir(follow_symlinks=False) or is_data(entry.name))
        except SourceError:
            check_cancelled()
            return ()  # One closed folder must not stop queries on the others. Its listing gives the cause.

    def _nodes(self, wanted: Callable[["os.DirEntry[str]"], bool]) -> list[Node]:
        check_cancelled()
        if len(self.place) >= MAX_DEPTH:
            raise SourceError(f"its entries are over {MAX_DEPTH} levels deep", "Make it a source of its own.")
        try:
            with self.site.fence.folder(self.place) as folder, os.scandir(folder) as entries:
                names = sorted(entry.name for entry in entries if wanted(entry))
                return [node for name in names if (node := self._node(folder, name))]
        except OSError as error:
            raise SourceError(f"cannot list {self.path}: {error.strerror}") from None

    def _node(self, folder: int, name: str) -> Node | None:
        if not (found := self.site.fence.find(folder, (*self.place, name))):
            return None
        return (
            LocalFolder(self.site, found, self) if stat.S_ISDIR(found.status.st_mode) else PlainFile(self, name, found)
        )


class PlainFile(File):
    named_by_person = True

    def __init__(self, folder: LocalFolder, name: str, found: Found) -> None:
        site = folder.site
        self.file = LocalFile.at(
            folder.path / name, found.status, partial(site.fence.open, found.place), site.conventions
        )
        self.folder, self.name, self.origin = folder, name, str(self.file.path)
        self.size, self.mtime, self.version = self.file.size, found.status.st_mtime, self.file.version

    @property
    def title(self) -> str:  # type: ignore[override]
        return title_of(self.file)

    @property
    def facts(self) -> str:  # type: ignore[override]
        return describe(self.file)

    @property
    def sql_names(self) -> Sequence[str]:  # type: ignore[override]
        tables = self.folder.tables if is_data(self.name) else ()
        return [table.name for table in tables if table.file.path == self.file.path]

    def read(self) -> Iterator[bytes]:
        return self.file.latest_bytes()
