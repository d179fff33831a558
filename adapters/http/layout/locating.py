"""Finds a record by its key, or by its URL at the vendor."""

import re
import uuid
from collections.abc import Iterator, Mapping

from ..records import Record, key_of, parse, pick, text_of
from .filing import bucket_of, folder_of, former_ids_of, id_of
from .tables import RecordTable

_TAIL = re.compile(r"/*(/(files|commits|checks))?/*([?#].*)?$")


def addresses(tables: Mapping[str, RecordTable], key: str) -> Iterator[list[str]]:
    is_url = bool(re.match(r"https?://", key))
    url, ids = (_TAIL.sub("", key), _ids_in(key)) if is_url else ("", {key.removeprefix("#")})
    for table in tables.values():
        plan, document = table.plan, table.plan.resource.document
        for record in _holding(table, {url, *ids} - {""}):
            names = {text_of(pick(record, path)) for path in [plan.key[-1], document.id if document else ""] if path}
            names.update(former_ids_of(document, record) if document else ())
            if ids & names or (url and document and url == text_of(pick(record, document.url)).rstrip("/")):
                yield from _addresses_of(tables, table, record)


def _ids_in(url: str) -> set[str]:
    """Only those that cannot be mistaken for another's: ENG-12, a UUID, or a Slack message's time."""
    ids = set(re.findall(r"[/=]([A-Z][A-Z0-9_]*-[0-9]+)\b", url))
    ids |= {str(uuid.UUID(digits)) for digits in re.findall(r"\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b", url)}
    return ids | {f"{seconds}.{rest}" for seconds, rest in re.findall(r"/p([0-9]{10})([0-9]{6})\b", url)}


def _holding(table: RecordTable, texts: set[str]) -> Iterator[Record]:
    if copy := table.copy:
        yield from (parse(line) for text in sorted(texts) for line in table.mirror.holding(copy, text))


def _addresses_of(tables: Mapping[str, RecordTable], table: RecordTable, record: Record) -> Iterator[list[str]]:
    plan = table.plan
    if document := plan.resource.document:
        *folders, last = (folder_of(plan, record) + bucket_of(plan, document, record)).split("/")
        yield [plan.name, *folders, *([f"{last}.md"] if document.daily else [last, id_of(plan, document, record)])]
    elif not plan.is_embedded and "." not in plan.key[-1]:
        yield [plan.name, ".by", plan.key[-1], f"{text_of(pick(record, plan.key[-1]))}.jsonl"]
    for other in tables.values():  # A comment is in its issue's document.
        for child in other.plan.resource.document.children if other.plan.resource.document else ():
            prefix = key_of(record, plan.key[: len(other.plan.key)]) if child.resource == plan.name else b""
            for parent in map(parse, other.starting_with(prefix) if prefix else ()):
                if plan.prefix_within(child, other.plan, parent) == prefix:
                    yield from _addresses_of(tables, other, parent)
