"""Walks the tree, and brings the copy in line with it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from overlay.contract import SourceError
from overlay.fuse.mounts import canonical, our_mounts
from overlay.tree import Folder, Leaf, Tree
from overlay.tree.errors import explain
from overlay.tree.feed import Feed
from overlay.tree.names import MARKER, short_hash
from overlay.tree.view import View
from overlay.tree.work import WorkFile
from overlay.work.directory import Descriptor

from .disk import Disk, Tally
from .ledger import Ledger

GAP = "INCOMPLETE: "  # Starts each fault that is the tree's own.


class Copy:
    def __init__(self, tree: Tree, top: int, draft: Path, ledger: Ledger) -> None:
        self.tree, self.top, self.draft, self.ledger = tree, top, draft, ledger
        self.tally = Tally()
        self.is_running = False
        self._copied: dict[Feed, tuple[View, list[str]]] = {}  # With its faults. The same view has the same files.

    def update(self) -> Tally:
        if not os.fstat(self.top).st_nlink:
            raise SourceError(f"{self.draft.parent} has been deleted")
        self.tally, self.is_running = Tally(), True
        self.tree.forget()
        self._copy_folder(self.tree, Disk(self.top, "", str(self.draft), self.ledger, self.tally), "")
        self.ledger.tidy()
        self.is_running = False
        return self.tally

    def _copy_source(self, feed: Feed, disk: Disk) -> None:
        view, faults = feed.view(), self.tally.faults
        last_view, last_faults = self._copied.get(feed, (None, []))
        if view is last_view and disk.is_intact():
            faults += last_faults
            return
        self._copied.pop(feed, None)
        first = len(faults)
        self._copy_folder(view, disk, "")
        if all(fault.startswith(GAP) for fault in faults[first:]):  # Trouble with the disk may pass.
            self._copied[feed] = view, faults[first:]

    def _copy_folder(self, folder: Folder, disk: Disk, problem_above: str) -> None:
        listing = folder.listing()
        if listing.problem and listing.problem != problem_above:
            self.tally.faults.append(f"{GAP}{folder.path}: {listing.problem}")
        entries = [entry for entry in listing.entries.values() if not (isinstance(entry, Leaf) and entry.refusal)]
        extension = folder.extension(listing.members) if folder.scope.source else ".md"
        locked, link = markers = [MARKER + extension, f"{MARKER}.link{extension}"]
        if listing.problem:  # First, so that no reader meets the gap unwarned.
            self._mark(disk, locked, link)

        due = [entry for entry in entries if isinstance(entry, Leaf) and not _is_current(entry, disk)]
        if any(leaf.cheap_size is not None for leaf in due):
            folder.preload()  # Saves their stamps in one transaction.
        faults = len(self.tally.faults)
        for leaf in due:
            with disk.reporting(leaf.name):
                self._copy_file(leaf, disk)
        lacks_files = len(self.tally.faults) > faults
        for entry in entries:
            if isinstance(entry, Folder):
                was_entered = False
                with disk.reporting(entry.name), disk.folder(entry) as inner:
                    was_entered = True
                    if isinstance(entry, Feed):
                        self._copy_source(entry, inner)
                    else:
                        self._copy_folder(entry, inner, listing.problem)
                lacks_files |= not was_entered
        if lacks_files:
            self._mark(disk, locked, link)
        disk.keep_only([entry.name for entry in entries] + markers * bool(listing.problem or lacks_files))

    def _mark(self, disk: Disk, locked: str, link: str) -> None:
        with disk.reporting(locked):
            disk.write_locked(locked)
            disk.write_broken_link(link)

    def _copy_file(self, leaf: Leaf, disk: Disk) -> None:
        leaf.will_be_read()
        try:
            content, blob = leaf.open()
        except SourceError as error:
            self.tally.faults.append(f"{GAP}{leaf.path}: {explain(error)}")
            disk.write_broken_link(leaf.name)
            return
        if isinstance(leaf, WorkFile):  # To the nanosecond.
            content = content._replace(mtime_ns=leaf.node.status.st_mtime_ns)
        with closing(blob):
            record, version = disk.untouched(leaf), _version(leaf)
            if not record or record.content != content.digest:
                chunks = (blob.read(offset, 2**20) for offset in range(0, content.size, 2**20))
                disk.write(leaf, content, chunks, version)
            elif record.version != version:
                self.ledger.add(disk.path, leaf.name, record._replace(version=version))


def _version(leaf: Leaf) -> str | None:
    return None if leaf.version is None else short_hash(f"{leaf.scope.salt}:{leaf.version}")


def _is_current(leaf: Leaf, disk: Disk) -> bool:
    record = None if leaf.version is None else disk.untouched(leaf)
    return record is not None and record.version == _version(leaf)


@contextmanager
def exporting(tree: Tree, directory: Path) -> Iterator[Copy]:
    """The tree's indexes are written for the copy from here on."""
    directory = canonical(directory)
    _check_place(tree, directory)
    tree.stores.copy_of = str(tree.config.path)
    key, ledgers = short_hash(str(directory)), tree.config.data_dir / "exports"
    try:
        with ExitStack() as stack:
            for folder in (directory, tree.config.data_dir, ledgers):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            top = stack.enter_context(Descriptor(os.open(directory, os.O_RDONLY | os.O_DIRECTORY)))
            try:
                fcntl.flock(stack.enter_context((ledgers / f"{key}.lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SourceError(f"Another export is writing to {directory}") from None
            (draft := directory / f".ctxfs-draft-{tree.config.key}").unlink(missing_ok=True)
            yield Copy(tree, top, draft, stack.enter_context(closing(Ledger(ledgers / f"{key}.jsonl"))))
    except OSError as error:
        raise SourceError(f"Cannot export to {directory}: {error.strerror}") from None


def _check_place(tree: Tree, directory: Path) -> None:
    """A copy inside what it copies would grow without end."""
    config = tree.config
    barred = {config.work_dir: "work/", config.cache_dir: "the cache", config.data_dir: "the archive"}
    barred |= {path: f"the source {feed.name}" for feed in tree.feeds for path in feed.source.local_paths}
    barred |= dict.fromkeys(our_mounts(), "a ctxfs mount")
    for path, what in barred.items():
        real = canonical(path)
        if directory.is_relative_to(real) or any(real.is_relative_to(directory / top) for top in (*tree.zones, "work")):
            raise SourceError(f"An export to {directory} would write inside {what} ({real})", "Choose another.")
