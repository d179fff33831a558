"""Brings the mirror up to date with the API."""

import time
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from overlay.contract import Secrets, SourceError, bucket_for, check_cancelled, plural

from .client import Client
from .columns import ColumnSurvey
from .config import HttpConfig, Resource
from .mirror import Copy, Damaged, Draft, Row, State, Writer
from .paging import pages
from .records import MAX_DEPTH, check_depth, encode, hint, pick, place, redact


class Sync:
    def __init__(self, config: HttpConfig, client: Client, secrets: Secrets, report: Callable[[str], None]) -> None:
        self.config = config
        self.client = client
        self.secrets = secrets
        self.report = report

    def run(self, mirror: Writer, asked_at: float) -> None:
        """Fetch each resource that nobody has fetched since `asked_at`. Raise only if none can be had."""
        states = mirror.states()
        failures: dict[str, SourceError] = {}
        for resource in self.config.resources:
            if asked_at <= states.get(resource.name, State()).finished_at <= time.time():
                continue
            try:
                # A key that comes twice with different values is most often an edit made while we paged.
                if self._fetch(mirror, resource).clashes:
                    self._fetch(mirror, resource)
            except SourceError as error:
                check_cancelled()
                if isinstance(error, Damaged) or self.client.stopped.is_set():
                    raise
                scrub = self.secrets.scrub
                failures[resource.name] = SourceError(scrub(f"{resource.name}: {error}"), scrub(error.remedy))
        if len(failures) == len(self.config.resources):
            raise next(iter(failures.values()))
        for name, failure in failures.items():
            mirror.save(name, replace(states.get(name, State()), failure=f"{failure}; {failure.remedy}"))

    def _fetch(self, mirror: Writer, resource: Resource) -> Draft:
        taken_at = time.time()
        with mirror.draft(resource.name) as draft:
            intake = Intake(resource, self.secrets)
            self.report(f"{resource.name}: waiting for the first page")
            for records in pages(self.client, self.config.url_of(resource), resource.endpoint):
                draft.add(intake.rows(records))
                self.report(f"{resource.name}: {plural(draft.rows, 'record')} so far")
            flaw = intake.flaw(draft)
            version = draft.finish(self.config.fingerprint(), bucketed=bool(resource.document))
            copy = Copy(version, draft.rows, draft.bytes, intake.survey.columns(), flaw)
            mirror.save(resource.name, State(copy, taken_at, finished_at=time.time()))
        return draft


class Intake:
    """Turns one pass's records into rows for the mirror."""

    def __init__(self, resource: Resource, secrets: Secrets) -> None:
        self.resource = resource
        self.secrets = secrets
        self.survey = ColumnSurvey()
        self.keyless = 0
        self.keyless_fields = ""

    def rows(self, records: list[Any]) -> list[Row]:
        lines = [encode(record) for record in records]
        for record, line in zip(records, lines, strict=True):
            if len(line) > 2 * MAX_DEPTH and line.count(b"{") + line.count(b"[") > MAX_DEPTH:
                check_depth(record)
        page = b"".join(lines)
        if any(spelling.encode() in page for spelling in self.secrets.spellings):
            records = redact(records, self.secrets)
            lines = [encode(record) for record in records]

        key, document = self.resource.key, self.resource.document
        rows: list[Row] = []
        kept = []
        for record, line in zip(records, lines, strict=True):
            places = [place(pick(record, field)) for field in key]
            if not all(places):
                self.keyless += 1
                self.keyless_fields = hint(record) if isinstance(record, dict) else ""
                continue
            bucket = _bucket(pick(record, key[0]), pick(record, document.created)) if document else ""
            rows.append((b"".join(places), bucket, line))
            kept.append(record)
        self.survey.add(kept)
        return rows

    def flaw(self, draft: Draft) -> str:
        """Why records were left out. Raise if all were, so that the last good copy stays."""
        key, causes = f"`{', '.join(self.resource.key)}`", []
        if self.keyless:
            causes.append(f"left out {plural(self.keyless, 'record')} with no text or integer in {key}")
        if draft.clashes:
            causes.append(f"left out {plural(draft.clashes, 'record')} with the same {key} as another")
        remedy = "set primary_key to fields that identify every record"
        if self.keyless_fields:
            remedy += f" (found: {self.keyless_fields})"
        if causes and not draft.rows:
            raise SourceError(causes[0], remedy)
        return "; ".join([*causes, remedy]) if causes else ""


def _bucket(key: object, created: object) -> str:
    return bucket_for(str(key), created if isinstance(created, str) else "")
