"""Finds the files that may be transcripts. Nothing else in their folders is opened or shown."""

import os
import re
import stat
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_CANDIDATE = re.compile(r"[^.].*\.(jsonl|jsonl\.zst|json|zip)|opencode.*\.db", re.DOTALL)
_NEVER_OPENED = re.compile(
    r"(auth|mcp-auth|oauth_creds|google_accounts|([\w-]+[_-])?(credentials|tokens?|secrets?)|users?)\.json"
    r"|(settings(\.local)?|config|projects|logs|package(-lock)?|sessions-index|.*\.meta)\.json"
    r"|(history|session_index)\.jsonl"
)
_NOT_ENTERED = re.compile(
    r".*/(tool-results|tool-outputs|node_modules|\.git|storage/(message|part|session_diff)"
    r"|\.(claude|codex)/(plugins|skills|file-history|todos)|subagents/workflows/[^/]+/journal\.jsonl)",
    re.DOTALL,
)
_SETTLED_NS = 2 * 10**9  # A folder changed more lately may change again within one tick of its clock.

Stamp = tuple[int, ...]
"""Size, inode and time of change. It differs whenever a file may have changed."""


@dataclass
class Found:
    files: dict[str, Stamp] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # Of the configured paths.


class Finder:
    """Costs one `stat` for each candidate, and lists only the folders that changed."""

    def __init__(self, paths: Iterable[Path], off_limits: Sequence[Path]) -> None:
        self.paths = [str(path) for path in paths]
        self.off_limits = off_limits
        self._listings: dict[str, tuple[int, list[str]]] = {}

    def find(self) -> Found:
        found = Found()
        visited: set[tuple[int, int]] = set()  # Paths may overlap, and links may loop.

        def visit(path: str) -> None:
            try:
                status = os.stat(path)
                if (place := (status.st_dev, status.st_ino)) in visited:
                    return
                visited.add(place)
                if stat.S_ISREG(status.st_mode):
                    stamp = (status.st_size, status.st_ino, status.st_ctime_ns)
                    found.files[path] = stamp + _log_stamp(path) if path.endswith(".db") else stamp
                elif stat.S_ISDIR(status.st_mode):
                    for child in self._below(path, status.st_ctime_ns):
                        visit(child)
                else:
                    found.problems.append(f"{path} is neither a file nor a folder")
            except FileNotFoundError:
                if path in self.paths:  # Otherwise it was deleted just now.
                    found.missing.append(path)
            except OSError as error:
                found.problems.append(f"{path} cannot be read: {error.strerror}")

        for path in self.paths:
            if not _NEVER_OPENED.fullmatch(os.path.basename(path)):
                visit(path)
        return found

    def _below(self, folder: str, changed_ns: int) -> list[str]:
        listed_for, paths = self._listings.get(folder, (0, []))
        if listed_for != changed_ns:
            is_settled = time.time_ns() - changed_ns > _SETTLED_NS
            with os.scandir(folder) as entries:
                wanted = {entry.path for entry in entries if self._is_wanted(entry)}
            paths = sorted(wanted - {f"{path}.zst" for path in wanted})  # The plain twin counts.
            self._listings[folder] = (changed_ns * is_settled, paths)
        return paths

    def _is_wanted(self, entry: os.DirEntry[str]) -> bool:
        if entry.is_symlink():
            target = Path(os.path.realpath(entry.path))
            if any(map(target.is_relative_to, self.off_limits)) or _NEVER_OPENED.fullmatch(target.name):
                return False
        if entry.is_dir():
            return not _NOT_ENTERED.fullmatch(entry.path) and Path(entry.path) not in self.off_limits
        if entry.name == "journal.jsonl":
            return not _NOT_ENTERED.fullmatch(entry.path)
        return bool(_CANDIDATE.fullmatch(entry.name)) and not _NEVER_OPENED.fullmatch(entry.name)


def _log_stamp(database: str) -> Stamp:
    """SQLite's latest rows may be only in its log. A reader changes the log's ctime, and may leave an empty one."""
    with suppress(FileNotFoundError):
        if (status := os.stat(f"{database}-wal")).st_size:
            return status.st_size, status.st_mtime_ns
    return ()
