"""The `sessions` source: keeps the store in step with the transcripts."""

import time
from pathlib import Path

from overlay.contract import Context, Directory, Snapshot, Source, SourceConfig, SourceError

from .discovery import Finder, Found
from .ingest import Ingest
from .layout import archive
from .store import Entry, Store


class SessionsConfig(SourceConfig, kw_only=True):
    paths: list[Path]

    def __post_init__(self) -> None:
        if not self.paths:
            raise ValueError("`paths` needs a transcript or a folder, such as ~/.claude/projects")


class SessionsSource(Source):
    Config = SessionsConfig
    kind = "agent sessions"
    ttl = Source.LOCAL_TTL
    may_be_trusted = False

    def __init__(self, config: SessionsConfig, context: Context) -> None:
        super().__init__(config, context)
        self.paths = self.local_paths = config.paths
        self.origin = ", ".join(map(str, config.paths))
        self.store = Store(context.data_dir / "sessions.sqlite")
        self._last: tuple[Found, Directory] | None = None
        self._done = self._total = 0  # Bytes of the running pass.
        self._closed = False

    def load(self) -> Snapshot:
        started, found = time.time(), Finder(self.paths, self.context.off_limits).find()
        if self._last is None or self._last[0] != found:
            with self.context.sole_writer():
                self._sync(found, started)
                self._last = found, archive(self.store, found.problems)
        return Snapshot(self._last[1], started)

    def saved(self) -> Snapshot | None:
        synced_at = self.store.synced_at()
        return None if synced_at is None else Snapshot(archive(self.store, ()), synced_at)

    def progress(self) -> str:
        return f"indexing: {self._done / 1e6:,.0f} of {self._total / 1e6:,.0f} MB" if self._total else ""

    def close(self) -> None:
        self._closed = True
        self.store.close()

    def _sync(self, found: Found, started: float) -> None:
        with self.store.writing() as writer:
            known = writer.stamps()
            changed = {path: stamp for path, stamp in found.files.items() if known.get(path) != str(stamp)}
            self._done, self._total = 0, sum(stamp[0] for stamp in changed.values())
            try:
                for path, stamp in changed.items():
                    before = self._done
                    Ingest(Entry(writer, path), stamp, self._advance).run()
                    self._advance(before + stamp[0] - self._done)
            finally:
                self._total = 0
            writer.mark_synced(started)

    def _advance(self, count: int) -> None:
        self._done += count
        if self._closed:
            raise SourceError("indexing stopped, because the source was closed")
