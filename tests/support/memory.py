"""A source that a test changes at will, for the tree's own rules."""

import json
import threading
from contextlib import contextmanager

from overlay.config import Config, Mounted
from overlay.contract import (
    Column,
    Context,
    Directory,
    Document,
    Extent,
    File,
    Secrets,
    Snapshot,
    Source,
    SourceConfig,
    Table,
    bucket_for,
)
from overlay.tree import Tree

from .trees import Reader


class Dir(Directory):
    def __init__(self, name, members=(), **attributes):
        vars(self).update(name=name, members=members, **attributes)

    def children(self):
        if isinstance(self.members, Exception):
            raise self.members
        return self.members


class Doc(Document):
    def __init__(self, id, title="", body="text", **attributes):
        vars(self).update(id=id, title=title, body=body, size=len(body), **attributes)

    def text(self):
        return self.body


class Data(File):
    def __init__(self, name, data, **attributes):
        vars(self).update(name=name, data=data, reads=0, **attributes)

    def read(self):
        self.reads += 1
        return [self.data]


def collection(name, documents):
    buckets = {}
    for document in documents:
        buckets.setdefault(bucket_for(document.id), []).append(document)
    return Dir(name, [Dir(bucket, members, bucket_size=len(members)) for bucket, members in buckets.items()])


class MemorySource(Source):
    kind, origin = "test data", "memory://test"

    def __init__(self, members, ttl):
        self.members, self.ttl = members, ttl
        self.loads = 0
        self.failure = None
        self.may_load = threading.Event()
        self.may_load.set()

    def load(self):
        self.loads += 1
        self.may_load.wait(30)
        if self.failure:
            raise self.failure
        return Snapshot(Dir("", list(self.members)))


@contextmanager
def memory_tree(folder, members, ttl=60, cache_size=2**30, trust="untrusted"):
    """A Reader whose `source` is mounted at `<trust>/m`."""
    source, secrets = MemorySource(members, ttl), Secrets()
    source.context = Context("m", folder, folder / "cache/sources/m", folder / "data/sources/m", secrets)
    mounted = Mounted("m", source, SourceConfig(type="memory", trust=trust), "")
    with Tree(
        Config("key", [mounted], folder / "cache", folder / "data", cache_size, secrets, 1, folder / "work")
    ) as tree:
        reader = Reader(tree)
        reader.source = source
        yield reader


class Rows(Table):
    """Lines of JSON. It honours every hint of a scan to the letter, and remembers them."""

    def __init__(self, name, types, lines):
        self.name, self.lines, self.scans = name, lines, []
        self.columns = [Column(column, "any", sql_type=kind) for column, kind in types.items()]

    def extent(self):
        return Extent(len(self.lines), sum(map(len, self.lines)), True)

    def rows(self, scan):
        self.scans.append(scan)
        tests = {"in": lambda a, b: a in b, "<": lambda a, b: a < b[0], ">": lambda a, b: a > b[0]}
        tests |= {"<=": lambda a, b: a <= b[0], ">=": lambda a, b: a >= b[0]}
        kept = [
            line
            for line in self.lines
            if all(
                (value := json.loads(line).get(column)) is not None and tests[operator](value, values)
                for column, operator, values in scan.filters
            )
        ]
        return [f"{line}\n".encode() for line in kept[: scan.limit]]
