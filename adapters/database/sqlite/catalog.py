"""Reads SQLite's catalog. It keeps no sizes, so each table is probed at a cost that its size does not set."""

import re
import sqlite3
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from overlay.contract import Column, Reference

from ..dialect import quote
from ..relation import Order, Relation
from ..spelling import mentions
from .confinement import GRAMMAR, joins_unseen
from .values import sql_type

KINDS = {"table": "table", "view": "view", "virtual": "virtual table"}
ROWID_NAMES = ("rowid", "_rowid_", "oid")
PROBED_ROWS = 10_000
_TOKEN = re.compile(rf"{GRAMMAR.string}|{GRAMMAR.quoted_name}|{GRAMMAR.line_comment}|/\*.*?\*/|\w+|.", re.DOTALL)


def read_catalog(connection: sqlite3.Connection, file_bytes: int) -> list[Relation]:
    relations = []
    definitions = dict(connection.execute("select name, sql from sqlite_schema where type in ('table', 'view')"))
    for schema, name, kind, _, without_rowid, _ in connection.execute("pragma main.table_list").fetchall():
        if kind not in KINDS or name.startswith("sqlite_"):  # Shadow tables are the insides of virtual ones.
            continue
        stored = kind == "table"
        relation = Relation(name, f"{schema}.{quote(name)}", KINDS[kind], stored=stored, volatile=not stored)
        relations.append(relation)
        try:
            _read_columns(connection, relation, definitions[name])
            if stored:
                _read_orders(connection, relation, has_rowid=not without_rowid)
                _probe_size(connection, relation, file_bytes)
            else:
                _trace_reads(connection, relation)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_ERROR:
                raise
            relation.problem = f"SQLite cannot read it: {error}"  # A missing table, function or module.
    by_name = {relation.name.lower(): relation for relation in relations}
    for relation in relations:
        if relation.stored:
            _read_references(connection, relation, by_name)
        else:
            _add_unseen_reads(relation, definitions[relation.name], by_name)
    return relations


def _read_columns(connection: sqlite3.Connection, relation: Relation, definition: str) -> None:
    key, generated = {}, []
    for row in connection.execute(f"pragma table_xinfo({quote(relation.name)})"):
        _, name, type, not_null, _, place_in_key, hidden = row
        if hidden != 1:
            relation.columns.append(Column(name, type, not not_null, sql_type=sql_type(type)))
        if hidden > 1:
            generated.append(len(relation.columns) - 1)
        if place_in_key:
            key[place_in_key] = name
    relation.key = tuple(key[place] for place in sorted(key))
    clauses = _clauses(definition) if generated else []
    for place in generated:
        inputs = {column.name for column in relation.columns if mentions(clauses[place], column.name)}
        relation.derived[relation.columns[place].name] = inputs


def _clauses(create_table: str) -> list[str]:
    """The definition of each column in order, and then of each constraint."""
    clauses, depth = [""], 0
    for token in _TOKEN.findall(create_table):
        depth += (token == "(") - (token == ")")
        if token == "," and depth == 1:
            clauses.append("")
        elif depth:
            clauses[-1] += token
    return clauses


def _read_orders(connection: sqlite3.Connection, relation: Relation, has_rowid: bool) -> None:
    indexes = connection.execute(f"pragma index_list({quote(relation.name)})").fetchall()
    if any(origin == "pk" for _, _, _, origin, _ in indexes):
        nullable = any(column.nullable and column.name in relation.key for column in relation.columns)
        relation.orders.append(Order(relation.key, nullable=nullable))
    elif relation.key:  # A key that needs no index is the rowid itself, which is never NULL.
        relation.orders.append(Order(relation.key, integer=True))
        relation.columns = [replace(c, nullable=False) if c.name in relation.key else c for c in relation.columns]
        return
    taken = {column.name.lower() for column in relation.columns}
    if has_rowid:
        relation.orders += [Order((name,), integer=True) for name in ROWID_NAMES if name not in taken][:1]


def _probe_size(connection: sqlite3.Connection, relation: Relation, file_bytes: int) -> None:
    lengths = ", ".join(f"length({quote(column.name)})" for column in relation.columns)
    sample = connection.execute(f"select {lengths} from {relation.sql} limit 8").fetchall()
    width = sum(length or 1 for row in sample for length in row) // max(len(sample), 1)
    count = f"select count(*) from (select 1 from {relation.sql} limit {PROBED_ROWS})"
    (rows,) = connection.execute(count).fetchone()
    if rows == PROBED_ROWS:
        most = file_bytes // (width + 8)
        for order in relation.orders:
            if order.integer:
                ends = [f"(select {end}({quote(order.columns[0])}) from {relation.sql})" for end in ("min", "max")]
                first, last = connection.execute(f"select {', '.join(ends)}").fetchone()
                most = min(most, last - first + 1)
        rows = max(rows, most)
    relation.rows, relation.weight = rows, relation.json_bytes(rows, rows * width)


def _trace_reads(connection: sqlite3.Connection, relation: Relation) -> None:
    def note(action: int, table: str | None, column: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_READ and table and table != relation.name:
            relation.reads.add((table, column or ""))
        return sqlite3.SQLITE_OK

    # A view shows what it reads when it is compiled, and a full-text table only when it fetches a row.
    rows = 0 if relation.kind == "view" else 1
    connection.set_authorizer(note)
    try:
        connection.execute(f"select * from {relation.sql} limit {rows}").fetchall()
    finally:
        connection.set_authorizer(None)


def _add_unseen_reads(relation: Relation, definition: str, by_name: dict[str, Relation]) -> None:
    """What tracing misses: joins by name, what a module reads, and the insides of SQLite and of virtual tables."""
    is_view = relation.kind == "view"
    for other in by_name.values():
        if other is not relation and mentions(definition, other.name):
            unseen = [c.name for c in other.columns if not is_view or joins_unseen(definition, c.name)]
            relation.reads |= {(other.name, name) for name in ["", *unseen]}
    insides = {table for table, _ in relation.reads if table.lower() not in by_name}
    if is_view:
        relation.opaque = any(table.startswith(("sqlite_", "pragma_", "dbstat")) for table in insides)
    relation.reads |= {(table.rpartition("_")[0], "*") for table in insides}


def _read_references(connection: sqlite3.Connection, relation: Relation, by_name: dict[str, Relation]) -> None:
    rows = connection.execute(f"pragma foreign_key_list({quote(relation.name)})").fetchall()
    rows.sort(key=lambda row: (-row[0], row[1]))
    for (_, table), group in groupby(rows, itemgetter(0, 2)):
        columns, targets = zip(*(row[3:5] for row in group), strict=True)
        if other := by_name.get(table.lower()):  # SQLite keeps names as they were typed, in any case.
            spelled = {column.name.lower(): column.name for column in other.columns}
            theirs = tuple(spelled.get(name.lower(), name) for name in targets if name) or other.key
            relation.references.append(Reference(columns, other.name, theirs))
