"""The `http` source: syncs when asked, and serves the mirror."""

import threading
import time
from contextlib import closing

from overlay.contract import ConfigError, Context, Snapshot, Source, SourceError

from .config import HttpConfig
from .layout import Api
from .mirror import Damaged, Mirror, State, Writer


class HttpSource(Source):
    Config = HttpConfig
    kind = "HTTP API"

    def __init__(self, config: HttpConfig, context: Context) -> None:
        super().__init__(config, context)
        _check_resources(config)
        for credential in config.credentials():
            context.secrets.add(credential)
        self.config = config
        self.origin = config.client.base_url
        self.path = context.cache_dir / f"mirror-{config.fingerprint()}.sqlite"
        self.stopped = threading.Event()
        self.doing = ""
        self.shown: tuple[object, Api] | None = None

    def load(self) -> Snapshot:
        asked_at = time.time()
        self._report("waiting for another process's sync")
        try:
            with self.context.sole_writer():
                try:
                    if not self.path.exists():
                        Writer.create(self.path)
                    return self._sync(asked_at)
                except Damaged:
                    Writer.create(self.path)
                    return self._sync(asked_at)
        finally:
            self._report("")

    def saved(self) -> Snapshot | None:
        try:
            mirror = Mirror(self.path)
            states = mirror.states()
        except SourceError:
            return None
        return self._snapshot(mirror, states) if states else None

    def progress(self) -> str:
        return self.doing

    def close(self) -> None:
        self.stopped.set()
        self.shown = None

    def _report(self, doing: str) -> None:
        self.doing = doing

    def _sync(self, asked_at: float) -> Snapshot:
        from .client import Client  # httpx is slow to import.
        from .sync import Sync

        with (
            closing(Writer(self.path)) as writer,
            closing(Client(self.config.client, self.stopped)) as client,
        ):
            Sync(self.config, client, self.context.secrets, self._report).run(writer, asked_at)
            mirror = Mirror(self.path)
            return self._snapshot(mirror, mirror.states())

    def _snapshot(self, mirror: Mirror, states: dict[str, State]) -> Snapshot:
        every = [states.get(resource.name, State()) for resource in self.config.resources]
        content = (mirror.inode, [(state.copy, state.failure) for state in every])
        shown = self.shown
        if not shown or shown[0] != content:
            shown = self.shown = (content, Api(self.config, mirror, states))
        # A resource that failed says so itself, and does not make the others stale.
        return Snapshot(shown[1], min((state.taken_at for state in every if not state.failure), default=0))


def _check_resources(config: HttpConfig) -> None:
    if not config.resources:
        raise ConfigError("list at least one resource, such as `- name: issues`", ("resources",))
    names = [resource.name for resource in config.resources]
    for index, resource in enumerate(config.resources):
        if resource.name in names[:index]:
            raise ConfigError(f"two resources are named {resource.name}", ("resources", index, "name"))
        if resource.endpoint.path.startswith(("http://", "https://")):
            raise ConfigError("give the path below base_url, not a URL", ("resources", index, "endpoint", "path"))
