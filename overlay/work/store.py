"""The rules for changing `work/`, the same for the mount, `ctxfs stash` and MCP."""

import logging
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from overlay.contract import SourceError

from .directory import LOG, PRIVATE, Directory, Place, shown
from .history import History
from .marks import add_origins, origins_of

log = logging.getLogger(__name__)

INBOX = "inbox"
LOG_BYTES = 16 * 2**20  # A longer log moves to the history.
FULL_DISK = 2**20  # With fewer bytes free, `rm` keeps no version, or it would free nothing.


class Store:
    def __init__(self, top: Path, history_size: int) -> None:
        self.directory = Directory(top)
        self.history = History(self.directory, history_size)

    def origins(self, place: Place, file: int | str) -> list[str]:
        """Empty for a file that is only `agent-written`."""
        return origins_of(file) or origins_by_place(place)

    def keep_version(self, place: Place, *, is_leaving: bool = False) -> None:
        """Before a file is overwritten, renamed over or deleted."""
        if (status := self.directory.stat(place)) and self.history.wants(place, status):
            if is_leaving and shutil.disk_usage(self.directory.top).free < FULL_DISK:
                log.warning("no version of %s was kept, because the disk is full", shown(place))
                return
            try:
                self.history.keep(place, origins_by_place(place), is_leaving=is_leaving)
            except OSError:
                if not is_leaving:
                    raise
                log.exception("no version of %s was kept", shown(place))  # A full disk must not forbid `rm`.

    def before_new_name(self, place: Place) -> None:
        """What was put in the inbox behind our back has no mark yet, and must not leave without one."""
        if (origins := origins_by_place(place)) and (status := self.directory.stat(place)):
            files = self.directory.files(place, hidden=True) if stat.S_ISDIR(status.st_mode) else [(place, status)]
            for each in (each for each, status in files if stat.S_ISREG(status.st_mode)):
                with self.directory.open(each) as fd:
                    add_origins(fd, origins)

    def write(self, place: Place, chunks: Iterable[bytes], origins: Callable[[], list[str]]) -> None:
        """Replace a file whole and durably, or not at all. Its origins are asked for once its bytes are in."""
        directory, draft = self.directory, (PRIVATE, f"draft-{os.urandom(8).hex()}")
        try:
            directory.prepare()
            with open(directory.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666), "wb") as file:
                if (old := directory.stat(place)) and stat.S_ISREG(old.st_mode):
                    os.fchmod(file.fileno(), old.st_mode & 0o777 | stat.S_IWUSR)  # A mark needs the last.
                file.writelines(chunks)
                add_origins(file.fileno(), marks := [*origins(), *origins_by_place(place)])
                file.flush()
                os.fsync(file)
                size = file.tell()
            with directory.folder(draft[:1]) as private, directory.folder(place[:-1], make=True) as folder:
                self.keep_version(place, is_leaving=True)
                os.rename(draft[1], place[-1], src_dir_fd=private, dst_dir_fd=folder)
                os.fsync(folder)
        except OSError as error:
            raise SourceError(f"cannot write {shown(place)}: {error.strerror}") from None
        finally:
            directory.top.joinpath(*draft).unlink(missing_ok=True)
        self.record("wrote", place, bytes=size, untrusted=bool(marks))

    def record(self, action: str, place: Place, **details: object) -> None:
        """Add a line to `.log`."""
        if ".git" in place:
            return
        line = {"time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "action": action, "path": shown(place)}
        text = {key: ascii(value) if _is_not_utf8(value) else value for key, value in (line | details).items()}
        with suppress(OSError), self.directory.open((LOG,), os.O_WRONLY | os.O_APPEND | os.O_CREAT) as fd:
            os.write(fd, msgspec.json.encode(text) + b"\n")
            if os.lseek(fd, 0, os.SEEK_CUR) > LOG_BYTES:
                self.keep_version((LOG,), is_leaving=True)
                (self.directory.top / LOG).unlink()


def origins_by_place(place: Place) -> list[str]:
    return [f"work/{INBOX}/"] if place[:1] == (INBOX,) else []


def _is_not_utf8(value: object) -> bool:
    return isinstance(value, str) and not value.isascii() and value != value.encode(errors="replace").decode()
