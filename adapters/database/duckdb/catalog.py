"""Reads a DuckDB file's catalog. It records no dependencies of views, so those are judged from their SQL."""

import re
from collections import Counter

from overlay.contract import Column, Reference

from ..dialect import Session, quote
from ..relation import Order, Relation
from ..spelling import mentions
from .values import sql_type

GUESSED_VALUE_BYTES = 12
OURS = "where database_name = current_database()"
RELATIONS = f"""
select schema_name, table_name, 'table', comment, estimated_size, sql from duckdb_tables() {OURS}
union all
select schema_name, view_name, 'view', comment, null, sql from duckdb_views() {OURS} and not internal
"""
COLUMNS = f"""
select schema_name, table_name, column_name, data_type, is_nullable, comment, column_default
from duckdb_columns() {OURS} order by column_index
"""
CONSTRAINTS = f"""
select schema_name, table_name, constraint_type, constraint_column_names, referenced_table, referenced_column_names
from duckdb_constraints() {OURS} and constraint_type in ('PRIMARY KEY', 'FOREIGN KEY') order by constraint_index
"""
MACROS = f"select distinct function_name from duckdb_functions() {OURS} and not internal"

# Ways to read tables, and columns, without naming them.
_ANY_TABLE = re.compile(
    r"(?i)\b(query\w*|json_execute\w*|duckdb_\w+|pragma_\w+|pg_\w+|sqlite_\w+|information_schema)\b"
)
_INTEGER = re.compile(r"U?(TINY|SMALL|BIG)?INT(EGER)?")


def read_catalog(session: Session) -> list[Relation]:
    relations: dict[tuple[str, str], Relation] = {}
    views = []
    for schema, table, kind, comment, rows, sql in session.query(RELATIONS):
        name, stored = table if schema == "main" else f"{schema}.{table}", kind == "table"
        relations[schema, table] = relation = Relation(
            name, f"{quote(schema)}.{quote(table)}", kind, comment or "", stored=stored, volatile=not stored, rows=rows
        )
        if not stored:
            views.append((relation, sql))
    uses = Counter(relation.name for relation in relations.values())
    for relation in relations.values():
        if uses[relation.name] > 1:  # The table "a.b", and the table b in the schema a.
            relation.name = relation.sql

    expressions = []
    for schema, table, name, type, nullable, comment, expression in session.query(COLUMNS):
        if owner := relations.get((schema, table)):
            owner.columns.append(Column(name, type, nullable, comment or "", sql_type(type)))
            expressions += [(owner, name, expression)] if expression else []
    for relation, name, expression in expressions:  # A generated column's is given as its default.
        relation.derived[name] = {c.name for c in relation.columns if mentions(expression, c.name)}

    for schema, table, kind, names, other, targets in session.query(CONSTRAINTS):
        relation = relations[schema, table]
        if kind == "PRIMARY KEY":
            relation.key = tuple(names)
            types = [column.type for column in relation.columns if column.name in names]
            relation.orders.append(Order(relation.key, integer=len(types) == 1 and bool(_INTEGER.fullmatch(types[0]))))
        elif (schema, other) in relations:
            relation.references.append(Reference(tuple(names), relations[schema, other].name, tuple(targets)))

    for relation in relations.values():
        if relation.rows is not None:
            data_bytes = relation.rows * len(relation.columns) * GUESSED_VALUE_BYTES
            relation.weight = relation.json_bytes(relation.rows, data_bytes)
            if all(column.name.lower() != "rowid" for column in relation.columns):
                relation.orders.append(Order(("rowid",), integer=True))

    macros = [name for (name,) in session.query(MACROS)] if views else []
    for view, sql in views:
        view.opaque = bool(_ANY_TABLE.search(sql)) or any(mentions(sql, macro) for macro in macros)
        view.reads = {(r.name, "*") for (_, table), r in relations.items() if r is not view and mentions(sql, table)}
    return list(relations.values())
