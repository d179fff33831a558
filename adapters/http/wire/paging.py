"""Walks a listing's pages to their end."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urljoin

from msgspec.structs import replace

from overlay.contract import SourceError

from ..config.client import Cursor, HeaderLink, JsonLink, Offset, PageNumber, Paginator, SinglePage, first_holding
from ..mirror import KnownPage
from ..plan import Plan, Request
from ..records import encode, pick, select, text_of
from .client import Answer, Client, Refused
from .pacing import server_time

MAX_RUN = 100  # Pages from one start, where a later start can be had. Some APIs refuse to page much deeper.
_LINK = re.compile(r'<([^<>]*)>((?:"[^"]*"|[^<"])*)')
_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*("[^"]*"|[^\s;,]*)')
_SIGNS_OF_MORE = (
    *("has_more", "hasMore", "next", "next_cursor", "next_page", "next_url", "nextPageToken", "truncated"),
    *("response_metadata.next_cursor", "links.next", "paging.next", "pagination.next"),
)


class Page(NamedTuple):
    name: bytes  # Of its request.
    records: list[Any] | None  # None if it is as it was.
    following: Request | None
    etag: str
    time: float  # By the server's clock.
    is_truncated: bool = False
    withheld: str = ""  # What the API says that it will never send.
    may_repeat: bool = False  # It was asked for with no number, so it may come again as page 1.


def opening(paginator: Paginator, request: Request) -> Request:
    match paginator:
        case Offset():
            return _with(_with(request, paginator.offset_param, 0), paginator.limit_param, paginator.limit)
        case PageNumber(base_page=int()):
            return _with(request, paginator.page_param, paginator.base_page)
    return request


def pages(
    client: Client,
    plan: Plan,
    request: Request,
    known: Mapping[bytes, KnownPage],
    is_enough: Callable[[list[Any]], bool],
    take_over: Callable[[], Request | None],
    pages_done: int,
) -> Iterator[Page]:
    """The next page is on its way while the caller works on this one."""
    endpoint, paginator = plan.resource.endpoint, plan.paginator
    asked: set[bytes] = set()

    def begin(request: Request) -> tuple[bytes, Callable[[], Answer]]:
        if (name := hashlib.sha256(encode(request)).digest()[:16]) in asked:
            raise SourceError("the API's pages go round in a circle", "check the paginator")
        if pages_done + len(asked) >= client.config.max_pages:
            raise SourceError(
                f"there are over {client.config.max_pages:,} pages",
                "ask for larger pages in the endpoint's params, or raise client.max_pages",
            )
        asked.add(name)
        return name, client.begin(request, endpoint, known[name].etag if name in known else "")

    name, finish = begin(request)
    previous = None
    while not (answer := finish()).is_ignored:
        headers = answer.reply.headers
        if answer.reply.status == 304:
            page = Page(name, None, Request.from_json(known[name].following), known[name].etag, server_time(headers))
        else:
            records = select(answer.body, endpoint.data_selector, endpoint.one_record)
            if isinstance(paginator, Offset | PageNumber) and records and records == previous:
                raise SourceError("the API sends the same page whichever is asked for", "check the paginator's params")
            following = None if is_enough(records) else _following(paginator, request, answer, len(records))
            if following and (pages_done + len(asked)) % MAX_RUN == 0:
                following = take_over() or following
            is_truncated = bool(first_holding(endpoint.truncated_when, answer.body))
            rule = first_holding(endpoint.withheld_when, answer.body)
            withheld = (rule.message or "the API withholds some records") if rule else ""
            may_repeat = isinstance(paginator, PageNumber) and paginator.page_param not in _paging_fields(request)
            etag, previous = ("", None) if may_repeat else (headers.get("etag", ""), records)
            page = Page(name, records, following, etag, server_time(headers), is_truncated, withheld, may_repeat)
        if not page.following:
            yield page
            return
        name, finish = begin(request := page.following)
        yield page
    if pages_done + len(asked) > 1:
        raise Refused("the API refused a page in the middle of a listing")


def _following(paginator: Paginator, request: Request, answer: Answer, count: int) -> Request | None:
    """Only an end marker ends a listing. A short page does not."""
    body, link = answer.body, None
    match paginator:
        case SinglePage():
            return None
        case HeaderLink():
            link = _link_header(answer, paginator.links_next_key)
        case JsonLink():
            link = text_of(pick(body, paginator.next_url_path))
        case Cursor():
            cursor = pick(body, paginator.cursor_path)
            has_more = pick(body, paginator.has_more_path) if paginator.has_more_path else None
            if has_more is False:
                return None
            if cursor not in (None, "", False):
                if paginator.cursor_body_path:
                    return replace(request, json=_set(request.json, paginator.cursor_body_path.split("."), cursor))
                return _with(request, paginator.cursor_param, text_of(cursor))
            if has_more:
                raise SourceError("the reply says that there is more, but has no cursor", "check cursor_path")
        case Offset():
            offset = _value(request, paginator.offset_param) + count
            has_more = _is_short_of(offset, body, paginator.total_path, count)
            if has_more and not count:
                raise SourceError(
                    f"the API stops after {offset:,} records, short of its own total", "narrow the request"
                )
            return _with(request, paginator.offset_param, offset) if has_more else None
        case PageNumber():
            number = _value(request, paginator.page_param) + 1
            done = number - paginator.base_page if paginator.base_page is not None else max(number - 1, 1)
            has_more = _is_short_of(done, body, paginator.total_path, count)
            return _with(request, paginator.page_param, number) if has_more else None
    if link:
        return _linked(request, answer.reply.url, link)
    # An API that pages some other way must not pass for one with a single page.
    signs = [sign for sign in _SIGNS_OF_MORE if isinstance(body, dict) and pick(body, sign)]
    if signs or (not isinstance(paginator, HeaderLink) and _link_header(answer, "next")):
        raise SourceError(
            f"the reply's `{signs[0] if signs else 'Link'}` says that there is more, but the paginator finds no page",
            "correct the paginator, or make it {type: single_page} if one page is all you want",
        )
    return None


def _linked(request: Request, base: str, link: str) -> Request:
    try:
        url = urljoin(base, link)
    except ValueError:
        raise SourceError("the page's address is not a valid URL", "check the paginator") from None
    if request.method != "GET" and url.partition("?")[0] != request.url.partition("?")[0]:
        raise SourceError("the API's next link would send a POST to another path", "use a cursor paginator")
    return replace(request, url=url, params={})


def _is_short_of(done: int, body: Any, total_path: str, count: int) -> bool:
    if not total_path:
        return count > 0
    if not (total := text_of(pick(body, total_path))).isdecimal():
        raise SourceError(f"the reply has no number at `{total_path}`", "check total_path")
    return done < int(total)


def _link_header(answer: Answer, relation: str) -> str | None:
    for link in _LINK.finditer(answer.reply.headers.get("link", "")):
        for name, value in _PARAMETER.findall(link[2]):
            if name.lower() == "rel" and relation.lower() in value.strip('"').lower().split():
                return link[1].strip()
    return None


def _with(request: Request, name: str, value: object) -> Request:
    """A paging parameter goes in the form if there is one, and otherwise in the query."""
    if request.form is not None:
        return replace(request, form=request.form | {name: value})
    return replace(request, params=request.params | {name: value})


def _paging_fields(request: Request) -> dict[str, Any]:
    return request.params if request.form is None else request.form


def _value(request: Request, name: str) -> int:
    return int(_paging_fields(request).get(name, 0))


def _set(body: Any, steps: list[str], value: object) -> Any:
    return {**(body or {}), steps[0]: _set((body or {}).get(steps[0]), steps[1:], value)} if steps else value
