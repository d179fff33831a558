"""`client`: where requests go, how pages follow each other, and what counts as an error."""

from typing import Any

from msgspec import field

from overlay.contract import Duration, Options, Size

from ..records import pick, pick_all
from .auth import Auth, check_header, check_url

Scalar = str | int | float | bool


class Rule(Options, kw_only=True):
    """A test of a reply or a record. With only a `path`, it holds if a value there is not empty or false."""

    path: str
    equals: Scalar | None = None
    contains: str = ""
    same_as: str = ""  # Another path.
    lacks: Scalar | None = None
    message_path: str = ""
    message: str = ""

    def holds(self, data: Any) -> bool:
        wanted = pick(data, self.same_as) if self.same_as else self.equals
        values = [value for value in pick_all(data, self.path) if value is not None]
        if self.lacks is not None:
            return self.lacks not in values
        if self.contains:
            return any(self.contains.lower() in str(value).lower() for value in values)
        return wanted in values if self.same_as or wanted is not None else any(values)


Rules = Rule | list[Rule]


def first_holding(rules: Rules, data: Any) -> Rule | None:
    return next((rule for rule in (rules if isinstance(rules, list) else [rules]) if rule.holds(data)), None)


class SinglePage(Options, tag_field="type", tag="single_page"):
    pass


class HeaderLink(Options, kw_only=True, tag_field="type", tag="header_link"):
    links_next_key: str = "next"


class JsonLink(Options, kw_only=True, tag_field="type", tag="json_link"):
    next_url_path: str = "next"


class Cursor(Options, kw_only=True, tag_field="type", tag="cursor"):
    cursor_path: str = "cursors.next"
    cursor_param: str = "cursor"
    cursor_body_path: str = ""  # In place of the param.
    has_more_path: str = ""


class Offset(Options, kw_only=True, tag_field="type", tag="offset"):
    limit: int = 100
    offset_param: str = "offset"
    limit_param: str = "limit"
    total_path: str = ""


class PageNumber(Options, kw_only=True, tag_field="type", tag="page_number"):
    base_page: int | None = None  # Unknown: the first request names no page, and the second names 1.
    page_param: str = "page"
    total_path: str = ""  # The number of pages.


Paginator = SinglePage | HeaderLink | JsonLink | Cursor | Offset | PageNumber


class Rate(Options, kw_only=True):
    limit: int = 1200
    interval: Duration = Duration(60)

    def __post_init__(self) -> None:
        if self.limit > 10**9:
            raise ValueError("the limit is at most 1,000,000,000 requests")


class ClientConfig(Options, kw_only=True):
    base_url: str
    auth: Auth | None = None
    headers: dict[str, str] = {}
    paginator: Paginator = field(default_factory=HeaderLink)
    error_when: Rules = []
    throttled_when: Rules = []
    rate: Rate = field(default_factory=Rate)
    backoff: Duration = Duration(0)  # The least wait after throttling that names none.
    timeout: Duration = Duration(30)
    max_response_size: Size = Size(64 * 2**20)
    max_pages: int = 100_000

    def __post_init__(self) -> None:
        check_url(self.base_url, "base_url")
        for name, value in self.headers.items():
            check_header(name, value)
        if min(self.timeout, self.max_response_size, self.max_pages, self.rate.limit) <= 0:
            raise ValueError("timeout, max_response_size, max_pages and rate.limit must be above zero")
