"""Keeps one source's part of the tree fresh, without ever making a reader wait long for it."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from overlay.config import Mounted
from overlay.contract import Directory, Snapshot, SourceError, check_cancelled, make_private

from .answers import Answer
from .entry import Entry
from .errors import explain
from .folder import Folder, Listing
from .scope import Scope, Service
from .view import NO_COPY, View

PATIENCE = 4.0  # How long after a load began its readers still wait for it.
PATIENCE_AFTER_FAILURE = 1.0
LONG_PAUSE = 5.0
MAX_RETRY_DELAY = 15.0
INTERIM = 0.4  # How long a view serves while a better one is on its way.
FOLLOW = 0.1  # The pause between two looks at what a load has saved.
REFRESH_DEADLINE = 600


class Feed(Folder):
    """A source's directory. It lasts as long as the tree, and passes each question to the current View."""

    def __init__(self, zone: Folder, mounted: Mounted, salt: str, services: Mapping[str, Service]) -> None:
        super().__init__(zone, mounted.name, mounted.source.origin)
        self.mounted, self.source = mounted, mounted.source
        self.ttl = float(self.source.ttl if mounted.settings.ttl is None else mounted.settings.ttl)
        self.patience = PATIENCE
        self.questions_wait = True  # Whether SQL and locate sit out a sync.
        self.on_refresh: Callable[[Feed], None] = lambda feed: None
        self.citations: Callable[[str], Sequence[tuple[str, str]]] = lambda path: ()
        self._citations: Sequence[tuple[str, str]] = ()
        self._salt = f"{salt}{mounted.fingerprint}"
        self._services = {**services, ".refresh": self._refresh_file}
        self.scope = self._new_scope("")

        self._changed = threading.Condition()
        self._view: View | None = None
        self.snapshot = NO_COPY
        self._expires = 0.0  # When the next reader starts a load.
        self.loading_since: float | None = None
        self._loads = 0
        self.failure: SourceError | None = None
        self._failures = 0

    def view(self) -> View:
        if view := self._fresh_view():
            return view
        with self._changed:
            if view := self._fresh_view():
                return view
            self._load_if_due()
            patience = PATIENCE_AFTER_FAILURE if self.failure else self.patience
            while self._is_worth_waiting() and time.monotonic() < (self.loading_since or 0) + patience:
                self._wait()
            if self.loading_since is not None and not self._fresh_view():
                self._adopt_saved()
            return self._fresh_view() or self._show()

    def settled_view(self) -> View:
        """The view once no load is under way, for a reader who would rather wait than fail."""
        view = self.view()
        with self._changed:
            while view.scope.problem and self._is_worth_waiting():
                self._wait()
            return self._view or view

    def settled_root(self) -> Directory | None:
        """That of `settled_view`, if it can be had at once."""
        return view.node if (view := self._fresh_view()) and not view.scope.problem else None

    def views(self) -> Iterator[View]:
        """What a long load has saved so far, again and again, and last the settled view."""
        with self._changed:
            if not self._fresh_view():
                self._load_if_due()
        while self._is_still_loading_at(time.monotonic() + FOLLOW):
            if (saved := self._saved()) and saved.root.version:
                yield View(self, saved.root, self._new_scope(""))
        yield self.settled_view()

    def view_for_question(self) -> View:
        return self.settled_view() if self.questions_wait else self.view()

    def refresh(self) -> str:
        """Load again, starting after this call, and wait for the end."""
        with self._changed:
            while self._is_worth_waiting():
                self._wait()
            loads = self._loads
            self._start_load()
            while self._loads == loads:
                if not self._is_worth_waiting():
                    raise SourceError(f"the sync goes on in the background ({self.source.progress()})", "See .status.")
                self._wait()
            self._show()
            failure = self.failure
        self.on_refresh(self)
        if failure:
            raise failure
        return f"Refreshed {self.path}.\n"

    @property
    def has_text(self) -> bool:
        return self.source.has_text

    def progress(self) -> str:
        return self.source.progress()

    def retire(self) -> None:
        """The config has dropped or changed this source. Whoever holds one of its entries must look again."""
        with self._changed:
            self.scope.fresh_until = 0
            if self._view:
                self._view.scope.fresh_until = 0
        self.source.close()

    def has_copy(self) -> bool:
        return self.snapshot is not NO_COPY

    def is_fresh(self) -> bool:
        return self._fresh_view() is not None

    def has_versioned_copy(self) -> bool:
        """Then keeping its search index in step is cheap."""
        return self.snapshot.taken_at > 0 and self.snapshot.root.version is not None

    def problem_shown(self) -> str:
        return self._view.scope.problem if self._view else ""

    # A Folder's answers come from the View.

    def listing(self) -> Listing:
        return self.view().listing()

    def preload(self) -> Listing:
        return self.view().preload()

    def lookup(self, name: str) -> Entry | None:
        return self._refresh_file(self, name) if name == ".refresh" else self.view().lookup(name)

    def ready_listing(self) -> Listing | None:
        return self._view.ready_listing() if self._view else None

    def ready_child(self, name: str) -> Entry | None:
        return self._view.ready_child(name) if self._view else None

    def facts(self) -> str:
        return self.source.kind

    def _refresh_file(self, folder: Folder, name: str) -> Entry:
        leaf = Answer(folder, name, lambda answer: [self.refresh().encode()])
        leaf.scope, leaf.is_data = self.scope, False
        leaf.time_limit = leaf.deadline = math.inf if self.patience == math.inf else REFRESH_DEADLINE
        return leaf

    def _fresh_view(self) -> View | None:
        view = self._view
        return view if view and view.scope.time_left() else None

    def _is_worth_waiting(self) -> bool:
        return self.loading_since is not None and self.source.pause() < LONG_PAUSE

    def _is_still_loading_at(self, moment: float) -> bool:
        with self._changed:
            while self._is_worth_waiting() and time.monotonic() < moment:
                self._wait()
            return self._is_worth_waiting()

    def _wait(self) -> None:
        self._changed.wait(0.1)
        check_cancelled()

    def _saved(self) -> Snapshot | None:
        with suppress(SourceError), self._new_scope("").guard(self.path):  # A failure would expire our own for good.
            self._make_folders()
            return self.source.saved()
        return None

    def _adopt_saved(self) -> None:
        if (saved := self._saved()) and saved.taken_at >= self.snapshot.taken_at:
            self._adopt(saved)

    def _adopt(self, snapshot: Snapshot) -> None:
        age = time.time() - snapshot.taken_at
        self.snapshot = snapshot
        self._expires = time.monotonic() + (self.ttl - age if age >= 0 else 0)

    def _make_folders(self) -> None:
        for folder in (self.source.context.cache_dir, self.source.context.data_dir):
            make_private(folder)

    def _load_if_due(self) -> None:
        if self._view is None:
            self._adopt_saved()
        elif self._view.scope.doubted:
            self._expires = 0
        if time.monotonic() >= self._expires:
            self._start_load()

    def _start_load(self) -> None:
        if self.loading_since is None:
            self.loading_since = time.monotonic()
            threading.Thread(target=self._load, name=f"load-{self.name}", daemon=True).start()

    def _load(self) -> None:
        snapshot, failure = None, None
        try:
            self._make_folders()
            snapshot = self.source.load()
            self._citations = self.citations(self.path) if self.has_text else ()
        except Exception as error:
            failure = self.scope.stores.errors.record(self.path, error)
        with self._changed:
            if snapshot:
                self._adopt(snapshot)
                # A load that outlasts the ttl must still be of use, or readers would never see its result.
                self._expires = max(self._expires, time.monotonic() + self.ttl / 2)
                self._failures = 0
            else:
                self._adopt_saved()
                self._expires = time.monotonic() + min(MAX_RETRY_DELAY, 2.0**self._failures, max(self.ttl, 1))
                self._failures = min(self._failures + 1, 10)
            self.failure, self.loading_since = failure, None
            self._loads += 1
            self._show()
            self._changed.notify_all()

    def _show(self) -> View:
        """Bring the view in line with the state. One that would be the same keeps all that it has learnt."""
        problem, view = self._problem(), self._view
        is_same = view and view.node is self.snapshot.root and view.scope.citations == self._citations
        if not view or not is_same or view.scope.problem != problem or view.scope.doubted:
            if view:
                view.scope.fresh_until = 0
            view = View(self, self.snapshot.root, self._new_scope(problem))
        is_interim = self.loading_since is not None
        view.scope.fresh_until = time.monotonic() + INTERIM if is_interim else self._expires
        view.scope.fresh_until = min(view.scope.fresh_until, self.scope.fresh_until)
        self._view = view
        return view

    def _problem(self) -> str:
        has_copy = self.snapshot.taken_at > 0
        if self.failure:
            shown = "This is the last good copy" if has_copy else "There is no whole copy yet"
            return f"{shown}, because the source failed: {explain(self.failure)}"
        if self.loading_since is None:
            return ""
        state = "This copy is out of date, and a refresh" if has_copy else "The first sync"
        return f"{state} is under way. See .status, or wait for the end with: cat {self.path}/.refresh"

    def _new_scope(self, problem: str) -> Scope:
        settings = self.mounted.settings
        return Scope(
            self.scope.stores,
            self._services,
            self.name,
            settings.trust,
            self._salt,
            problem,
            int(settings.walk_limit),
            self.source.has_text,
            self._citations,
        )
