"""Random reads of sources that change underneath.

The model is the list of states that a source has been in since it was last known to be fresh. Every answer must be
true of one of them, so after a refresh or a ttl it must be exact.
"""

import random
import re
import threading
import time
from collections import deque
from contextlib import ExitStack

import pytest

from overlay.contract import SourceError
from tests.support.effort import seeds
from tests.support.trees import write_config

from .readers import mount_reader, tree_reader
from .sources import Folder, Shop, Tracker

STEPS = 500
SHORT_TTL = 0.05
STAT_HOLD = 0.4  # For so long after its `stat`, a process opens the version whose size it was told.
MARKER = "INCOMPLETE--see-README"


class Run:
    def __init__(self, reader, sources, pick, ttl):
        self.reader, self.sources, self.pick, self.ttl = reader, sources, pick, ttl
        self.states = {source: [source.state()] for source in sources}
        self.held, self.last_stat = deque(), 0
        self.source = sources[0]
        self.here, self.standing = None, ExitStack()

    def step(self):
        if self.pick.random() < 0.1:
            self.source = self.pick.choice(self.sources)
        weights = {self.change: 8, self.look: 10, self.stat: 4, self.hold: 2, self.read_held: 2}
        weights |= {self.freshen: 3, self.forget: 1, self.search: 0.3, self.index: 1, self.stand_in: 1, self.ls_here: 2}
        [action] = self.pick.choices([*weights], weights.values())
        path = self.source.some_path(self.pick)
        print(action.__name__, self.source.path, repr(path))  # Shown with a failure.
        try:
            action(path)
        except SourceError:
            self._excuse()

    def change(self, _):
        print("   ", self.source.change(self.pick))
        is_work = self.source.path.startswith("work")
        self.states[self.source] = [*self.states[self.source] * (not is_work), self.source.state()]

    def freshen(self, _):
        if self.source.path.startswith("work"):
            return
        if self.ttl == SHORT_TTL and self.pick.random() < 0.3:
            time.sleep(max(self.ttl * 2, self.last_stat + STAT_HOLD - time.monotonic()))
        else:
            assert self._look(".refresh").startswith(b"Refreshed")
        del self.states[self.source][:-1]

    def forget(self, _):
        self.reader.forget()

    def look(self, path):
        self._check(path, self._look(path))

    def stat(self, path):
        size, possible = self.reader.size(self._full(path)), self._possible(path)
        self.last_stat = time.monotonic()
        if isinstance(self.source, Tracker) and isinstance(size, int):  # The model does not know its layout.
            assert any(len(each) < size < 2 * len(each) + 600 for each in possible if isinstance(each, bytes))
        else:
            assert size in ["folder" if isinstance(e, frozenset) else e if e is None else len(e) for e in possible]

    def hold(self, path):
        stack = ExitStack()
        if len(self.held) == 4:
            self.held.popleft()[0].close()
        with ExitStack() as opening:
            if read := self.reader.hold(self._full(path), opening):
                stack.push(opening.pop_all())
                self.held.append((stack, read, self.source, path, self._possible(path), []))

    def read_held(self, _):
        for _, read, source, path, possible, earlier in self.held:
            earlier.append(source.seen(path, read()))
            assert earlier[-1] == earlier[0] and earlier[0] in possible, path

    def stand_in(self, path):
        """As a shell does with `cd`."""
        self.standing.close()
        self.here = None
        if not self.source.path.startswith("work") and (ls := self.reader.enter(self._full(path), self.standing)):
            self.here = self.source, path, ls

    def ls_here(self, _):
        """Where the folder has gone, even for a while, the shell may be left in none."""
        if self.here:
            self.source, path, ls = self.here
            if (found := ls()) is not None:
                self._check(path, found)
            else:
                assert path and not isinstance(self.source, Shop)

    def index(self, path):
        if len(possible := self._possible(path)) == 1 and isinstance(self.source, Folder):
            index = self._look(f"{path}/.index.md")
            assert bool(index) == isinstance(possible[0], frozenset)
            if index and not self.source.twins:
                assert set(re.findall(r'(?m)^- \["?([^]/"]+)', index.decode())) == possible[0]

    def search(self, _):
        if isinstance(self.source, Folder):
            self.freshen("")
            holders = [each for each in self.source.state().values() if each and isinstance(each, bytes)]
            page = self._look(".search/word").decode()
            assert "INCOMPLETE" in page or page.startswith(f"{len(holders)} file"), page

    def close(self):
        self.standing.close()
        for stack, *_ in self.held:
            stack.close()

    def _check(self, path, found):
        possible = self._possible(path)
        if not isinstance(found, frozenset):
            assert self.source.seen(path, found) in possible
            return
        folders = [each for each in possible if isinstance(each, frozenset)]
        names = {name for name in found if not name.startswith(("README", ".draft"))}
        assert folders
        if any(name.startswith(MARKER) for name in names):
            self._excuse()
        else:
            assert names in folders

    def _excuse(self):
        """Only what has gone since the snapshot may fail to be read, and the cause must be on record."""
        errors = self.reader.look(".errors").decode()
        assert len(self.states[self.source]) > 1 and isinstance(self.source, Folder), errors
        assert "cause:" in errors and "unexpected" not in errors, errors

    def _possible(self, path):
        return [self.source.at(state, path) for state in self.states[self.source]]

    def _full(self, path):
        return f"{self.source.path}/{path}"

    def _look(self, path):
        return self.reader.look(self._full(path))


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("ttl", [SHORT_TTL, 3600])
@pytest.mark.parametrize("open_reader", [tree_reader, mount_reader])
def test_every_answer_is_true_of_a_state_within_the_ttl(tmp_path, open_reader, ttl, seed):
    files, tracker, shop = Folder("untrusted/files", tmp_path / "files"), Tracker(), Shop(tmp_path / "shop.db")
    sources = {
        "files": {"type": "files", "path": "files"},
        "tracker": tracker.config,
        "shop": {"type": "database", "url": "shop.db"},
    }
    config = write_config(tmp_path, {name: each | {"ttl": ttl} for name, each in sources.items()}, work="work")
    with ExitStack() as stack:
        threading.Thread(target=tracker.server.serve_forever, args=[0.02]).start()
        stack.enter_context(tracker.server)
        stack.callback(tracker.server.shutdown)
        reader = stack.enter_context(open_reader(config))
        (reader.work / "w").mkdir()
        work = Folder("work/w", tmp_path / "plain", [reader.work / "w"])
        run = Run(reader, [files, files, work, tracker, shop], random.Random(f"{ttl} {seed}"), ttl)
        stack.callback(run.close)
        for _ in range(STEPS):
            run.step()
        assert b"unexpected" not in reader.look(".errors")
