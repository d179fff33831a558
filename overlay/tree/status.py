"""Each source's health: for `.status`, for programs, and for a terminal's progress line."""

import time
from typing import TYPE_CHECKING

from .errors import explain
from .feed import Feed
from .trust import one_line, quote

if TYPE_CHECKING:
    from .root import Tree


def status_text(tree: "Tree") -> str:
    lines = [_line(feed, tree.searches.progress(feed)) for feed in tree.feeds] or ["No sources."]
    if tree.config_problem:
        lines.append(f"config: FAILING; the earlier one is in use; {quote(tree.config_problem, 600)}")
    return "\n".join(lines) + "\n"


def health(feed: Feed) -> dict[str, object]:
    state = "failing" if feed.failure else "incomplete" if _problem(feed) else "ok"
    return {
        "state": "syncing" if state == "ok" and feed.loading_since is not None else state,
        "problem": _problem(feed) or None,
        "taken_at": feed.snapshot.taken_at or None,
    }


def long_work(tree: "Tree") -> list[str]:
    """A line for each sync and each indexing that is under way."""
    syncs = [(feed, feed.progress() or "syncing") for feed in tree.feeds if feed.loading_since is not None]
    indexing = [(feed, tree.searches.progress(feed)) for feed in tree.searches.feeds]
    return [f"{feed.name}: {one_line(doing, 100)}" for feed, doing in [*syncs, *indexing] if doing]


def _line(feed: Feed, indexing: str) -> str:
    taken_at = feed.snapshot.taken_at
    facts = [f"copy is {_span(time.time() - taken_at)} old" if taken_at else "", indexing]
    if (since := feed.loading_since) is not None:
        progress = feed.progress()
        facts.append(f"syncing for {_span(time.monotonic() - since)}" + (progress and f" ({progress})"))
    if problem := _problem(feed):
        facts = ["FAILING" if feed.failure else "INCOMPLETE", *facts, quote(problem, 600)]
    elif taken_at:
        facts.insert(0, "ok")
    return f"{feed.path}: {'; '.join(filter(None, facts)) or 'not read yet'}"


def _problem(feed: Feed) -> str:
    problem = explain(failure) if (failure := feed.failure) else feed.snapshot.root.problem
    return feed.scope.stores.errors.secrets.scrub(problem)


def _span(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(0, seconds):.0f} s"
