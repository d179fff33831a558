"""Takes what the config excludes out of a catalog, so that no later step can show it."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from overlay.contract import Options, SourceError

from .relation import Relation


class Exclude(Options):
    tables: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()

    def apply(self, relations: list[Relation]) -> tuple[list[Relation], int]:
        """What may be shown, and the number of views withheld because they read something excluded."""
        if not self.tables and not self.columns:
            return relations, 0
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
            )

        named = len(tables)
        while leaking := {
            relation.name
            for relation in relations
            if relation.name not in tables and any(is_hidden(t, [column]) for t, column in relation.reads)
        }:
            tables |= leaking
        return [redact(relation) for relation in relations if relation.name not in tables], len(tables) - named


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
