"""The `http` source: syncs when asked, and serves the mirror."""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from typing import ClassVar

from overlay.contract import Context, Directory, Snapshot, Source, SourceConfig, SourceError, Table

from .config import HttpConfig
from .layout.api import Api
from .layout.locating import addresses
from .mirror import Damaged, Mirror, State, create
from .plan import make_plans
from .wire.auth import Credentials
from .wire.pacing import Pacer

_QUEUED = "waiting for another process's sync"


class HttpSource(Source):
    Config: ClassVar[type[SourceConfig]] = HttpConfig
    kind = "HTTP API"

    def __init__(self, config: HttpConfig, context: Context) -> None:
        super().__init__(config, context)
        for credential in config.credentials():
            context.secrets.add(credential)
        self.config, self.plans = config, make_plans(config)
        self.origin = config.client.base_url
        self.path = context.cache_dir / f"mirror-{config.fingerprint()}.sqlite"
        self.stopped = threading.Event()
        self.credentials = Credentials(config.client, context, self.stopped)
        self.pacer = Pacer(config.client.rate, context.cache_dir / "not-before", self.stopped)
        self.doing = ""
        self.shown: tuple[object, Api] | None = None

    def load(self) -> Snapshot:
        asked_at = time.time()
        self._report(_QUEUED)
        try:
            with self.context.sole_writer():
                try:
                    if not self.path.exists():
                        create(self.path)
                    return self._sync(asked_at)
                except Damaged:
                    create(self.path)
                    return self._sync(asked_at)
        finally:
            self._report("")

    def saved(self) -> Snapshot | None:
        try:
            mirror = self._reader()
            states = mirror.states()
        except SourceError:
            return None
        return self._snapshot(mirror, states) if any(state.copy for state in states.values()) else None

    def tables(self, root: Directory) -> Iterable[Table]:
        assert isinstance(root, Api)
        return root.tables.values()

    def locate(self, root: Directory, key: str) -> Iterable[Sequence[str]]:
        assert isinstance(root, Api)
        return addresses(root.tables, key)

    def progress(self) -> str:
        pause = self.pause()
        return f"{self.doing}; waiting {pause:,.0f} s for the rate limit" if pause > 1 else self.doing

    def pause(self) -> float:
        return self.pacer.noted_wait() if self.doing == _QUEUED else self.pacer.waiting_until - time.monotonic()

    def close(self) -> None:
        self.stopped.set()
        self.shown = None

    def _report(self, doing: str) -> None:
        self.doing = doing

    def _sync(self, asked_at: float) -> Snapshot:
        from .sync import Sync  # httpx is slow to import.
        from .wire.client import Client

        config = self.config
        self.pacer.recall()
        if shown := self.shown:  # The writer shares this reader's mapping.
            shown[1].mirror.mend_shared_memory()
        with (
            closing(Mirror(self.path)) as writer,
            closing(Client(config.client, self.credentials, self.pacer, self.stopped)) as client,
        ):
            sync = Sync(writer, client, self.context.secrets, config.full_sync_every, self._report)
            sync.run(self.plans.values(), asked_at)
            mirror = self._reader()
            return self._snapshot(mirror, mirror.states())

    def _reader(self) -> Mirror:
        """One connection for all snapshots of a file, since the kernel may hold on to any of them."""
        held = self.shown and self.shown[1].mirror
        with suppress(FileNotFoundError):
            if held and held.inode == self.path.stat().st_ino:
                return held
        return Mirror(self.path)

    def _snapshot(self, mirror: Mirror, states: dict[str, State]) -> Snapshot:
        every = [states.get(name, State()) for name in self.plans]
        content = (mirror.inode, [(state.copy, state.failure, state.flaw) for state in every])
        shown = self.shown
        if not shown or shown[0] != content:
            shown = self.shown = (content, Api(self.plans, mirror, states))
        # A resource that failed says so itself, and does not make the others stale.
        well = [state for state in every if not state.failure] or every
        return Snapshot(shown[1], min(state.taken_at for state in well))
