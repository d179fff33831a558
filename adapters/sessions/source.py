"""The `sessions` source: keeps the archive in step with the transcripts."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from overlay.contract import (
    Context,
    Directory,
    QueryError,
    Snapshot,
    Source,
    SourceConfig,
    SourceError,
    Table,
    make_private,
    plural,
)

from .discovery import Finder, Found, Stamp
from .forgetting import erase
from .layout import Archive
from .locating import addresses, session_at, sessions_with_id
from .projects import Projects
from .session import Shelf
from .store import NO_LONGER_LIVE, archive_of, hashed
from .tables import tables_of

LONG_SYNC_BYTES = 32 * 2**20


class SessionsConfig(SourceConfig, kw_only=True):
    paths: list[Path]
    projects: list[str] | None = None

    def __post_init__(self) -> None:
        if not self.paths:
            raise ValueError("`paths` needs a transcript or a folder, such as ~/.claude/projects")
        if self.projects is not None and not (self.projects and all(self.projects)):
            raise ValueError("`projects` needs names or directories; leave it out to have every project")


class SessionsSource(Source):
    Config = SessionsConfig
    kind = "agent sessions"
    ttl = Source.LOCAL_TTL
    may_be_trusted = False
    load_every = 60

    def __init__(self, config: SessionsConfig, context: Context) -> None:
        super().__init__(config, context)
        self.local_paths = config.paths
        self.origin = ", ".join(map(str, config.paths))
        self.projects = Projects(config.projects or (), context.base_dir)
        self.finder = Finder(config.paths, context.off_limits)
        self.store = archive_of(context)
        self._synced: dict[str, Stamp] | None = None
        self._problems: list[str] = []
        self._shown: tuple[object, Archive] | None = None
        self._done = self._total = 0  # Bytes of the running pass.
        self._closed = False

    def load(self) -> Snapshot:
        started, found = time.time(), self.finder.find()
        if found.files != self._synced or self.store.query(NO_LONGER_LIVE, started):
            self._sync(found, started)
        self._problems = found.problems + [
            f"{path} does not exist: correct `paths` in the config"
            for path in found.missing  # One that was there before was cleaned up, and its sessions are kept.
            if not self.store.query("SELECT 1 FROM seen_paths WHERE hash = ?", hashed(path))
        ]
        return Snapshot(self._root(), started)

    def saved(self) -> Snapshot | None:
        if not self.store.exists():
            return None
        [(synced_at,)] = self.store.query("SELECT synced_at FROM archive")
        return Snapshot(self._root(), synced_at)

    def tables(self, root: Directory) -> Iterable[Table]:
        return tables_of(root) if isinstance(root, Archive) else ()

    def locate(self, root: Directory, key: str) -> Iterable[Sequence[str]]:
        return addresses(root.shelf, key) if isinstance(root, Archive) else ()

    def forget(self, key: str) -> str:
        make_private(self.context.data_dir)
        self.load()  # It may not be archived yet.
        with self.context.sole_writer(), self.store.writing() as db:
            shelf = self._shelf(Projects((), self.context.base_dir))  # Also what `projects` now hides.
            found = session_at(shelf, key) if "/" in key and "://" not in key else sessions_with_id(shelf, key)
            paths = [shelf.path_of(one) for one in found]
            if len({one.summary.session or one.id for one in found}) > 1:
                raise QueryError(f"{key} fits several sessions: {', '.join(paths[:5])}", "Give a whole id or a path.")
            if not found:
                return ""
            subagents = erase(db, [one.key for one in found]) - len(found)
        return f"Forgot {', '.join(paths)}" + (f" and {plural(subagents, 'subagent')}." if subagents else ".")

    def progress(self) -> str:
        done = min(self._done, self._total)
        return f"indexing: {done / 1e6:,.0f} of {self._total / 1e6:,.0f} MB" if self._total else ""

    def close(self) -> None:
        self._closed = True
        self.store.close()

    def _root(self) -> Archive:
        """The same object for as long as no process has changed the archive."""
        [(revision,)] = self.store.query("SELECT revision FROM archive")
        state, shown = (revision, self._problems), self._shown
        if not shown or shown[0] != state:
            shown = self._shown = state, Archive(self._shelf(self.projects), revision, self._problems)
        return shown[1]

    def _shelf(self, projects: Projects) -> Shelf:
        [(id,)] = self.store.query("SELECT id FROM archive")
        names = [name for cwd, name in self.store.query("SELECT cwd, name FROM projects") if projects.include(cwd)]
        salt = f"{id}{hashed(str(projects.patterns)):x}"
        return Shelf(self.store, f"untrusted/{self.context.name}", salt, frozenset(names))

    def _sync(self, found: Found, started: float) -> None:
        from .apart import run_apart  # A command that reads no session need not import these.
        from .syncing import Sync

        sync = Sync(self.context, self.projects, self.finder.paths, found, self._synced, started)
        due, known = sync.due(self.store.query if self.store.exists() else lambda *_: ()), self._synced or {}
        growth = sum(stamp[0] - known.get(path, (0,))[0] for path, stamp in due)
        self._done, self._total = 0, sum(stamp[0] for _, stamp in due)
        try:
            unsettled = run_apart(sync, due, self._advance) if growth > LONG_SYNC_BYTES else sync.run(self._advance)
        finally:
            self._total = 0
        self._synced = {path: stamp for path, stamp in found.files.items() if path not in unsettled}

    def _advance(self, done: int) -> None:
        self._done = done
        if self._closed:
            raise SourceError("indexing stopped, because the source was closed")
