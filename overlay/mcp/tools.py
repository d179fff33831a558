"""The six tools. A class's name, docstring and fields are its definition, which every prompt pays for."""

from contextlib import ExitStack
from itertools import islice
from typing import Annotated, Any

import msgspec

from overlay.contract import QueryError, SourceError, check_cancelled, visible
from overlay.contract.cancel import Cancelled, time_limit
from overlay.contract.chunks import closing_chunks
from overlay.contract.source import exclusively
from overlay.tree import Entry, Folder, Leaf, NotFound, locating
from overlay.tree.answers import Answer
from overlay.tree.errors import explain
from overlay.tree.names import cut, printable_path
from overlay.tree.nodes import DocumentLeaf
from overlay.tree.trust import quote
from overlay.tree.work import WorkFile, lines
from overlay.work.directory import place_of, shown

from .connection import Connection
from .excerpts import Glob, excerpt

RESULT_BYTES = 8000
LISTED = 100
MAX_WRITE = 16 * 2**20
REFRESH_PATIENCE = 5

Number = Annotated[int, msgspec.Meta(ge=1, le=2**40)]


class Refusal(Exception):
    """Its message is fit to be shown."""


class Tool(msgspec.Struct, forbid_unknown_fields=True):
    def run(self, connection: Connection) -> str:
        raise NotImplementedError


class List(Tool):
    """List a directory, or the paths below it that match glob (** spans directories)."""

    path: str = ""
    glob: str = "*"
    start: Number = 1

    def run(self, connection: Connection) -> str:
        folder, glob = connection.resolve(self.path), Glob(self.glob)
        top = connection.tree.resolve(f"{folder.path}/{glob.start}") if glob.start else folder
        if not isinstance(top, Folder):
            raise QueryError("that is a file", "Use read.")
        found = list(islice(glob.matches(top), self.start - 1, self.start + LISTED))
        names: list[str] = []
        room = RESULT_BYTES
        for entry in found[:LISTED]:
            name = printable_path(entry.path.removeprefix(f"{folder.path}/") + "/" * entry.is_folder)
            if (room := room - len(name.encode()) - 1) < 0 and names:
                break
            names.append(name)
        outside = [each for each in found[: len(names)] if each.scope.source and each.folder_path.count("/")]
        sources = {each.scope.source: each for each in outside if each.trust == "untrusted"}  # Names hold titles.
        speaker = Entry(folder, "")
        if sources:
            origins = (feed.origin for feed in connection.tree.feeds if feed.name in sources)
            speaker.trust, speaker.origin = "untrusted", ", ".join(origins)
        notes = [f"[INCOMPLETE: {printable_path(path)}: {quote(why, 400)}]" for why, path in glob.problems.items()]
        more = [f"[More: list again with start={self.start + len(names)}]"] * (len(found) > len(names))
        return "\n".join([connection.shown(speaker, "\n".join(names or ["Nothing."]).encode()), *notes[:5], *more])


class Read(Tool):
    """Read a file's lines from start to end; skip drops bytes of the first. A directory gives its index."""

    path: str
    start: Number = 1
    end: Number | None = None
    skip: Annotated[int, msgspec.Meta(ge=0)] = 0

    def run(self, connection: Connection) -> str:
        if self.end and self.end < self.start:
            raise QueryError("end is before start")
        entry = connection.results.get(self.path) or connection.resolve(self.path)
        if isinstance(entry, Folder):
            entry = connection.tree.resolve(f"{entry.path}/.index.md")
        assert isinstance(entry, Leaf)
        with ExitStack() as stack:
            if entry.name == ".refresh":
                late = SourceError("the sync goes on in the background", "Read .status.")
                stack.enter_context(time_limit(REFRESH_PATIENCE, late))
            return _read(connection, entry, self.start, self.end, self.skip)


