"""A resource as folders of Markdown files."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

from overlay.contract import (
    FRAME_BYTES,
    Directory,
    Document,
    Example,
    Node,
    bucket_for,
    lazy,
    plural,
    split_text,
    visible,
)

from ..config.resources import DocumentConfig
from ..records import parse, pick, text_of, time_of
from .filing import bucket_of, folder_of, former_ids_of, id_of
from .rendering import STYLE, Renderer, Thread
from .tables import RecordTable

PAGE_BYTES = 64_000 - FRAME_BYTES - 1000  # Leaves room for the lines that link the pages.
_SURELY_ONE_PAGE = PAGE_BYTES // 8  # Bytes of JSON.

Shelves = Mapping[str, int]
"""Paths, and how many records each holds."""


class Collection(Directory):
    def __init__(self, table: RecordTable, config: DocumentConfig, tables: Mapping[str, RecordTable]) -> None:
        self.table, self.config, self.tables = table, config, tables
        self.name, self.title, self.origin = table.name, table.title, table.origin
        self.facts = plural(table.survey.rows, "record" if config.daily else "document")
        self.about = "One Markdown file for each " + ("day (UTC)." if config.daily else "record, named for its title.")
        used = [table, *(tables[name] for name in [*config.names, *(child.resource for child in config.children)])]
        self.problem = ". ".join(dict.fromkeys(each.problem for each in used if each.problem))
        self.salt = repr([STYLE, *(tables[name].version for name in config.names)]).encode()
        self.version = repr([STYLE, self.problem, *(each.version for each in used)])
        if table.survey.rows:
            titles = "grep -r -m1 --exclude='README*' '^# ' {path} | sed -n 1,20p"
            self.examples = [Example(titles, "the path and title of 20 documents")]

    @lazy
    def renderer(self) -> Renderer:
        names = {}
        for resource, field in self.config.names.items():
            table = self.tables[resource]
            for record in map(parse, table.starting_with(b"")):
                names[text_of(pick(record, table.key[-1]))] = " ".join(text_of(pick(record, field)).split())[:60]
        return Renderer(self.config, names, self.table.plan.inherited)

    def children(self) -> Sequence[Node]:
        copy = self.table.copy
        return self.folders("", dict(self.table.mirror.shelves(copy))) if copy else ()

    def child(self, name: str) -> Node | None:
        return self.moved_from(self, "", name)

    def moved_from(self, folder: Directory, path: str, name: str) -> Node | None:
        """A record by an id that it once had, or a folder that is gone and led to one."""
        match = self.config.former_ids and re.fullmatch(r"(\w+-\d+)(?:-.*)?\.md|\w+(-\d+-\d+)?", name)
        if not match or any((match[1] or name) in (node.id, node.name) for node in folder.children()):
            return None
        if not match[1]:
            is_known = any(name in (bucket_for(id), id.rpartition("-")[0]) for id in self.moves)
            return Folder(self, path, name, {}) if is_known else None
        shelf, id = self.moves.get(match[1], ("", ""))
        for document in (RecordDocument(self, thread) for thread in self.threads(shelf)):
            if document.id == id:
                document.name = name
                return document
        return None

    @lazy
    def moves(self) -> dict[str, tuple[str, str]]:
        """For each former id, the record's shelf and id today."""
        plan, config = self.table.plan, self.config
        return {
            former: (folder_of(plan, record) + bucket_of(plan, config, record), id_of(plan, config, record))
            for record in map(parse, self.table.starting_with(b""))
            for former in former_ids_of(config, record)
        }

    def folders(self, path: str, shelves: Shelves) -> list["Folder"]:
        groups: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for shelf, count in shelves.items():
            groups[shelf.removeprefix(path).partition("/")[0]][shelf] = count
        return [Folder(self, path, name, groups[name]) for name in sorted(groups, key=_natural_order)]

    def threads(self, shelf: str) -> Iterator[Thread]:
        table = self.table
        for line in table.mirror.shelf(table.copy, shelf) if table.copy else ():
            record, replies = parse(line), []
            for child in self.config.children:
                other = self.tables[child.resource]
                if prefix := other.plan.prefix_within(child, table.plan, record):
                    replies += [(child, reply) for reply in other.starting_with(prefix)]
            yield Thread(record, line, replies)


def _natural_order(name: str) -> list[str]:
    if re.fullmatch(r"x[0-9a-f]+", name):
        return [name]
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", name)]


