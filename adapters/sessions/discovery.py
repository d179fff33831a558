"""Finds the files that may be transcripts. Nothing else in their folders is opened or shown."""

import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

_SUFFIXES = (".jsonl", ".jsonl.zst")


class Stamp(NamedTuple):
    """Differs whenever a file may have changed."""

    inode: int
    size: int
    changed_ns: int


@dataclass
class Found:
    files: dict[str, Stamp] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def discover(paths: Iterable[Path]) -> Found:
    found = Found()
    visited: set[tuple[int, int]] = set()  # Paths may overlap, and links may loop.

    def visit(path: str, configured: bool = False) -> None:
        try:
            status = os.stat(path)
            if (status.st_dev, status.st_ino) in visited:
                return
            visited.add((status.st_dev, status.st_ino))
            if stat.S_ISREG(status.st_mode):
                found.files[path] = Stamp(status.st_ino, status.st_size, status.st_ctime_ns)
            elif stat.S_ISDIR(status.st_mode):
                with os.scandir(path) as entries:
                    below = sorted(entry.path for entry in entries if _is_candidate(entry))
                for child in below:
                    visit(child)
            else:
                found.problems.append(f"{path} is neither a file nor a folder")
        except FileNotFoundError:
            if configured:  # Otherwise it was deleted just now.
                found.problems.append(f"{path} does not exist: correct `paths` in the config")
        except OSError as error:
            found.problems.append(f"{path} cannot be read: {error.strerror}")

    for path in paths:
        visit(str(path), configured=True)
    return found


def _is_candidate(entry: os.DirEntry[str]) -> bool:
    if entry.name.endswith(_SUFFIXES):
        return not (entry.name == "journal.jsonl" and "/subagents/workflows/" in entry.path)
    return entry.name != "tool-results" and entry.is_dir()
