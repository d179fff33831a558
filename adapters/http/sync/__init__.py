"""Brings the mirror up to date with the API: resource by resource, and in each, listing by listing."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator

from overlay.contract import Secrets, SourceError, check_cancelled, plural

from ..mirror import Copy, Damaged, Mirror, State, explained
from ..plan import Listing, Plan
from ..records import encode, parse, pick, time_of
from ..wire.client import Client, Refused
from .draft import Draft
from .listing import update

FOLLOWER_PATIENCE = 24  # A listing that follows its parent has a full pass this many times less often.
_NAMED_FLAWS = 5


class Sync:
    def __init__(
        self, mirror: Mirror, client: Client, secrets: Secrets, full_every: float, report: Callable[[str], None]
    ) -> None:
        self.mirror, self.client, self.secrets = mirror, client, secrets
        self.full_every, self.report = full_every, report
        self.states = mirror.states()

    def run(self, plans: Iterable[Plan], asked_at: float) -> None:
        """Fetch each resource that nobody has fetched since `asked_at`. Raise only if none can be had."""
        failures: list[SourceError] = []
        any_is_well = False
        with explained():
            for plan in plans:
                state = self.states.setdefault(plan.name, State())
                if state.failure or not asked_at <= state.finished_at <= time.time():
                    draft = Draft(self.mirror.db, plan.name, state)
                    try:
                        self._fetch(plan, draft)
                    except SourceError as error:
                        if isinstance(error, Damaged):
                            raise
                        if self.client.stopped.is_set():  # No fault of the API's: the next process goes on from here.
                            draft.commit()
                            raise
                        failures.append(SourceError(self.secrets.scrub(f"{plan.name}: {error}"), error.remedy))
                        state.failure = "; ".join(filter(None, [str(failures[-1]), error.remedy]))
                    draft.commit()
                    check_cancelled()
                any_is_well |= not state.failure
        if failures and not any_is_well:
            raise failures[0]

    def _fetch(self, plan: Plan, draft: Draft) -> None:
        started, prefixes, flaws, refusals = time.time(), set(), [], []
        for listing in self._listings(plan):
            prefixes.add(listing.prefix)
            try:
                flaw, as_of = self._update(listing, draft)
                started = min(started, as_of)
                if flaw:
                    flaws.append(f"{listing.label}: {flaw}" if listing.prefix else flaw)
            except Refused as refusal:  # One channel that we may not read must not hide the others.
                refusals.append(refusal)
                flaws.append(f"{listing.label}: {refusal}")
        if refusals and len(refusals) == len(prefixes):
            raise refusals[0]
        draft.keep_only(prefixes)
        draft.publish()
        if plan.parent and self.states[plan.parent.name].flaw:
            flaws.append(f"{plan.parent.name} is incomplete")
        more = [f"and {len(flaws) - _NAMED_FLAWS:,} more"] if len(flaws) > _NAMED_FLAWS else []
        state = draft.state
        state.flaw = self.secrets.scrub(". ".join([*flaws[:_NAMED_FLAWS], *more]))
        state.failure, state.taken_at, state.finished_at = "", started, time.time()

    def _listings(self, plan: Plan) -> Iterator[Listing]:
        if not plan.parent:
            yield from plan.fixed_listings()
            return
        parent = self.states[plan.parent.name]
        if parent.failure or not isinstance(parent.copy, Copy):
            raise SourceError(f"its parent failed. {parent.failure}")
        rule = plan.resource.parent_when
        for lines in self.mirror.lines(parent.copy):
            yield from (plan.listing(record) for record in map(parse, lines) if not rule or rule.holds(record))

    def _update(self, listing: Listing, draft: Draft) -> tuple[str, float]:
        """Gives the listing's flaw, and the time when it was true."""
        plan, before = listing.plan, draft.progress(listing.prefix)
        since_full = time.time() - before.full_at
        parent = _parent_hash(listing) if plan.follows_parent else b""
        if parent and parent == before.parent and 0 <= since_full < self.full_every * FOLLOWER_PATIENCE:
            return before.gaps, time.time()
        if not draft.state.copy and 0 <= since_full < self.full_every:  # From a first sync that was cut short.
            return before.gaps, before.fetched_at

        def report(count: int) -> None:
            self.report(f"{listing.label}: {plural(count, 'record')} so far")

        report(0)
        is_full = before.start is None or not 0 <= since_full < self.full_every
        progress = update(listing, before, is_full, draft, self.client, self.secrets, report)
        progress.parent = parent if _has_settled(listing, progress.fetched_at) else b""
        draft.save_progress(listing.prefix, progress)
        draft.commit(if_due=True)
        return progress.gaps, progress.fetched_at


def _parent_hash(listing: Listing) -> bytes:
    """Where a cursor tells of edits, nested objects do not count: they hold such things as a repository's stars."""
    parent = listing.parent
    if incremental := listing.plan.parent and listing.plan.parent.resource.endpoint.incremental:
        parent = {name: value for name, value in parent.items() if not isinstance(value, dict)}
        parent[""] = [pick(listing.parent, incremental.cursor_path), listing.added]
    return hashlib.sha256(encode(parent)).digest()[:16]


def _has_settled(listing: Listing, fetched_at: float) -> bool:
    """A parent's time is rounded, by some APIs to the minute, so it hides a second edit made soon after."""
    incremental = listing.plan.parent and listing.plan.parent.resource.endpoint.incremental
    edited_at = time_of(pick(listing.parent, incremental.cursor_path)) if incremental else None
    if edited_at is None or edited_at % 1:
        return True
    return not -60 < fetched_at - edited_at < (1 if edited_at % 60 else 60)
