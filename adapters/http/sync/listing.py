"""Brings one listing up to date."""

import time
from collections.abc import Callable

from msgspec import msgpack
from msgspec.structs import replace

from overlay.contract import Secrets

from ..config.client import HeaderLink
from ..mirror import Bookmark, KnownPage, Progress
from ..plan import Listing, Request
from ..records import encode
from ..wire.client import Client, Refused
from ..wire.paging import opening, pages
from .draft import Draft
from .incremental import Watermark
from .intake import Intake
from .seen import Seen

MAX_RESUMES = 10  # From one page. Some APIs answer a lapsed cursor as if they were down.


class Pass:
    """One walk through the pages. Only a full one can tell what was deleted."""

    def __init__(self, listing: Listing, draft: Draft, secrets: Secrets, before: Progress, is_full: bool) -> None:
        self.listing, self.draft, self.before, self.is_full = listing, draft, before, is_full
        self.intake = Intake(listing, secrets, Seen(draft.db))
        self.started = time.time()
        self.server_started = 0.0
        self.count = 0
        self.withheld = "" if is_full and not before.resume else before.withheld
        self.are_new = not any(draft.keys(listing.prefix, 1))
        self.pages: dict[bytes, KnownPage] = {}
        incremental = listing.plan.resource.endpoint.incremental
        start = incremental.initial_value if incremental and is_full else before.start
        self.watermark = Watermark(incremental, start) if incremental else None

    def run(self, client: Client, report: Callable[[int], None], resume: Bookmark | None = None) -> "Pass":
        listing, draft, intake, watermark = self.listing, self.draft, self.intake, self.watermark
        plan = listing.plan
        request = Request.from_json(resume.following) if resume else None
        request = request or opening(plan.paginator, listing.first_request(watermark.start if watermark else None))
        self.count, self.started = (resume.pages_done, resume.began_at) if resume else (0, self.started)
        longest = 0
        # A page's ETag vouches for what the mirror holds only if the pass that saw it was the last to write.
        unfinished = replace(self.before, pages={}, resume=resume and replace(resume, tries=resume.tries + 1))
        draft.save_progress(listing.prefix, unfinished)
        is_enough = watermark.reaches_back if watermark else _never
        for page in pages(client, plan, request, self.before.pages, is_enough, self._take_over, self.count):
            self.count += 1
            self.server_started = self.server_started or page.time
            intake.is_truncated |= page.is_truncated
            self.withheld = unfinished.withheld = self.withheld or page.withheld
            if page.records is None:
                self.pages[page.name] = known = self.before.pages[page.name]
                keys = msgpack.decode(known.keys)
                intake.seen.add(dict.fromkeys(keys, 0))
                longest = max(longest, len(keys))
                continue
            rows = intake.rows(page.records)
            if page.may_repeat:
                intake.may_repeat = {row.key for row in rows}
            draft.put(rows, are_new=self.are_new)
            following = encode(page.following)
            may_keep = page.etag.isascii() and not intake.holds_secret(following + page.etag.encode())
            # A last page that is full keeps its ETag when its Link header gains a next page.
            may_grow = isinstance(plan.paginator, HeaderLink) and not page.following and len(page.records) >= longest
            longest = max(longest, len(page.records))
            # An incremental pass stops early, so its last page must never pass for the listing's.
            if page.etag and may_keep and not watermark and not may_grow and len(rows) == len(page.records):
                self.pages[page.name] = KnownPage(page.etag, msgpack.encode([row.key for row in rows]), following)
            if page.following and not self.before.fetched_at:
                is_whole = not (intake.clashes or intake.keyless or intake.is_truncated)
                unfinished.resume = Bookmark(following, self.count, self.started) if may_keep and is_whole else None
                draft.save_progress(listing.prefix, unfinished)
            draft.commit(if_due=True)
            report(len(intake.seen))
        return self

    def _take_over(self) -> Request | None:
        start = self.watermark and self.watermark.later_start()
        return opening(self.listing.plan.paginator, self.listing.first_request(start)) if start else None


def _never(records: object) -> bool:
    return False


def update(
    listing: Listing,
    before: Progress,
    is_full: bool,
    draft: Draft,
    client: Client,
    secrets: Secrets,
    report: Callable[[int], None],
) -> Progress:
    def new_pass() -> Pass:
        return Pass(listing, draft, secrets, before, is_full)

    if (resume := before.resume) and resume.tries < MAX_RESUMES:
        try:
            done = new_pass().run(client, report, resume)
        except Refused:  # The cursor has lapsed.
            before = Progress()
        else:  # Earlier pages may have changed meanwhile, so the next pass is a full one.
            return Progress(fetched_at=resume.began_at, flaw=done.intake.flaw(), withheld=done.withheld)

    done = new_pass().run(client, report)
    gone = (
        [key for keys in draft.keys(listing.prefix) for key in done.intake.seen.missing(keys)]
        if is_full and not done.are_new
        else []
    )
    # An edit made while we paged shows as a key that comes twice, and a deletion can shift a record out of sight.
    if done.intake.clashes or (gone and done.count > 1):
        before = replace(before, pages={})
        done = new_pass().run(client, report)
        gone = done.intake.seen.missing(gone)
    flaw = done.intake.flaw()
    if not done.intake.is_truncated:
        draft.remove(gone)
    draft.remove(done.intake.seen.missing(list(done.intake.skipped)))
    start = done.watermark.next_start(done.server_started or done.started) if done.watermark else None
    full_at = 0 if flaw else done.started if is_full else before.full_at
    known = {} if flaw or done.withheld else done.pages
    return Progress(done.started, full_at, start, pages=known, flaw=flaw, withheld=done.withheld)
