"""Takes what the config excludes out of a catalog, so that no later step can show it."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from overlay.contract import Options, SourceError

from .relation import Hidden, Relation


class Visible(NamedTuple):
    relations: list[Relation]
    hidden: list[Hidden]
    withheld_views: int = 0  # These two count what no pattern names, but may read something excluded.
    withheld_columns: int = 0


class Exclude(Options):
    tables: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()

    def apply(self, relations: list[Relation]) -> Visible:
        if not self.tables and not self.columns:
            return Visible(relations, [])
        tables = _matching("tables", self.tables, [relation.name for relation in relations])
        every_column = [f"{r.name}.{column.name}" for r in relations for column in r.columns]
        matched = _matching("columns", self.columns, every_column)
        columns = {(r.name, c.name) for r in relations for c in r.columns if f"{r.name}.{c.name}" in matched}
        columns |= {(table, "*") for table, _ in columns}

        def is_hidden(table: str, names: Iterable[str]) -> bool:
            return table in tables or any((table, name) in columns for name in names)

        def redact(relation: Relation) -> Relation:
            name = relation.name
            references = [
                reference
                for reference in relation.references
                if not is_hidden(name, reference.columns) and not is_hidden(reference.table, reference.targets)
            ]
            return replace(
                relation,
                columns=[column for column in relation.columns if not is_hidden(name, [column.name])],
                key=() if is_hidden(name, relation.key) else relation.key,
                orders=[order for order in relation.orders if not is_hidden(name, order.columns)],
                references=references,
                redacted=is_hidden(name, ["*"]) or references != relation.references,
                unspeakable=unspeakable,
            )

        named_tables, named_columns = len(tables), len(columns)
        while True:
            before = len(tables), len(columns)
            for r in (r for r in relations if r.name not in tables):
                columns |= {(r.name, name) for name, inputs in r.derived.items() if is_hidden(r.name, inputs)}
                if r.opaque or any(is_hidden(table, [column]) for table, column in r.reads):
                    tables.add(r.name)
            if (len(tables), len(columns)) == before:
                break
        unspeakable = {table.rpartition(".")[2].strip('"') for table in tables}
        shown = [relation for relation in relations if relation.name not in tables]
        hidden = [Hidden(relation, None) for relation in relations if relation.name in tables]
        hidden += [Hidden(r, c.name) for r in shown for c in r.columns if is_hidden(r.name, [c.name])]
        return Visible(list(map(redact, shown)), hidden, len(tables) - named_tables, len(columns) - named_columns)


def _matching(key: str, patterns: Iterable[str], names: list[str]) -> set[str]:
    found: set[str] = set()
    for pattern in patterns:
        matches = {name for name in names if name == pattern or fnmatchcase(name, pattern)}
        if not matches:
            raise SourceError(
                f"the pattern {pattern!r} in exclude.{key} matches nothing",
                "Correct or remove it. Case matters, and a column is written table.column.",
            )
        found |= matches
    return found
