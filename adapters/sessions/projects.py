"""The `projects` setting."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath

from .names import project_name


class Projects:
    """Each pattern is a project's name, or a directory with all below it. With none, all projects are chosen."""

    def __init__(self, patterns: Sequence[str], base_dir: Path) -> None:
        self.patterns = [_absolute(pattern, base_dir) for pattern in patterns]

    def include(self, cwd: str) -> bool:
        return not self.patterns or any(_matches(pattern, cwd) for pattern in self.patterns)


def _absolute(pattern: str, base_dir: Path) -> str:
    if PureWindowsPath(pattern).drive:
        return pattern.replace("\\", "/").rstrip("/")
    is_directory = "/" in pattern or pattern in (".", "..", "~")
    return os.path.normpath(base_dir / os.path.expanduser(pattern)) if is_directory else pattern


def _matches(pattern: str, cwd: str) -> bool:
    if "/" not in pattern:
        return any(fnmatchcase(name, pattern) for name in (project_name(cwd), PureWindowsPath(cwd).name))
    folder, top = cwd.replace("\\", "/") + "/", pattern.rstrip("/") + "/"
    return folder.startswith(top) or fnmatchcase(folder, f"{top}*")
