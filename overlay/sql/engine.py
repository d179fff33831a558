"""One root query, from text to rows."""

import difflib
import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from overlay.contract import QueryError, Scan, SourceError, Table
from overlay.contract.chunks import within
from overlay.stores.blobs import Blobs

from .children import Child, Children, Refused
from .needs import Names, scans_for, table_names
from .protocol import Binding, Copy, Parse, Run
from .syntax import Syntax, checked

COPY_LIMIT = 4 * 2**30
REMEMBERED_COPIES = 1000
NAMES_SHOWN = 60


@dataclass
class Schema:
    """One source's tables."""

    name: str
    tables: Sequence[Table]
    salt: str  # Names the source's config.
    snapshot: str  # Names its current snapshot, for tables with no version.
    on_read: Callable[[Table], None] = lambda table: None


Catalog = Mapping[str, Callable[[], Schema]]


def choose(name: str, known: Iterable[str], what: str) -> str:
    """The one of `known` that a name means, in any letter case. Else the error lists them."""
    names = list(known)
    matches = [each for each in names if each == name] or [each for each in names if each.lower() == name.lower()]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise QueryError(f"more than one {what} is called {name}: {', '.join(matches)}")
    raise QueryError(f"no {what} is called {name}. There are: {listed(names, name)}")


def listed(names: Sequence[str], nearest_to: str = "") -> str:
    if len(names) <= NAMES_SHOWN:
        return ", ".join(names) or "none"
    shown = dict.fromkeys([*difflib.get_close_matches(nearest_to, names, n=10), *names[: NAMES_SHOWN - 10]])
    return f"{', '.join(shown)}, and {len(names) - len(shown):,} more"


class Engine:
    def __init__(self, children: Children, blobs: Blobs) -> None:
        self.children, self.blobs = children, blobs
        self._copies: list[tuple[str, Scan]] = []

    def query(self, sql: str, catalog: Catalog, default_source: str = "") -> Iterator[bytes]:
        """Lines of JSON arrays, the first of which names the columns."""
        with (
            self.children.borrow() as child,
            tempfile.TemporaryDirectory(dir=child.scratch, ignore_cleanup_errors=True) as inputs,
        ):
            parsed = b"".join(child.ask(Parse(sql)))
            try:
                query = checked(parsed)
                if _asks_for_tables(query):
                    yield from _table_list(catalog, query["from_table"].get("schema_name", default_source))
                    return
                found = {names: _find(names, catalog, default_source) for names in table_names(query)}
            except QueryError as error:  # A typo need not cost the next query a new child.
                raise Refused(str(error), error.remedy) from None
            scans = scans_for(query, {names: table for names, (_, table) in found.items()})
            bindings: dict[Names, Binding] = {}
            for names, (schema, table) in found.items():
                path = str(self._copy(child, Path(inputs), schema, table, scans[table]))
                binding = Binding(names, path, is_parquet=path.endswith(".parquet"))
                if bindings.setdefault(tuple(name.lower() for name in names), binding).path != path:
                    raise QueryError(f"DuckDB cannot tell {'.'.join(names)} from the table that differs only in case")
            try:
                yield from child.ask(Run(sql, list(bindings.values())))
            except Refused as error:
                raise self._explained(str(error), found) from None

    def _copy(self, child: Child, inputs: Path, schema: Schema, table: Table, scan: Scan) -> Path:
        """A file in `inputs` that holds at least what `scan` asks for. No eviction can take it from there."""
        identity = repr((schema.salt, schema.name, table.name, table.version or schema.snapshot))
        if (parquet := table.parquet()) is not None:
            path = inputs / _file_name(identity, Scan(), ".parquet")
            if not (path.exists() or self.blobs.lend_file(path)):
                with open(path, "wb") as file:
                    file.writelines(parquet)
                self.blobs.adopt_file(path)
            return path
        held = [other for owner, other in self._copies if owner == identity and _covers(other, scan)]
        for candidate in [scan, *held, Scan(ordered=False)]:
            if (path := inputs / _file_name(identity, candidate)).exists() or self.blobs.lend_file(path):
                return path

        label = f"{schema.name}.{table.name}"
        columns = [(c.name, c.sql_type) for c in table.columns if scan.columns is None or c.name in scan.columns]
        too_large = f"what the query needs of {label} is over the copy limit"
        remedy = "Filter on its key, name fewer columns, or use the source's own .sql/."
        if not scan.filters and not scan.limit and (table.weight or 0) * len(columns) > COPY_LIMIT * len(table.columns):
            raise QueryError(f"{too_large} of {COPY_LIMIT // 2**20:,} MiB", remedy)
        path = inputs / _file_name(identity, scan)
        chunks = within(table.rows(scan), COPY_LIMIT, too_large, remedy)
        list(child.ask(Copy(str(path), columns), chunks))
        self._copies = [*self._copies[-REMEMBERED_COPIES:], (identity, scan)]
        self.blobs.adopt_file(path)
        return path

    def _explained(self, message: str, found: Mapping[Names, tuple[Schema, Table]]) -> Refused:
        if message.startswith(("IO Error", "Serialization Error")):  # A damaged copy: fetch anew next time.
            self.blobs.drop_files(".duckdb")
        if ".parquet" in message:
            self.blobs.drop_files(".parquet")
        if not message.startswith("Binder Error"):
            return Refused(message.partition("\n\nLINE ")[0])  # That line may be the child's own SQL.
        # DuckDB's own candidates come from the few columns that were copied.
        lines = [line for line in message.splitlines() if line.strip() and not line.startswith("Candidate bindings")]
        for names, (_, table) in found.items():
            lines.append(f"Columns of {'.'.join(names)}: {listed([column.name for column in table.columns], message)}")
        return Refused("\n".join(lines))


def _find(names: Names, catalog: Catalog, default_source: str) -> tuple[Schema, Table]:
    if default_source and (len(names) == 1 or names[0].lower() != default_source.lower()):
        names = (default_source, *names)
    if len(names) == 1:
        raise QueryError(f"write {names[0]} as source.table. The sources are: {listed(list(catalog))}")
    schema = catalog[choose(names[0], catalog, "source")]()
    name = choose(".".join(names[1:]), (table.name for table in schema.tables), f"table of {schema.name}")
    table = next(table for table in schema.tables if table.name == name)
    schema.on_read(table)
    if table.problem:
        raise SourceError(f"{schema.name}.{name} is incomplete: {table.problem}")
    return schema, table


def _asks_for_tables(query: Syntax) -> bool:
    return bool(query.get("from_table", {}).get("show_type") in ("SHOW_SPECIAL", "SHOW_FROM"))


def _table_list(catalog: Catalog, only_source: str) -> Iterator[bytes]:
    sources = [choose(only_source, catalog, "source")] if only_source else catalog
    yield b'["source","table"]\n'
    for source in sources:
        for table in catalog[source]().tables:
            yield msgspec.json.encode([source, table.name]) + b"\n"


def _covers(held: Scan, wanted: Scan) -> bool:
    has_columns = held.columns is None or (wanted.columns is not None and set(wanted.columns) <= set(held.columns))
    return has_columns and held.limit is None and set(held.filters) <= set(wanted.filters)


def _file_name(identity: str, scan: Scan, suffix: str = ".duckdb") -> str:
    return hashlib.sha256(ascii((identity, scan)).encode()).hexdigest()[:32] + suffix
