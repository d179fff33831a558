"""Turns the records of one pass into rows for the mirror."""

import re
from typing import Any

from overlay.contract import Secrets, SourceError, plural

from ..config.client import first_holding
from ..layout.filing import bucket_of, folder_of
from ..plan import Listing
from ..records import MAX_DEPTH, Record, check_depth, encode, hint, key_of, pick, redact, text_of
from .draft import Row
from .seen import Seen


def _may_nest_deeply(line: bytes) -> bool:
    """Finding a byte is far quicker than counting it, and many records are flat."""
    return (line.find(b"{", 1) > 0 or b"[" in line) and line.count(b"{") + line.count(b"[") > MAX_DEPTH


class Intake:
    def __init__(self, listing: Listing, secrets: Secrets, seen: Seen) -> None:
        self.listing, self.plan, self.secrets, self.seen = listing, listing.plan, secrets, seen
        self.skipped: set[bytes] = set()
        self.may_repeat: set[bytes] = set()  # A page of only these keys is one that we have had.
        self.clashes = self.keyless = 0
        self.keyless_fields = ""
        self.is_truncated = False

    def rows(self, records: list[Any]) -> list[Row]:
        """Keeps the first record of each key, and counts the later ones that differ from it."""
        plan, resource = self.plan, self.plan.resource
        if self.listing.added or resource.extract:
            records = [self._extended(record) if isinstance(record, dict) else record for record in records]
        if resource.skip_when:
            records = [record for record in records if not self._skips(record)]
        if self.may_repeat and all(key_of(record, plan.key) in self.may_repeat for record in records):
            return []
        lines = [encode(record) for record in records]
        for record, line in zip(records, lines, strict=True):
            if len(line) > 2 * MAX_DEPTH and _may_nest_deeply(line):
                check_depth(record)
        if self.holds_secret(b"".join(lines)):
            records = redact(records, self.secrets)
            lines = [encode(record) for record in records]

        rows, fields, folder = [], plan.key, folder_of(self.plan, self.listing.added)
        keys = [key_of(record, fields) for record in records]
        hashes = self.seen.among(keys)
        for key, record, line in zip(keys, records, lines, strict=True):
            if not key:
                self.keyless += 1
                self.keyless_fields = hint(record) if isinstance(record, dict) else ""
            elif key in hashes:
                self.clashes += hashes[key] != hash(line)
            else:
                hashes[key] = hash(line)
                shelf = folder + bucket_of(plan, resource.document, record) if resource.document else ""
                rows.append(Row(key, shelf, line, record))
        self.seen.add({row.key: hashes[row.key] for row in rows})
        return rows

    def holds_secret(self, data: bytes) -> bool:
        return any(spelling.encode() in data for spelling in self.secrets.spellings)

    def flaw(self) -> str:
        """Why records were left out. Raise if all were, so that the last good copy stays."""
        key, causes = f"`{', '.join(self.plan.own_key)}`", []
        if self.keyless:
            causes.append(f"left out {plural(self.keyless, 'record')} with no text or integer in {key}")
        if self.clashes:
            causes.append(f"left out {plural(self.clashes, 'record')} with the same {key} as another")
        remedy = "set primary_key to fields that identify every record"
        if self.keyless_fields:
            remedy += f" (found: {self.keyless_fields})"
        if causes and not self.seen:
            raise SourceError(causes[0], remedy)
        causes += [remedy] if causes else []
        causes += ["the API says that it cut its answer short"] if self.is_truncated else []
        return "; ".join(causes)

    def _skips(self, record: Any) -> bool:
        if rule := first_holding(self.plan.resource.skip_when, record):
            self.skipped.add(key_of(record, self.plan.key))
        return bool(rule)

    def _extended(self, record: Record) -> Record:
        extracted: Record = {}
        for name, extract in self.plan.resource.extract.items():
            match = re.search(extract.pattern, text_of(pick(record, extract.path)))
            text = match and match[match.lastindex or 0]
            extracted[name] = int(text) if text and re.fullmatch(r"0|[1-9][0-9]{0,17}", text) else text
        return record | self.listing.added | extracted
