"""Runs a checked query on a locked database, and spells its result as lines of JSON arrays."""

import glob
from collections.abc import Iterator, Sequence

import msgspec
from duckdb import DuckDBPyConnection

from overlay.contract.duckdb_json import as_json, quote_non_finite

from ..protocol import Binding, Run
from .quoting import identifier, literal


def run(database: DuckDBPyConnection, request: Run) -> Iterator[bytes]:
    _bind_and_lock(database, request.bindings)
    relation = database.sql(request.sql)
    yield msgspec.json.encode(relation.columns) + b"\n"
    values = (f"coalesce({as_json(f'#{n}', str(kind))}, 'null')" for n, kind in enumerate(relation.types, 1))
    database.execute(f"select concat_ws(',', {', '.join(values)}) from query(?)", [request.sql])
    batch = 16
    while rows := database.fetchmany(batch):
        chunk = "".join([f"[{line}]\n" for (line,) in rows]).encode()
        yield quote_non_finite(chunk)
        batch = max(1, batch * 256 * 1024 // len(chunk))


def _bind_and_lock(database: DuckDBPyConnection, bindings: Sequence[Binding]) -> None:
    statements, readable = [], []
    for number, binding in enumerate(bindings):
        source, *rest = binding.names
        if rest and source.lower() not in ("main", "temp"):  # DuckDB has these already.
            statements.append(f"attach if not exists ':memory:' as {identifier(source)}")
        if len(rest) > 1:
            statements.append(f"create schema if not exists {identifier(source)}.{identifier(rest[0])}")
        if binding.is_parquet:
            readable += [binding.path, glob.escape(binding.path)]
            rows = f"read_parquet({literal(glob.escape(binding.path))}, hive_partitioning = false)"
        else:
            statements.append(f'attach {literal(binding.path)} as "copy {number}" (read_only)')
            rows = f'"copy {number}".rows'
        statements.append(f"create view {'.'.join(map(identifier, binding.names))} as from {rows}")
    statements += [
        f"set allowed_paths = [{', '.join(map(literal, readable))}]",
        "set enable_external_access = false",
        "set lock_configuration = true",
        "begin transaction read only",
    ]
    database.execute(";".join(statements))
