"""Where a record's document goes. Its shelf is a path: its listing, then a bucket, then in a daily layout its day."""

from overlay.contract import bucket_for

from ..config.resources import DocumentConfig
from ..plan import Plan
from ..records import Record, iso, pick, text_of, time_of


def id_of(plan: Plan, config: DocumentConfig, record: Record) -> str:
    named = text_of(pick(record, config.id)) if config.id else ""
    return named or "+".join([text_of(pick(record, field)) for field in plan.own_key])


def shelf_of(plan: Plan, config: DocumentConfig, record: Record) -> str:
    values = [text_of(pick(record, field)) for field in plan.listing_key]
    folders = [value if all(value.split("/")) else value.replace("/", "%2F") for value in values]  # None is nameless.
    created = pick(record, config.created)
    if config.daily:
        day = iso(moment)[:10] if (moment := time_of(created)) else "undated"
        return "/".join([*folders, day[:7], day])
    return "/".join([*folders, bucket_for(id_of(plan, config, record), created if isinstance(created, str) else "")])
