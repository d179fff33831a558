"""The same few questions, put to a tree and to a mount. A missing path gives None, and a failure SourceError."""

import errno
import os
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest

from overlay.contract import SourceError
from overlay.tree import NotFound
from tests.support.machine import eventually
from tests.support.trees import ctxfs, open_tree

_SHEDDING_DAEMON = """
import sys
from overlay.fuse import daemon, shedding
shedding.MAX_INODES, shedding.POLL = int(sys.argv[3]), 0.02
daemon.run_in_foreground(daemon.Request(sys.argv[1], sys.argv[2], [], False), lambda: None)
"""


class TreeReader:
    def __init__(self, tree):
        self.tree, self.work = tree, tree.config.work_dir
        tree.work.store.directory.prepare()

    def look(self, path):
        """A file's bytes, or a folder's names."""
        entry = self._entry(path)
        return entry and (frozenset(entry.listing().entries) if entry.is_folder else b"".join(entry.stream()))

    def size(self, path):
        entry = self._entry(path)
        return entry and ("folder" if entry.is_folder else entry.content().size)

    def hold(self, path, stack):
        """A function that reads the open file, or None if it is no file."""
        if not (entry := self._entry(path)) or entry.is_folder:
            return None
        content, blob = entry.open()
        stack.callback(blob.close)
        return lambda: blob.read(0, content.size)

    def enter(self, path, stack):
        """Only a kernel lets a reader stand in a folder."""

    def forget(self):
        for folder, _ in list(self.tree.stores.listings._folders.values()):
            folder.forget()

    def _entry(self, path):
        try:
            return self.tree.resolve(path)
        except NotFound:
            return None


class MountReader:
    def __init__(self, top):
        self.top, self.work = top, top / "work"

    def look(self, path):
        with _as_model(), _opened(self.top / path) as fd:
            return frozenset(os.listdir(fd)) if stat.S_ISDIR(os.fstat(fd).st_mode) else _whole(fd)

    def size(self, path):
        with _as_model():
            status = os.stat(self.top / path)
            return "folder" if stat.S_ISDIR(status.st_mode) else status.st_size

    def hold(self, path, stack):
        with _as_model():
            fd = stack.enter_context(_opened(self.top / path))
            return None if stat.S_ISDIR(os.fstat(fd).st_mode) else lambda: _whole(fd, uncached=True)

    def enter(self, path, stack):
        """A function that lists the folder through a descriptor, or None if it is no folder."""
        with _as_model():
            fd = stack.enter_context(_opened(self.top / path))
            return (lambda: self.look(f"/proc/self/fd/{fd}")) if stat.S_ISDIR(os.fstat(fd).st_mode) else None

    def forget(self):
        """A remount drops this mount's unused names and inodes. Other users rely on the daemon's shedding."""
        if os.geteuid() == 0:
            subprocess.run(["mount", "-i", "-o", "remount", self.top], check=True, timeout=30)


def _whole(fd, uncached=False):
    data = b""
    while chunk := os.pread(fd, 2**20, len(data)):
        data += chunk
    assert os.fstat(fd).st_size == len(data)
    if uncached:  # The next read must come from the daemon.
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    return data


@contextmanager
def _opened(path):
    fd = os.open(path, os.O_RDONLY)
    try:
        yield fd
    finally:
        os.close(fd)


@contextmanager
def _as_model():
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        raise SourceError(str(error)) from None


@contextmanager
def tree_reader(config):
    with open_tree(config) as reader:
        yield TreeReader(reader.tree)


@contextmanager
def mount_reader(config, max_inodes=30):
    """Its daemon sheds inodes far sooner than usual."""
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("FUSE is not available")
    top = config.parent / "mnt"
    with subprocess.Popen([sys.executable, "-c", _SHEDDING_DAEMON, top, config, str(max_inodes)]) as daemon:
        try:
            eventually(lambda: daemon.poll() is not None or os.path.ismount(top), 60)
            yield MountReader(top)
        finally:
            ctxfs("unmount", top)
            daemon.terminate()
    assert daemon.returncode in (0, -15)
