"""Reads the `information_schema` of MySQL and MariaDB."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

from overlay.contract import Column, Reference

from ..dialect import Session
from ..relation import Order, Relation
from ..spelling import mentions
from .grammar import GRAMMAR
from .types import INTEGERS, KEYS, family, sql_type

SYSTEM_DATABASES = "('mysql', 'information_schema', 'performance_schema', 'sys')"
INDIRECT_ENGINES = {"MRG_MYISAM", "FEDERATED", "SPIDER", "CONNECT"}  # Their rows are those of other tables.

Place = tuple[str, str]  # A database and a table.


class KeyOrder(Order):
    types: Sequence[str]  # Of its columns.


def quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


class Catalog:
    """The mounted database, or with none, every database but the server's own."""

    def __init__(self, session: Session, database: str | None, is_mariadb: bool) -> None:
        self.session, self.database, self.is_mariadb = session, database, is_mariadb
        self.relations: dict[Place, Relation] = {}

    def read(self) -> list[Relation]:
        self._tables()
        self._columns()
        self._keys()
        self._references()
        for relation, definition in self._select("view_definition", "views"):
            relation.redacted = not definition  # The role lacks SHOW VIEW.
            self._trace(relation, definition or "")
        for (relation,) in self._select("", "column_privileges"):
            relation.redacted = True  # SHOW CREATE TABLE needs a grant on the whole table.
        for relation in self.relations.values():
            if relation.stored:
                relation.weight = relation.json_bytes(relation.rows or 0, relation.weight or 0)
            if not relation.columns:
                relation.problem = "the view is broken: it refers to something that is gone or out of reach"
        return list(self.relations.values())

    def _rows(self, fields: str, view: str, rest: str = "", schema: str = "table_schema") -> list[Any]:
        scope = "= database()" if self.database else f"not in {SYSTEM_DATABASES}"
        selected = ", ".join(filter(None, [schema, "table_name", fields]))
        return self.session.query(f"select {selected} from information_schema.{view} where {schema} {scope} {rest}")

    def _select(self, fields: str, view: str, rest: str = "", schema: str = "table_schema") -> Iterator[Any]:
        """Rows about the known relations, each led by its relation."""
        for database, table, *values in self._rows(fields, view, rest, schema):
            if relation := self.relations.get((database, table)):
                yield relation, *values

    def _tables(self) -> None:
        fields = "table_type, engine, create_options, table_comment, table_rows, data_length"
        for row in self._rows(fields, "tables", "and table_type not in ('SEQUENCE', 'TEMPORARY')"):
            database, table, type, engine, options, comment, rows, data_bytes = row
            is_view, is_indirect = "VIEW" in type, (engine or "").upper() in INDIRECT_ENGINES
            relation = self.relations[database, table] = Relation(
                name=table if self.database else f"{database}.{table}",
                sql=f"{quote(database)}.{quote(table)}",
                kind="view" if is_view else "partitioned table" if "partitioned" in (options or "") else "table",
                comment="" if is_view else comment or "",
                stored=not is_view and not is_indirect,
                opaque=is_indirect,
                redacted=is_indirect,  # Its definition may hold another server's password.
            )
            if relation.stored:
                relation.rows, relation.weight = rows, data_bytes
        uses = Counter(relation.name for relation in self.relations.values())
        for relation in self.relations.values():
            if uses[relation.name] > 1:
                relation.name = relation.sql

    def _columns(self) -> None:
        checks: set[tuple[str, str]] = set()
        if self.is_mariadb:  # Its JSON is text with a check.
            found = self._select("check_clause", "check_constraints", schema="constraint_schema")
            checks = {(relation.sql, clause) for relation, clause in found}
        fields = "column_name, column_type, is_nullable, column_comment, privileges, generation_expression"
        rows: dict[str, list[Any]] = defaultdict(list)
        for row in self._select(fields, "columns", "order by ordinal_position"):
            rows[row[0].sql].append(row)
        for relation, name, type, nullable, comment, rights, expression in chain(*rows.values()):
            if (relation.sql, f"json_valid({quote(name)})") in checks:
                type = "json"
            relation.columns.append(Column(name, type, nullable == "YES", comment, sql_type(type)))
            if "select" not in rights:
                relation.denied.add(name)
            if expression:
                relation.derived[name] = {other for _, other, *_ in rows[relation.sql] if mentions(expression, other)}

    def _keys(self) -> None:
        indexes: dict[tuple[str, str], list[Any]] = defaultdict(list)
        rest = "and non_unique = 0 order by index_name <> 'PRIMARY', index_name, seq_in_index"
        fields = "index_name, column_name, sub_part is null and index_type = 'BTREE'"
        for relation, index, *member in self._select(fields, "statistics", rest):
            indexes[relation.sql, index].append((relation, *member))
        for (_, index), members in indexes.items():
            relations, names, sorted_whole = zip(*members, strict=True)
            relation = relations[0]
            columns = [column for name in names for column in relation.columns if column.name == name]
            if len(columns) < len(names):
                continue
            if index == "PRIMARY":
                relation.key = names
            if all(sorted_whole) and all(not c.nullable and family(c.type) in KEYS for c in columns):
                order = KeyOrder(names, integer=len(names) == 1 and family(columns[0].type) in INTEGERS)
                order.types = [column.type for column in columns]
                relation.orders.append(order)

    def _references(self) -> None:
        keys: dict[tuple[str, str], list[Any]] = defaultdict(list)
        fields = "constraint_name, referenced_table_schema, referenced_table_name, column_name, referenced_column_name"
        rows = self._select(fields, "key_column_usage", "order by constraint_name, ordinal_position")
        for relation, constraint, database, table, column, target in rows:
            if other := self.relations.get((database, table)):
                keys[relation.sql, constraint].append((relation, other, column, target))
        for members in keys.values():
            relations, others, columns, targets = zip(*members, strict=True)
            relations[0].references.append(Reference(columns, others[0].name, targets))

    def _trace(self, view: Relation, definition: str) -> None:
        """Note what a view may read. The server spells every name in full, but need not quote it."""
        places = _tables_in(definition)
        if places is None or not places <= self.relations.keys():
            view.opaque = True
            return
        words = _words(definition)
        view.reads = {
            (relation.name, name)
            for relation in map(self.relations.__getitem__, places)
            for name in ["", *(column.name for column in relation.columns if _words(quote(column.name)) <= words)]
        }


def _words(sql: str) -> set[str]:
    return set(re.findall(r"[\w$]+", sql.lower()))


@lru_cache(maxsize=4096)
def _tables_in(definition: str) -> frozenset[Place] | None:
    """None if the definition is hidden, is not understood or calls what a reader's query may not."""
    if not definition or "`(" in definition:
        return None
    import sqlglot

    from ..guard import SYNTAX

    try:
        for word, after in pairwise(sqlglot.tokenize(definition, read="mysql")):
            is_call = (word.token_type.name, after.token_type.name) == ("VAR", "L_PAREN")
            if is_call and word.text.lower() not in GRAMMAR.functions | SYNTAX:
                return None
        tables = sqlglot.parse_one(definition, read="mysql").find_all(sqlglot.exp.Table)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    return frozenset((table.db, table.name) for table in tables if table.db)
