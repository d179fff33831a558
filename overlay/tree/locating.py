"""`.locate/<id or URL>`: the path of a record, a session or a message."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import islice

from overlay.contract import QueryError

from . import names
from .answers import Answer, Questions, with_slashes
from .entry import Entry
from .feed import Feed
from .folder import Folder

MAX_PATHS = 20
_ABOUT = "Any name here is a session's, message's or record's id or URL, and gives its path. Write a slash as %2F."


def locate_folder(feeds: Sequence[Feed], parent: Folder, name: str) -> Entry:
    return Questions(parent, name, _ABOUT, lambda folder, text: locate(feeds, folder, with_slashes(text), text))


def locate(feeds: Sequence[Feed], parent: Folder, key: str, name: str = ".locate") -> Answer:
    def paths_in(feed: Feed) -> list[str]:
        view = feed.view_for_question()
        addresses = feed.source.locate(view.node, key.strip()) if feed.has_copy() and key.strip() else ()
        return list(dict.fromkeys(filter(None, (_path_of(view, each) for each in islice(addresses, 2 * MAX_PATHS)))))

    def produce(answer: Answer) -> Iterator[bytes]:
        asked = [feed for feed in feeds if feed.has_text]
        with ThreadPoolExecutor(8) as pool:
            found = {feed: pool.submit(copy_context().run, paths_in, feed) for feed in asked}
        paths = [path for future in found.values() for path in future.result()]
        missed = [feed.path for feed in asked if feed.problem_shown()]
        doubt = f"INCOMPLETE, and so may hold it: {', '.join(missed)}." if missed else ""
        if not paths:
            raise QueryError("no session, message or API record has this id or URL", doubt or "Try .search/.")
        for feed in (feed for feed in asked if found[feed].result()):
            answer.reads(feed)
        places = [feed.provenance() | {"path": path} for feed in asked for path in found[feed].result()]
        answer.structure = {"matches": places[:MAX_PATHS], "more": len(paths) > MAX_PATHS, "missed": missed}
        more = "There are more." if len(paths) > MAX_PATHS else ""
        yield "".join(f"{line}\n" for line in [*paths[:MAX_PATHS], more, doubt] if line).encode()

    answer = Answer(parent, name, produce)
    answer.is_data = False
    return answer


def _path_of(entry: Entry, address: Sequence[str]) -> str:
    for position, step in enumerate(address):
        if step in (".by", ".messages"):
            return "/".join([entry.path, step, *(rest.replace("/", "%2F") for rest in address[position + 1 :])])
        label, name = names.id_stem(step), names.plain_name(step)
        members = entry.listing().members if isinstance(entry, Folder) else ()
        if not (member := next((each for each in members if each.label == label or each.name == name), None)):
            return ""
        entry = member
    return entry.path