class Write(Tool):
    """Create or replace a file below work/, the only writable place."""

    path: str
    content: str

    def run(self, connection: Connection) -> str:
        work, data = connection.tree.work, self.content.encode(errors="replace")
        if not self.path.startswith("work/"):
            raise QueryError("only paths that start with work/ can be written")
        if len(data) > MAX_WRITE:
            raise QueryError(f"a write has at most {MAX_WRITE >> 20} MiB")
        place = place_of(self.path)

        def origins() -> list[str]:
            """Asked for at the last moment before the file is replaced."""
            check_cancelled()
            now = connection.version_of(place)
            if connection.versions.get(place, now) == now:
                earlier = work.store.directory.stat(place) and connection.tree.resolve(shown(place))
                return [*(earlier.node.origins if isinstance(earlier, WorkFile) else ()), *list(connection.origins)]
            if now:
                raise QueryError("not written: the file changed since you read it", "Read it, merge, and write again.")
            del connection.versions[place]
            raise QueryError("not written: the file was deleted since you read it", "Write again to bring it back.")

        with exclusively(connection.tree.config.data_dir / "mcp-writer.lock"):
            is_blind = place not in connection.versions and connection.version_of(place)
            work.store.write(place, [data], origins)
            connection.versions[place] = version = connection.version_of(place)
        work.readers.has_read(connection.tree.reader, shown(place), version)
        history = printable_path(shown((".history", *place)))
        note = f"\n[It replaced a file that you had not read. Earlier versions: {history}]" if is_blind else ""
        return f"Wrote {lines.pointer_to(work, place)}{note}"


class Search(Tool):
    """Ranked path:line hits for words or "phrases" in documents, sessions and files below path. Not table rows."""

    query: str
    path: str = ""
    page: Number = 1

    def run(self, connection: Connection) -> str:
        tree, folder = connection.tree, connection.resolve(self.path).path
        return _read(connection, tree.searches.answer(tree, folder, self.query, self.page))


class Sql(Tool):
    """Read-only DuckDB SQL over every source.table, as CSV; try `show tables`. With source: that database's own SQL."""

    query: str
    source: str = ""

    def run(self, connection: Connection) -> str:
        tree = connection.tree
        return _read(connection, tree.queries.answer(tree, self.query, self.source or None, jsonl=False))


class Locate(Tool):
    """The path of the session, message or record that has this id or URL."""

    key: str

    def run(self, connection: Connection) -> str:
        return _read(connection, locating.locate(connection.tree.feeds, connection.tree, self.key))


TOOLS: dict[str, type[Tool]] = {tool.__name__.lower(): tool for tool in (List, Read, Write, Search, Sql, Locate)}


def schema_of(tool: type[Tool]) -> dict[str, Any]:
    fields = msgspec.structs.fields(tool)
    return {
        "type": "object",
        "properties": {field.name: {"type": "string" if field.type is str else "integer"} for field in fields},
        "required": [field.name for field in fields if field.required],
    }


def call(connection: Connection, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
    """The result, and whether it is an error."""
    tree, failed = connection.tree, True
    try:
        given = {key: value for key, value in arguments.items() if value is not None}
        text, failed = msgspec.convert(given, TOOLS[name], strict=False).run(connection), False
    except Cancelled:
        raise
    except (Refusal, msgspec.ValidationError) as error:
        text = str(error)
    except NotFound as error:  # It names what is there instead.
        text = connection.shown(connection.speaker_at(error.folder), str(error).encode())
    except Exception as error:
        text = _message(tree.stores.errors.record(name, error))
        if not isinstance(error, QueryError):
            path = f"{arguments.get('path') or ''}/{arguments.get('glob') or ''}"
            text = connection.shown(connection.speaker_at(path), text.encode())
    return "\n".join(filter(None, [text.removesuffix("\n") if failed else text, connection.stale_notice()])), failed


def _message(error: SourceError) -> str:
    return cut(visible(explain(error)), RESULT_BYTES // 2)


def _read(connection: Connection, leaf: Leaf, start: int = 1, end: int | None = None, skip: int = 0) -> str:
    kept = leaf.known
    try:
        with closing_chunks(leaf.stream()) as chunks:
            data, after = excerpt(chunks, start, end, skip, RESULT_BYTES)
    except SourceError as error:
        check_cancelled()
        if not isinstance(leaf, Answer):
            raise
        raise Refusal(connection.shown(leaf, _message(error).encode())) from None  # It may quote a value.
    if isinstance(leaf, Answer) and kept and leaf.known and kept.digest != leaf.known.digest:
        raise QueryError("this result has left the cache, and the data has changed", "Read it from the start.")
    if b"\0" in data and not isinstance(leaf, Answer):
        raise QueryError("this file is binary", "If it holds data, use sql.")
    is_whole_document = isinstance(leaf, DocumentLeaf) and (start, skip, after) == (1, 0, None)
    parts = [connection.shown(leaf, data, is_framed=is_whole_document)]
    if connection.has_read(leaf):
        parts.append("[STALE: this file has changed, so your earlier read of it no longer holds]")
    if after:
        path = f"path={connection.keep(leaf)}" if isinstance(leaf, Answer) else "the same path"
        parts.append(f"[More: read {path} with start={after[0]}" + (f" skip={after[1]}]" if after[1] else "]"))
    return "\n".join(parts)
