"""Reads a catalog's tables, and their sizes from the connector's statistics."""

import time
from collections import Counter
from typing import NamedTuple

from overlay.contract import Column, QueryError, SourceError

from ..dialect import Session, TooSlow, quote
from ..relation import Relation
from .values import sql_type

STATISTICS_SECONDS = 10  # For one refresh. The next goes on where it stopped.
GUESSED_VALUE_BYTES = 12


class Denied(QueryError):
    """Access control refused a statement."""


class Failed(SourceError):
    """The server is well, but a connector could not carry out a statement."""


class Size(NamedTuple):
    rows: int | None = None
    weight: int | None = None
    is_denied: bool = False


def string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class Catalog:
    """One schema of a catalog, or with none, all of them."""

    def __init__(self, name: str, schema: str | None = None) -> None:
        self.name, self.schema = name, schema
        self._sizes: dict[str, Size] = {}
        self._measured: dict[str, float] = {}

    def read(self, session: Session) -> list[Relation]:
        try:
            relations = self._relations(session)
        except QueryError as error:
            raise SourceError(str(error), "Check the catalog in the url, and the user's rights.") from None
        self._measure(session, sorted(relations, key=lambda relation: self._measured.get(relation.sql, 0)))
        for relation in relations:
            relation.rows, relation.weight, is_denied = self._sizes.get(relation.sql, Size())
            if is_denied:
                relation.denied = {column.name for column in relation.columns}
        return relations

    def _measure(self, session: Session, queue: list[Relation]) -> None:
        deadline = time.monotonic() + STATISTICS_SECONDS
        for relation in queue:
            if (left := deadline - time.monotonic()) <= 0:
                return
            try:
                with session.reading(left):
                    self._sizes[relation.sql] = _size(session, relation)
            except TooSlow:
                if relation is not queue[0]:  # It leads the next refresh, and so has all of that time.
                    return
            self._measured[relation.sql] = time.monotonic()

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


def _size(session: Session, relation: Relation) -> Size:
    try:
        statistics = session.query(f"show stats for {relation.sql}")
    except Denied:
        return Size(is_denied=True)
    except (QueryError, Failed):
        return Size()
    rows = next((row[4] for row in statistics if row[0] is None), None)
    if not isinstance(rows, float):
        return Size()
    sizes = [row[1] if isinstance(row[1], float) else rows * GUESSED_VALUE_BYTES for row in statistics if row[0]]
    return Size(round(rows), relation.json_bytes(round(rows), round(sum(sizes))))
