"""Writes transcripts, and reads the source through the contract alone."""

import itertools
import json
import re

from overlay.contract import Context, Directory, Document, Scan
from overlay_adapters.sessions import SessionsSource

SESSION = "app/2026-05/23-9534b902"
_ids = itertools.count()


def record(kind, content, reply=None, **fields):
    return {
        "type": kind,
        "uuid": f"u{next(_ids)}",
        "parentUuid": None,
        "sessionId": "9534b902-0000",
        "timestamp": "2026-05-23T10:00:00.000Z",
        "cwd": "/home/a/app",
        "message": {"id": reply, "content": content},
    } | fields


def user(content, **fields):
    return record("user", content, **fields)


def says(text, reply=None):
    return record("assistant", [{"type": "text", "text": text}], reply)


def calls(id, tool, reply=None, **arguments):
    return record("assistant", [{"type": "tool_use", "id": id, "name": tool, "input": arguments}], reply)


def result(id, content, failed=False):
    return user([{"type": "tool_result", "tool_use_id": id, "content": content, "is_error": failed}])


def lines(*records):
    return b"".join(one if isinstance(one, bytes) else json.dumps(one).encode() + b"\n" for one in records)


def headings(page):
    return re.findall(r"^## (.*?)(?: · .*)?$", page, re.MULTILINE)


def walk(directory, path=""):
    for node in directory.children():
        yield (below := f"{path}/{node.name or node.id}".lstrip("/")), node
        if isinstance(node, Directory):
            yield from walk(node, below)


class Archive:
    def __init__(self, folder, paths=None, **options):
        self.folder = folder / "transcripts"
        self.folder.mkdir(parents=True)
        self.context = Context("history", folder, folder / "cache", folder / "data")
        self.config = SessionsSource.Config(type="sessions", paths=paths or [self.folder], **options)
        self.source = SessionsSource(self.config, self.context)

    def restart(self):
        self.source.close()
        self.source = SessionsSource(self.config, self.context)

    def append(self, *records, name="9534b902-0000.jsonl"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(lines(*records))
        return path

    def root(self):
        return self.source.load().root

    def nodes(self):
        return dict(walk(self.root()))

    def texts(self):
        return {path: node.text() for path, node in walk(self.root()) if isinstance(node, Document)}

    def rows(self, name):
        table = next(table for table in self.source.tables(self.root()) if table.name == name)
        return [json.loads(line) for line in b"".join(table.rows(Scan())).split(b"\n")[:-1]]

    def page(self):
        return self.texts()[f"{SESSION}/001.md"]
