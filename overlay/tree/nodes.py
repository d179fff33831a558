"""An adapter's directories, files and documents as entries."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from overlay.contract import Detail, Directory, Document, File, Node, Table, plural, visible

from . import names
from .answers import sql_name
from .entry import Entry, Leaf, join_facts, tokens
from .folder import Folder, line_for
from .index import MAX_ENTRIES, Group, Intro, Item, first_level_pages
from .tables import TableFolder, WalkBudget
from .trust import frame, quote

CHEAP_DOCUMENT = 16 * 1024
TINY_BUCKET = 3
CITATIONS_SHOWN = 8


class FileLeaf(Leaf):
    is_data = True

    def __init__(self, parent: Entry, name: str, node: File) -> None:
        super().__init__(parent, name, node.origin, node.mtime)
        self.node, self.version = node, node.version

    @property
    def title(self) -> str:  # type: ignore[override]
        return self.node.title

    def facts(self) -> str:
        tables = [name for table in self.node.sql_names[:3] if (name := sql_name(self.scope.source, table))]
        return join_facts(self.node.facts, tokens(self.node.size), f"SQL: {' '.join(tables)}" if tables else "")

    def render(self) -> Iterable[bytes]:
        return self.node.read()


class DocumentLeaf(Leaf):
    def __init__(self, parent: Entry, name: str, node: Document) -> None:
        super().__init__(parent, name, node.origin, node.mtime)
        self.node, self.version, self.title = node, node.version, node.title
        if node.size is not None and node.size <= CHEAP_DOCUMENT:
            self.cheap_size = node.size

    def facts(self) -> str:
        return join_facts(self.node.facts, tokens(self.node.size))

    def render(self) -> Iterable[bytes]:
        body = visible(self.node.text()).encode()
        return [body if self.scope.trust == "trusted" else frame(body, self.origin)]


class DirectoryFolder(Folder):
    def __init__(self, parent: Entry, name: str, node: Directory) -> None:
        super().__init__(parent, name, node.origin, node.mtime)
        self.node, self.title = node, node.title
        self._inherited = parent.problem if node.bucket_size is not None and isinstance(parent, Folder) else ""

    @property
    def problem(self) -> str:  # type: ignore[override]
        return self.node.problem or self._inherited

    def facts(self) -> str:
        size = "" if self.node.bucket_size is None else plural(self.node.bucket_size, "entry", "entries")
        return join_facts(self.node.facts or size, "INCOMPLETE" if self.problem else "")

    def members(self) -> Sequence[Entry]:
        nodes = list(self.node.children())
        stems = {node.id: names.id_stem(node.id) for node in nodes if node.id}
        taken = set(stems.values())
        budget = WalkBudget(self.scope.walk_limit, [node for node in nodes if isinstance(node, Table)])
        members = []
        for node in nodes:
            if node.id:
                name = names.titled_name(stems[node.id], node.title, _extension(node), taken)
            else:
                name = names.plain_name(node.name, named_by_person=node.named_by_person)
            members.append(entry := self._entry(name, node, budget))
            entry.label = stems.get(node.id, "")
        return members

    def member(self, name: str) -> Entry | None:
        node = self.node.child(names.source_name(name))
        if node is None or isinstance(node, Table):  # A table's share of the walk_limit depends on the others.
            return None
        is_named_so = names.plain_name(node.name, named_by_person=node.named_by_person) == name
        return self._entry(name, node, WalkBudget(0, [])) if is_named_so else None

    def surely_lacks(self, name: str) -> bool:
        return name not in self.node.unlisted and super().surely_lacks(name)

    def lookup(self, name: str) -> Entry | None:
        if name.startswith(".") and (node := self.node.unlisted.get(name)):
            return self._entry(name, node, WalkBudget(0, []))
        return super().lookup(name)

    def former_member(self, name: str) -> Entry | None:
        by_stem = {entry.label: entry for entry in self.listing().members if entry.label}
        for stem in names.stems_in(name.removesuffix(".md")):
            entry = by_stem.get(stem)
            if isinstance(entry, DirectoryFolder | DocumentLeaf | FileLeaf):
                if name.endswith(".md") != (_extension(entry.node) == ".md"):
                    return None
                return self._entry(name, entry.node, WalkBudget(0, []))
        with self.scope.guard(f"{self.path}/{name}"):
            return self.member(name)

    def intro(self) -> Intro:
        node = self.node
        paragraphs = [quote(node.title, 300)] if node.title and not node.details else []
        paragraphs.append(f"{node.about} From {quote(self.origin, 200)}.".lstrip())
        examples = [self.example(*example) for example in node.examples] or [
            self.example("grep -ri --exclude='README*' WORD {path}", "every match; indexes repeat titles")
        ]
        if self.scope.has_text:
            examples.insert(0, self.example("cat {path}/.search/'some words'", "ranked search below here"))
        return Intro(paragraphs, [*node.details, *self._citing_notes()], examples)

    def _citing_notes(self) -> list[Detail]:
        """A link may hold an earlier title, so the id decides."""
        if not self.node.id:
            return []
        own = re.compile(re.escape(f"{self.folder_path}/{names.id_stem(self.node.id)}") + "($|[-/])")
        notes = list(dict.fromkeys(note for path, note in self.scope.citations if own.match(path)))
        more = [f"{len(notes) - CITATIONS_SHOWN} more notes"] if len(notes) > CITATIONS_SHOWN else []
        return [Detail("Cited by", note) for note in [*notes[:CITATIONS_SHOWN], *more]]

    def items(self, members: Sequence[Entry]) -> Sequence[Item]:
        sizes = [_bucket_size(member) for member in members]
        all_fit = sum(1 if size is None else size for size in sizes) <= MAX_ENTRIES
        items: list[Item] = []
        for member, size in zip(members, sizes, strict=True):
            if size is None or not isinstance(member, Folder):
                items.append(line_for(member))
            elif all_fit or size <= TINY_BUCKET:
                items += _lines_of(member, slice(None)) or [line_for(member)]
            else:
                items += _groups_of(member, size)
        return items

    def _entry(self, name: str, node: Node, budget: WalkBudget) -> Entry:
        if isinstance(node, Document):
            return DocumentLeaf(self, name, node)
        if isinstance(node, File):
            return FileLeaf(self, name, node)
        if isinstance(node, Table):
            return TableFolder(self, name, node, budget)
        assert isinstance(node, Directory)
        return DirectoryFolder(self, name, node)


def _extension(node: Node) -> str:
    return node.extension if isinstance(node, Document) else ""


def _bucket_size(entry: Entry) -> int | None:
    return entry.node.bucket_size if isinstance(entry, DirectoryFolder) else None


def _lines_of(bucket: Folder, part: slice) -> list[Item]:
    return [line_for(member, f"{bucket.name}/") for member in bucket.listing().members[part]]


def _groups_of(bucket: Folder, size: int) -> Iterator[Group]:
    """Point past the bucket, straight at the pages that list its entries."""
    for page, part in first_level_pages(size):
        yield Group(f"{bucket.name}/{page}", part.stop - part.start, partial(_lines_of, bucket, part))
