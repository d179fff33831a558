"""The mirror as nodes: a resource is a table, or buckets of documents."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence

from overlay.contract import (
    Directory,
    Document,
    Example,
    Extent,
    Key,
    Node,
    QueryError,
    Scan,
    Table,
    plural,
)

from .config import DocumentConfig, HttpConfig, Resource
from .mirror import Copy, Mirror, State
from .records import parse, pick, place
from .rendering import STYLE, render, time_of, title_of


class Api(Directory):
    about = "A local copy of an HTTP API. Reading it sends no request for each file."

    def __init__(self, config: HttpConfig, mirror: Mirror, states: Mapping[str, State]) -> None:
        self.resources = [
            _lay_out(config, resource, mirror, states.get(resource.name, State())) for resource in config.resources
        ]

    def children(self) -> Sequence[Node]:
        return self.resources


def _lay_out(config: HttpConfig, resource: Resource, mirror: Mirror, state: State) -> Node:
    node: Directory | Table
    if not state.copy:
        node = Missing()
        node.problem = state.failure or "the first sync has not finished this resource; read .refresh"
    else:
        if resource.document:
            node = Collection(resource, resource.document, mirror, state.copy, config.fingerprint())
        else:
            node = RecordTable(resource, mirror, state.copy)
        stale = state.failure and f"this is the last good copy, since the sync failed. {state.failure}"
        node.problem = ". ".join(filter(None, [stale, state.copy.flaw]))
    node.name = resource.name
    node.title = resource.description
    node.origin = config.url_of(resource).partition("?")[0]
    return node


class Missing(Directory):
    """A resource of which there is no copy."""

    def children(self) -> Sequence[Node]:
        return ()


class Collection(Directory):
    about = "One Markdown file for each record, named for its key and title."

    def __init__(
        self, resource: Resource, document: DocumentConfig, mirror: Mirror, copy: Copy, fingerprint: str
    ) -> None:
        self.key_field = resource.key[0]
        self.document = document
        self.mirror = mirror
        self.copy = copy
        self.salt = f"{STYLE} {fingerprint}".encode()
        self.facts = plural(copy.rows, "document")
        if copy.rows:
            titles = "grep -r -m1 --exclude='README*' '^# ' {path} | sed -n 1,20p"
            self.examples = [Example(titles, "the path and title of 20 documents")]

    def children(self) -> Sequence[Node]:
        buckets = [Bucket(self, name, size) for name, size in self.mirror.buckets(self.copy)]
        return sorted(buckets, key=lambda bucket: _natural_order(bucket.name))


def _natural_order(name: str) -> list[str]:
    if re.fullmatch(r"x[0-9a-f]+", name):
        return [name]
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", name)]


class Bucket(Directory):
    def __init__(self, collection: Collection, name: str, size: int) -> None:
        self.collection = collection
        self.name = name
        self.bucket_size = size
        self.facts = plural(size, "document")

    def children(self) -> Sequence[Node]:
        collection = self.collection
        return [RecordDocument(collection, line) for line in collection.mirror.bucket(collection.copy, self.name)]


class RecordDocument(Document):
    def __init__(self, collection: Collection, line: bytes) -> None:
        record, config = parse(line), collection.document
        self.line = line
        self.config = config
        self.id = str(pick(record, collection.key_field))
        self.title = title_of(record, config)
        self.mtime = time_of(pick(record, config.updated) or pick(record, config.created))
        self.size = len(line)
        self.version = hashlib.sha256(collection.salt + line).hexdigest()[:32]
        url = pick(record, config.url)
        # The origin is printed in the delimiters, so a record may supply only a short, plain URL.
        plain = isinstance(url, str) and re.fullmatch(r"https?://[\w.:/%#?=&~+-]{1,200}", url, re.ASCII)
        self.origin = url if plain else collection.origin

    def text(self) -> str:
        return render(parse(self.line), self.title or self.id, self.config)


class RecordTable(Table):
    def __init__(self, resource: Resource, mirror: Mirror, copy: Copy) -> None:
        self.mirror = mirror
        self.copy = copy
        self.key = resource.key
        self.columns = copy.columns
        self.version = copy.version
        self.weight = copy.bytes

    def ddl(self) -> str:
        if not self.columns:
            return "-- The API gave no records, so the columns are unknown.\n"
        lines = [f"{_quoted(c.name)} {c.type}{'' if c.nullable else ' NOT NULL'}" for c in self.columns]
        if set(self.key) <= {column.name for column in self.columns}:
            lines.append(f"PRIMARY KEY ({', '.join(map(_quoted, self.key))})")
        body = ",\n  ".join(lines)
        return f"-- Found from all of the records.\nCREATE TABLE {_quoted(self.name)} (\n  {body}\n);\n"

    def extent(self) -> Extent:
        return Extent(self.copy.rows, self.copy.bytes, exact=True)

    def boundaries(self, rows_per_part: int) -> Sequence[Key]:
        firsts = map(parse, self.mirror.every(self.copy, max(rows_per_part, 1)))
        return [tuple(str(pick(record, field)) for field in self.key) for record in firsts]

    def rows(self, scan: Scan) -> Iterator[bytes]:
        low = b"" if scan.low is None else self._place(scan.low)
        high = b"\xff" if scan.high is None else self._place(scan.high)
        for lines in self.mirror.lines(self.copy, low, high, self.copy.rows if scan.limit is None else scan.limit):
            yield b"\n".join(lines) + b"\n"

    def _place(self, key: Key) -> bytes:
        if len(key) != len(self.key) or not all(key):
            raise QueryError(f"a key of this table has {plural(len(self.key), 'value')}", "list rows/ again")
        return b"".join(map(place, key))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
