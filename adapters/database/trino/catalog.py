"""Reads a catalog's tables, and their sizes from the connector's statistics."""

import time
from collections import Counter

from overlay.contract import Column, QueryError, SourceError

from ..dialect import Session, quote
from ..relation import Relation
from .values import sql_type

STATISTICS_SECONDS = 10  # For one refresh. The next goes on where it stopped.
GUESSED_VALUE_BYTES = 12


class Denied(QueryError):
    """Access control refused a statement."""


def string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class Catalog:
    """One schema of a catalog, or with none, all of them."""

    def __init__(self, name: str, schema: str | None = None) -> None:
        self.name, self.schema = name, schema
        self._sizes: dict[str, tuple[int | None, int | None]] = {}  # Rows and weight.
        self._measured: dict[str, float] = {}

    def read(self, session: Session) -> list[Relation]:
        try:
            relations = self._relations(session)
        except QueryError as error:
            raise SourceError(str(error), "Check the catalog in the url, and the user's rights.") from None
        deadline = time.monotonic() + STATISTICS_SECONDS
        for relation in sorted(relations, key=lambda relation: self._measured.get(relation.sql, 0)):
            if time.monotonic() < deadline:
                self._measured[relation.sql] = time.monotonic()
                self._sizes[relation.sql] = _size(session, relation)
            relation.rows, relation.weight = self._sizes.get(relation.sql, (None, None))
        return relations

    def _relations(self, session: Session) -> list[Relation]:
        info = f"{quote(self.name)}.information_schema"
        scope = f"= {string(self.schema)}" if self.schema else "<> 'information_schema'"
        metadata = f"where catalog_name = {string(self.name)} and schema_name {scope}"
        listing = f"""
            select table_schema, table_name, table_type, comment, name is not null from {info}.tables
            left join (select schema_name as table_schema, table_name, comment
                       from system.metadata.table_comments {metadata}) using (table_schema, table_name)
            left join (select schema_name as table_schema, name as table_name, name
                       from system.metadata.materialized_views {metadata}) using (table_schema, table_name)
            where table_schema {scope}"""
        relations = {}
        for schema, table, type, comment, is_materialized in session.query(listing):
            kind = "materialized view" if is_materialized else "view" if type == "VIEW" else "table"
            relations[schema, table] = Relation(
                name=table if self.schema else f"{schema}.{table}",
                sql=".".join(map(quote, [self.name, schema, table])),
                kind=kind,
                comment=comment or "",
                stored=kind == "table",
                opaque=kind != "table",
            )
        if not relations and not session.query(f"select 1 from {info}.schemata where schema_name {scope}"):
            raise SourceError("the catalog has no such schema", "Check the url, and the user's rights.")
        columns = f"""
            select table_schema, table_name, column_name, data_type, is_nullable, comment from {info}.columns
            where table_schema {scope} order by ordinal_position"""
        for schema, table, name, type, nullable, comment in session.query(columns):
            if relation := relations.get((schema, table)):
                relation.columns.append(Column(name, type, nullable == "YES", comment or "", sql_type(type)))
        uses = Counter(relation.name for relation in relations.values())
        for relation in relations.values():
            if uses[relation.name] > 1:
                relation.name = relation.sql
            if not relation.columns:
                relation.problem = "Trino shows no column of this table: the user may not read it, or it is broken"
        return list(relations.values())


def _size(session: Session, relation: Relation) -> tuple[int | None, int | None]:
    try:
        statistics = session.query(f"show stats for {relation.sql}")
    except Denied:
        relation.denied = {column.name for column in relation.columns}
        return None, None
    except QueryError:
        return None, None
    rows = next((row[4] for row in statistics if row[0] is None), None)
    if not isinstance(rows, float):
        return None, None
    sizes = [row[1] if isinstance(row[1], float) else rows * GUESSED_VALUE_BYTES for row in statistics if row[0]]
    return round(rows), relation.json_bytes(round(rows), round(sum(sizes)))
