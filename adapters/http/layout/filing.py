"""Where a record's document goes. Its shelf is a path: its listing, then a bucket, then in a daily layout its day."""

from overlay.contract import bucket_for

from ..config.resources import DocumentConfig
from ..plan import Plan
from ..records import Record, iso, pick, pick_all, text_of, time_of


def id_of(plan: Plan, config: DocumentConfig, record: Record) -> str:
    if config.id and (named := text_of(pick(record, config.id))):
        return named
    if len(plan.own_key) == 1:
        return text_of(pick(record, plan.own_key[0]))
    return "+".join([text_of(pick(record, field)) for field in plan.own_key])


def former_ids_of(config: DocumentConfig, record: Record) -> list[str]:
    return list(map(text_of, pick_all(record, config.former_ids))) if config.former_ids else []


def folder_of(plan: Plan, record: Record) -> str:
    """Empty, or a path that ends in a slash and has no nameless part."""
    values = [text_of(record[field]) for field in plan.listing_key]
    return "".join(f"{value if all(value.split('/')) else value.replace('/', '%2F')}/" for value in values)


def bucket_of(plan: Plan, config: DocumentConfig, record: Record) -> str:
    created = pick(record, config.created)
    if config.daily:
        day = iso(moment)[:10] if (moment := time_of(created)) else "undated"
        return f"{day[:7]}/{day}"
    return bucket_for(id_of(plan, config, record), created if isinstance(created, str) else "")
