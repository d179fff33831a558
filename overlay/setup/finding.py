"""Finds what a project could mount. Whatever might surprise its owner is offered, but left off."""

import os
import re
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from overlay.config.schema import built_in_adapters
from overlay.contract import Context, Scan, Source, SourceError, plural
from overlay.contract.datafiles import is_data

from .background import Attempt

MAX_DEPTH = 4
MAX_ENTRIES = 50_000
COUNT_SECONDS = 5

_NOT_ENTERED = re.compile(r"node_modules|site-packages|vendor|target|build|dist|__pycache__|tests?|testdata|fixtures")
_SENSITIVE = re.compile(r"secret|credential|passw|token|cookie|login|private|(?<![a-z])(auth|keys?)(?![a-z])", re.I)
_DATABASE_SUFFIXES = {".db", ".db3", ".sqlite", ".sqlite3", ".duckdb", ".ddb"}


@dataclass(frozen=True)
class Find:
    name: str
    settings: dict[str, Any]
    what: str
    why_off: str = ""


def holds_home(project: Path) -> bool:
    return Path.home().resolve().is_relative_to(project)


def find_sessions(project: Path) -> Iterator[Find]:
    """An agent with no session here yet is included, since it may have one tomorrow."""
    if not (folders := {agent: folder for agent, folder in _agent_folders().items() if folder.is_dir()}):
        return
    paths = [f"~/{f.relative_to(Path.home())}" if f.is_relative_to(Path.home()) else str(f) for f in folders.values()]
    settings = {"type": "sessions", "paths": paths, "projects": ["."]}
    settings["description"] = "Earlier coding agent sessions in this project."
    if holds_home(project):
        yield Find("history", settings, f"sessions of {', '.join(folders)}", "it would show every project's")
    else:
        yield Find("history", settings, f"this project's sessions: {', '.join(_counts(project, folders))}")


def _agent_folders() -> dict[str, Path]:
    def folder(variable: str, default: str) -> Path:
        return Path(os.environ.get(variable) or Path.home() / default).absolute()

    return {
        "Claude Code": folder("CLAUDE_CONFIG_DIR", ".claude") / "projects",
        "Codex": folder("CODEX_HOME", ".codex") / "sessions",
        "Gemini CLI": Path.home() / ".gemini/tmp",
        "opencode": folder("XDG_DATA_HOME", ".local/share") / "opencode",
        "pi": Path.home() / ".pi/agent/sessions",
    }


def _counts(project: Path, folders: dict[str, Path]) -> Iterator[str]:
    """By the source itself, into an archive that is thrown away."""
    adapter: Any = built_in_adapters()["sessions"]
    deadline = time.monotonic() + COUNT_SECONDS
    with tempfile.TemporaryDirectory(prefix="ctxfs-init-", ignore_cleanup_errors=True) as scratch:
        for position, (agent, folder) in enumerate(folders.items()):
            store = Path(scratch, str(position))
            settings = adapter.Config(type="sessions", paths=[folder], projects=["."])
            source = adapter(settings, Context("history", project, store, store))
            share = (deadline - time.monotonic()) / (len(folders) - position)
            try:
                yield f"{agent} {Attempt(partial(_count, source)).result(share)}"
            except TimeoutError:
                yield f"{agent} (too many to count now)"
            except SourceError:
                yield f"{agent} (not counted: see `ctxfs doctor`)"
            finally:
                source.close()


def _count(source: Source) -> str:
    root = source.load().root
    if root.problem:
        raise SourceError(root.problem)
    [table] = [table for table in source.tables(root) if table.name == "sessions"]
    return format(sum(chunk.count(b"\n") for chunk in table.rows(Scan(columns=("session_id",)))), ",")


class Survey:
    """The project's upper folders. Dotfiles and links are passed over."""

    def __init__(self, project: Path) -> None:
        self.project = project
        self.files: list[Path] = []  # From the project's top, as are the others.
        self.unseen: list[Path] = []  # Folders that were not entered.
        self.is_cut_short = False
        waiting, room = deque([Path()]), MAX_ENTRIES
        while waiting:
            folder = waiting.popleft()
            try:
                entries = sorted(os.scandir(project / folder), key=lambda entry: entry.name) if room > 0 else []
            except OSError:
                entries = []
                self.unseen.append(folder)
            if room <= 0:
                self.unseen.append(folder)
                self.is_cut_short = True
            room -= len(entries)
            for entry in entries:
                if entry.name.startswith(".") or entry.is_symlink():
                    continue
                if entry.is_dir():
                    (waiting if self._enters(folder / entry.name) else self.unseen).append(folder / entry.name)
                elif entry.is_file():
                    self.files.append(folder / entry.name)

    def _enters(self, folder: Path) -> bool:
        if len(folder.parts) > MAX_DEPTH or _NOT_ENTERED.fullmatch(folder.name) or not folder.name.isprintable():
            return False
        return not (os.path.ismount(self.project / folder) or os.path.exists(self.project / folder / "pyvenv.cfg"))

    def databases(self) -> Iterator[Find]:
        for file in self.files:
            if file.suffix.lower() in _DATABASE_SUFFIXES and file.name.isprintable() and (kind := self._engine(file)):
                why_off = "its name suggests secrets" if _SENSITIVE.search(str(file)) else ""
                yield Find(file.stem, {"type": "database", "url": f"./{file}"}, f"{kind} database {file}", why_off)

    def _engine(self, file: Path) -> str:
        try:
            with open(self.project / file, "rb") as opened:
                head = opened.read(16)
        except OSError:
            return ""
        return "SQLite" if head == b"SQLite format 3\0" else "DuckDB" if head[8:12] == b"DUCK" else ""

    def data_folders(self) -> Iterator[Find]:
        """A `files` source shows all of a folder, so it is on only for the topmost that holds nothing but data."""
        tables = [file for file in self.files if _is_table(file)]
        others: dict[Path, Path] = {}  # For each folder, something below it that is not plainly data.
        for path in [*(file for file in self.files if not _is_harmless(file)), *self.unseen]:
            for parent in path.parents:
                others.setdefault(parent, path)
        counts: dict[Path, int] = {}
        for file in tables:
            top = next((folder for folder in file.parents[-2::-1] if folder not in others), file.parent)
            counts[top] = counts.get(top, 0) + 1
        for folder, count in counts.items():
            why_off = f"it would also show {str(others[folder])!r}" if folder in others else ""
            if not folder.parts:
                why_off = "it would show the whole project; move them to a folder of their own"
            settings = {"type": "files", "path": f"./{folder}" if folder.parts else "."}
            yield Find(folder.name, settings, f"{plural(count, 'data file')} in {folder}/", why_off)


def _is_table(file: Path) -> bool:
    """In a project, a `.json` is more often settings or a key than data."""
    return is_data(file.name) and ".json" not in file.suffixes and file.suffix.lower() != ".json"


def _is_harmless(file: Path) -> bool:
    return (_is_table(file) or file.suffix.lower() == ".md") and not _SENSITIVE.search(str(file))
