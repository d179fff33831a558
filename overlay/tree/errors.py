"""The latest failures, for `.errors`."""

import difflib
import logging
import threading
import time
import traceback
from collections.abc import Sequence

from overlay.contract import Secrets, SourceError

from .trust import one_line, quote

log = logging.getLogger(__name__)

KEPT = 20
NAMES_SHOWN = 30


def explain(error: SourceError) -> str:
    message = str(error).rstrip()
    if not error.remedy:
        return message
    return f"{message}{'' if message.endswith(('.', '?')) else '.'} {error.remedy}"


class NotFound(Exception):
    """Says what is missing, and what does exist there."""

    def __init__(self, path: str, folder: str, name: str, held: Sequence[str] | None) -> None:
        """`folder` is the nearest thing that exists. `held` names what is in it, or is None if it is a file."""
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
        self._lock = threading.Lock()

    def record(self, path: str, error: Exception) -> SourceError:
        """Note a failure, and give it back fit to be shown."""
        if not isinstance(error, SourceError):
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

    def text(self) -> str:
        with self._lock:
            latest = list(self._latest.items())
        lines = ["Latest failures, newest first. Quoted text may come from a source." if latest else "No failures."]
        for path, (when, error) in reversed(latest):
            lines += ["", f"{time.strftime('%H:%M:%S', time.localtime(when))} {one_line(path, 400)}"]
            lines += [f"  cause: {quote(str(error), 600)}"]
            lines += [f"  remedy: {one_line(error.remedy, 600)}"] if error.remedy else []
        return "\n".join(lines) + "\n"
