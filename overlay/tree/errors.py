"""The latest failures, for `.errors`."""

import difflib
import errno
import logging
import re
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress

from overlay.contract import Secrets, SourceError

from .trust import one_line, quote

log = logging.getLogger(__name__)

KEPT = 20
NAMES_SHOWN = 30
KEPT_MISSING = 5
DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO)

# What shells, git, editors, interpreters and file managers look for everywhere.
_PROBE = re.compile(
    r"(^|/)\.(?!history/|messages/|by/)|\.git/|(-journal|-wal|-shm|~|\.(lock|pyc|so|ignore))$|(^|/)(HEAD|objects|refs"
    r"|commondir|__pycache__|pyvenv.cfg|node_modules|package.json|pyproject.toml|[Aa]utorun.inf|BDMV|tls|glibc-hwcaps)$"
)


def explain(error: SourceError) -> str:
    message = str(error).rstrip()
    if not error.remedy:
        return message
    return f"{message}{'' if message.endswith(('.', '?')) else '.'} {error.remedy}"


class NotFound(Exception):
    """Says what is missing, and what does exist there."""

    def __init__(self, path: str, folder: str, name: str, held: Sequence[str] | None) -> None:
        """`folder` is the nearest thing that exists. `held` names what is in it, or is None if it is a file."""
        self.folder = folder
        lines = [f"No file at {one_line(path, 600)}"]
        if held is None:
            lines.append(f"{one_line(folder, 600)} is a file.")
        else:
            close = difflib.get_close_matches(name, held[:5000], n=3)
            shown = list(dict.fromkeys([*close, *held[:NAMES_SHOWN]]))[:NAMES_SHOWN]
            lines += [f"{one_line(folder, 600) or 'The root'} holds:", *(f"  {one_line(n, 255)}" for n in shown)]
            lines += [f"  and {len(held) - len(shown):,} more"] if len(held) > len(shown) else []
        super().__init__("\n".join(lines))


class ErrorLog:
    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self._latest: dict[str, tuple[float, SourceError]] = {}
        self._missing: dict[str, tuple[float, Callable[[], Sequence[str]]]] = {}
        self._lock = threading.Lock()

    def record(self, path: str, error: Exception) -> SourceError:
        """Note a failure, and give it back fit to be shown."""
        if isinstance(error, OSError) and (error.errno in DISK_FAULTS or error.filename):
            error = SourceError(str(error), "Check the disk and its free space with `ctxfs doctor`, and try again.")
        elif not isinstance(error, SourceError):
            log.error("%s: %s", path, self.secrets.scrub("".join(traceback.format_exception(error))))
            remedy = "This is a fault in ctxfs or an adapter: please report it, with the log."
            error = SourceError(f"unexpected {type(error).__name__}: {error}", remedy)
        error.args = (self.secrets.scrub(str(error)),)
        error.remedy = self.secrets.scrub(error.remedy)
        with self._lock:
            self._latest.pop(path, None)
            self._latest[path] = (time.time(), error)
            if len(self._latest) > KEPT:
                del self._latest[next(iter(self._latest))]
        return error

    def missing(self, path: str, held: Callable[[], Sequence[str]]) -> None:
        """A lookup found nothing. What its folder holds is asked only if somebody reads `.errors`."""
        if not _PROBE.search(path):
            with self._lock:
                self._missing.pop(path, None)
                self._missing[path] = (time.time(), held)
                if len(self._missing) > KEPT_MISSING * 4:
                    del self._missing[next(iter(self._missing))]

    def not_missing(self, path: str) -> None:
        """Making a file starts with a lookup that finds nothing."""
        with self._lock:
            self._missing.pop(path, None)

    def tells_of(self, folder: str) -> bool:
        with self._lock:
            return any(path.startswith(folder) for path in [*self._latest, *self._missing])

    def text(self) -> str:
        with self._lock:
            latest, missing = list(self._latest.items()), list(self._missing.items())[-KEPT_MISSING:]
        reports = []
        for path, (when, error) in latest:
            remedy = f"\n  remedy: {one_line(error.remedy, 600)}" if error.remedy else ""
            reports.append((when, f"{one_line(path, 400)}\n  cause: {quote(str(error), 600)}{remedy}"))
        for path, (when, held) in missing:
            folder, _, name = path.rpartition("/")
            with suppress(SourceError, OSError):
                if name not in (names := held()) and f"{name}/" not in names:
                    reports.append((when, str(NotFound(path, folder, name, names))))
        lines = ["Latest failures, newest first. Quoted text may come from a source." if reports else "No failures."]
        lines += [f"{time.strftime('%H:%M:%S', time.localtime(when))} {text}" for when, text in sorted(reports)[::-1]]
        return "\n\n".join(lines) + "\n"
