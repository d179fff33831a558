"""What a long-lived tree does unasked: it loads an archive before the originals vanish, and indexes local copies."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .feed import Feed
from .root import Tree

FIRST_LOAD = 30
QUIET_SECONDS = 2


@contextmanager
def upkeep(tree: Tree, activity: Callable[[], object]) -> Iterator[None]:
    """`activity` changes with each read. Indexing starts only in a lull, since it would halve a walk's speed."""
    stopped, started = threading.Event(), time.monotonic()

    def run() -> None:
        due: dict[Feed, float] = {}
        seen = activity()
        while not stopped.wait(QUIET_SECONDS):
            before, seen = seen, activity()
            for feed in tree.feeds:
                if feed.source.load_every and time.monotonic() >= due.get(feed, started + FIRST_LOAD):
                    due[feed] = time.monotonic() + feed.source.load_every
                    feed.view()
                if seen == before and feed.has_versioned_copy() and feed not in tree.searches.crawlers:
                    tree.searches.crawler(feed).request()

    threading.Thread(target=run, name="upkeep", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
