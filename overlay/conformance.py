"""Holds an adapter to the contract, on data that its author supplies. `docs/adapters.md` lists the rules."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .config import Config, Mounted
from .config.document import Document as ConfigText
from .config.validate import validate
from .contract import Context, Directory, Document, File, Node, QueryError, Scan, Source, SourceError, Table, visible
from .tree import Entry, Folder, Leaf, Tree

__all__ = ["check_adapter"]

MAX_DEPTH = 64
YEAR_3000 = 32_503_680_000


def check_adapter(
    adapter: type[Source], settings: Mapping[str, Any], base_dir: Path = Path(), secrets: Sequence[str] = ()
) -> list[str]:
    """Every breach of the contract, as "path: what is wrong". An exception from the adapter passes through.

    `settings` is the source's mapping in `mounts.yaml`, and `secrets` are its credentials. The data should be small,
    and must not change meanwhile: all of it is read several times, and held in memory.
    """
    text = ConfigText("settings", json.dumps(dict(settings), default=str).encode())
    config = validate(text, (), text.value, adapter.Config, base_dir.absolute())
    with TemporaryDirectory() as folder:
        stores = Path(folder)
        context = Context("checked", base_dir.absolute(), stores / "cache/checked", stores / "data/checked")
        for secret in secrets:
            context.secrets.add(secret)

        with closing(adapter(config, context)) as source:
            faults = ["/: the constructor writes to disk"] if any(stores.iterdir()) else []
            for private in (context.cache_dir, context.data_dir):
                private.mkdir(parents=True, exist_ok=True)
            versions: dict[tuple[str, str], bytes] = {}
            faults += _source_faults(source, versions)
        with closing(adapter(config, context)) as restarted:
            faults += _source_faults(restarted, versions)

        mounted = Mounted(context.name, adapter(config, context), config, "")
        whole = Config(
            "checked", [mounted], stores / "cache", stores / "data", 2**30, context.secrets, 0, stores / "work"
        )
        with Tree(whole, patient=True) as tree:
            faults += _tree_faults(tree.feeds[0], secrets)
        for file in stores.rglob("*"):
            if file.is_file() and _holds(file.read_bytes(), secrets):
                faults.append(f"{file.relative_to(stores)}: a credential is stored")
    return list(dict.fromkeys(faults))


def _source_faults(source: Source, versions: dict[tuple[str, str], bytes]) -> Iterator[str]:
    root = source.load().root
    if not (source.kind and source.origin):
        yield "/: `kind` or `origin` is empty"
    if list(source.locate(root, "no-such-id-\x00'/..")):
        yield "/: `locate` finds what does not exist"
    if source.dialect and _lines(source.query("select 1 as one")) != [["one"], [1]]:
        yield "/: `query` does not give the column names and then the rows"
    tables = list(source.tables(root))
    if len({table.name for table in tables}) < len(tables):
        yield "/: two of `tables` share a name"
    for path, node in [*_walk("", root), *((f"table {table.name}", table) for table in tables)]:
        for fault in _node_faults(node):
            yield f"{path or '/'}: {fault}"
        if not isinstance(node, Directory):
            with ThreadPoolExecutor(3) as pool:
                first, *others = pool.map(_content, [node] * 3)
            if node.version is not None and {*others, versions.setdefault((path, node.version), first)} != {first}:
                yield f"{path}: one `version` gives different bytes"


def _walk(path: str, node: Node, depth: int = 0) -> Iterator[tuple[str, Node]]:
    if depth > MAX_DEPTH:
        raise SourceError(f"{path} is more than {MAX_DEPTH} levels deep: a walk must end")
    yield path, node
    if isinstance(node, Directory):
        for child in node.children():
            yield from _walk(f"{path}/{child.id or child.name}", child, depth + 1)


def _node_faults(node: Node) -> Iterator[str]:
    if "\n" in node.facts or visible(node.facts) != node.facts:
        yield "`facts` is not one plain line"
    if node.mtime is not None and not abs(node.mtime) < YEAR_3000:
        yield "`mtime` is not in seconds"
    if isinstance(node, Directory):
        yield from _directory_faults(node)
    elif isinstance(node, Table):
        yield from _table_faults(node)
    elif isinstance(node, Document):
        if (searched := node.searched_text()).count("\n") != node.text().count("\n"):
            yield "`searched_text` has other line numbers than `text`"
        if visible(searched) != searched:
            yield "`searched_text` holds hidden characters"


def _directory_faults(directory: Directory) -> Iterator[str]:
    children = list(directory.children())
    labels = [child.id or child.name for child in children]
    if not all(labels):
        yield "a child has neither `name` nor `id`"
    if len(set(labels)) < len(labels):
        yield "two children share a `name` or `id`"
    if labels != [child.id or child.name for child in directory.children()]:
        yield "`children` differs between calls"
    if directory.bucket_size not in (None, len(children)):
        yield "`bucket_size` is not the number of children"
    for child in children:
        found = directory.child(child.name) if child.name else None
        if found and (found.name, found.version) != (child.name, child.version):
            yield "`child` disagrees with `children`"
    if any(directory.child(name) for name in ("..", "no-such-child")):
        yield "`child` finds what does not exist"


def _table_faults(table: Table) -> Iterator[str]:
    chunks = list(table.rows(Scan()))
    if not all(chunk.endswith(b"\n") for chunk in chunks if chunk):
        yield "a chunk of `rows` ends inside a line"
        return
    rows, names = _lines(chunks), {column.name for column in table.columns}
    if not all(isinstance(row, dict) for row in rows):
        yield "a row is not a JSON object"
        return
    if (extent := table.extent()).exact and extent.rows != len(rows):
        yield "`extent` is called exact and is not"
    if _lines(table.rows(Scan(limit=1)))[:1] != rows[:1]:
        yield "a `limit` changes the first row"
    edges = [None, *table.boundaries(max(1, len(rows) // 3)), None]
    if [row for low, high in pairwise(edges) for row in _lines(table.rows(Scan(low, high)))] != rows:
        yield "the parts between `boundaries` do not hold each row once, in order"
    for name in sorted(names) if rows else ():
        if type(value := rows[0].get(name)) in (str, int):
            expected = Counter(repr(row) for row in rows if row.get(name) in (value, str(value)))
            try:
                if expected - Counter(map(repr, _lines(table.matching(name, str(value))))):
                    yield f"`matching` misses rows of {name}"
            except QueryError:  # It may refuse a column, since that is loud.
                continue


def _tree_faults(entry: Entry, secrets: Sequence[str]) -> Iterator[str]:
    """What a `grep -r` would meet."""
    try:
        if isinstance(entry, Folder):
            for child in entry.listing().entries.values():
                yield from _tree_faults(child, secrets)
        elif isinstance(entry, Leaf) and _holds(entry.path.encode() + b"".join(entry.stream()), secrets):
            yield f"{entry.path}: a credential shows"
    except SourceError as error:
        yield f"{entry.path}: cannot be read: {error}"


def _content(node: Node) -> bytes:
    if isinstance(node, Document):
        return visible(node.text()).encode()
    assert isinstance(node, File | Table), f"{node!r} is not a Directory, File, Document or Table"
    return b"".join(node.read() if isinstance(node, File) else node.rows(Scan()))


def _lines(chunks: Iterable[bytes]) -> list[Any]:
    return [json.loads(line) for line in b"".join(chunks).splitlines()]


def _holds(data: bytes, secrets: Sequence[str]) -> bool:
    return any(secret.encode() in data for secret in secrets)
