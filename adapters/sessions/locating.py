"""Finds sessions and messages by id or path."""

import re
from collections.abc import Iterator, Sequence

from overlay.contract import visible

from .session import Shelf
from .store import Archived, hashed

_SHORTEST_PREFIX = 6
_LIMIT = "LIMIT 50"
_CHAT_URL = re.compile(r"https://(?:chatgpt\.com|chat\.openai\.com|claude\.ai)/(?:.*/)?(?:c|chat)/([\w-]+)(?:[/?#].*)?")


def sessions_with_id(shelf: Shelf, key: str) -> list[Archived]:
    """By the agent's id, the id or name in the tree, or failing those the start of the agent's id."""
    key = match[1] if (match := _CHAT_URL.fullmatch(key)) else visible(key)
    own_id = key.removeprefix("agent-")
    if key and (found := shelf.sessions("(own_id IN (?, ?) OR id = ?)", key, own_id or key, _tree_id(key))):
        return found
    if len(own_id) < _SHORTEST_PREFIX:
        return []
    return shelf.sessions(f"own_id >= ? AND own_id < ? {_LIMIT}", own_id, f"{own_id}\U0010ffff")


def session_at(shelf: Shelf, path: str) -> list[Archived]:
    steps = path.split("/")
    wanted = [_tree_id(step) if at >= 2 and at % 2 == 0 else step for at, step in enumerate(steps)]
    return [one for one in shelf.sessions("id = ?", visible(wanted[-1])) if shelf.store.address(one) == wanted]


def addresses(shelf: Shelf, key: str) -> Iterator[Sequence[str]]:
    store = shelf.store
    yield from map(store.address, sessions_with_id(shelf, key))
    for owner, number in store.query(
        f"SELECT session, first FROM records WHERE hash = ? AND first <= last {_LIMIT}", hashed(key)
    ):
        for session in shelf.sessions("key = ?", owner):
            yield [*store.address(session), ".messages", f"{number}.md"]


def _tree_id(name: str) -> str:
    """A name without its slug."""
    return match[1] if (match := re.fullmatch(r"([0-9]{2}-[A-Za-z0-9]+)(-.*)?", name)) else name