class Folder(Directory):
    """A listing, such as a repository or a channel, or one of its buckets."""

    def __init__(self, collection: Collection, above: str, name: str, shelves: Shelves) -> None:
        self.collection, self.above, self.path, self.shelves = collection, above, f"{above}{name}/", shelves
        is_daily, count = collection.config.daily, sum(shelves.values())
        self.facts = plural(count, "record" if is_daily else "document")
        if all(shelf.count("/") == above.count("/") + is_daily for shelf in shelves):
            self.name, self.bucket_size = name, len(shelves) if is_daily else count
            return
        self.problem = collection.problem
        self.title = collection.renderer.names.get(name, "")
        self.id, self.name = (name, "") if self.title else ("", name)

    def child(self, name: str) -> Node | None:
        return self.collection.moved_from(self, self.path, name)

    def children(self) -> Sequence[Node]:
        collection = self.collection
        if self.bucket_size is None:
            return collection.folders(self.path, self.shelves)
        if collection.config.daily:
            place = collection.renderer.names.get(self.above.removesuffix("/"), self.above.removesuffix("/"))
            documents: list[Rendered] = [
                Day(collection, place, shelf.rpartition("/")[2], list(collection.threads(shelf)))
                for shelf in sorted(self.shelves)
            ]
        else:
            documents = [RecordDocument(collection, t) for shelf in self.shelves for t in collection.threads(shelf)]
            if collection.config.id:
                documents.sort(key=lambda document: _natural_order(document.id))
        # Later pages come last, so that the first `bucket_size` entries are the records.
        return [*documents, *(page for document in documents for page in document.later_pages())]


class Rendered(Document):
    """Its text is its first page."""

    size: int

    def __init__(self, collection: Collection, threads: Sequence[Thread]) -> None:
        self.collection, self.threads = collection, threads
        lines = [line for thread in threads for line in (thread.line, *(reply for _, reply in thread.replies))]
        self.size = sum(map(len, lines))
        self.is_small = self.size < _SURELY_ONE_PAGE
        self.version = hashlib.sha256(b"\n".join([collection.salt, *lines])).hexdigest()[:32]

    def whole(self) -> str:
        raise NotImplementedError

    def text(self) -> str:
        return self.whole() if self.is_small else self.pages[0]

    @lazy
    def pages(self) -> list[str]:
        pages = list(split_text(visible(self.whole()), PAGE_BYTES))
        for number in range(1, len(pages)):
            if pages[number - 1].rpartition("\n")[2].startswith("> "):  # The cut fell inside a quoted line.
                pages[number] = f"> {pages[number]}"
            name = quote(self._page_id(number + 1), safe="+@=")
            pages[number - 1] += f"\n(Page {number} of {len(pages)}. It goes on in [{name}.md]({name}.md).)\n"
        return pages

    def later_pages(self) -> Iterator[Document]:
        if not self.is_small and len(self.pages) > 1:
            self.size, self.facts = len(self.pages[0]), f"page 1 of {len(self.pages)}"
            yield from (LaterPage(self, self._page_id(n), n) for n in range(2, len(self.pages) + 1))

    def _page_id(self, number: int) -> str:
        return f"{self.id or self.name.removesuffix('.md')}.p{number}"


class LaterPage(Document):
    def __init__(self, first: Rendered, id: str, number: int) -> None:
        self.id, self.page = id, first.pages[number - 1]
        self.title, self.mtime, self.origin, self.version = first.title, first.mtime, first.origin, first.version
        self.size, self.facts = len(self.page), f"page {number} of {len(first.pages)}"

    def text(self) -> str:
        return self.page


class RecordDocument(Rendered):
    def __init__(self, collection: Collection, thread: Thread) -> None:
        super().__init__(collection, [thread])
        record, config = thread.record, collection.config
        self.id = id_of(collection.table.plan, config, record)
        title = pick(record, config.title)
        self.title = " ".join("".join(map(text_of, title if isinstance(title, list) else [title])).split())
        self.mtime = time_of(pick(record, config.updated) or pick(record, config.created))
        url = pick(record, config.url)
        # The origin is printed in the delimiters, so a record may supply only a short, plain URL.
        plain = isinstance(url, str) and re.fullmatch(r"https?://[\w.:/%#?=&~+-]{1,200}", url, re.ASCII)
        self.origin = url if plain else collection.origin

    def whole(self) -> str:
        return self.collection.renderer.record(self.title or self.id, self.threads[0])


class Day(Rendered):
    def __init__(self, collection: Collection, place: str, day: str, threads: Sequence[Thread]) -> None:
        super().__init__(collection, threads)
        self.name, self.heading = f"{day}.md", f"{place} {day}".strip()
        self.facts = plural(sum(1 + len(thread.replies) for thread in threads), "message")
        self.mtime = max(time_of(pick(thread.record, collection.config.created)) or 0 for thread in threads)
        busiest = sorted(threads, key=lambda thread: (-len(thread.replies), -len(thread.line)))[:3]
        self.title = " | ".join(collection.renderer.body(t.record, collection.config)[:60] for t in busiest)

    def whole(self) -> str:
        return self.collection.renderer.day(self.heading, self.threads)
