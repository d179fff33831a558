"""Walks a resource's pages to their end."""

import re
from collections.abc import Iterator
from typing import Any

from overlay.contract import SourceError

from .client import Client, Reply
from .config import Endpoint, Paginator
from .records import parse, select

_LINK = re.compile(r'<([^<>]*)>((?:"[^"]*"|[^<"])*)')
_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*("[^"]*"|[^\s;,]*)')
_SIGNS_OF_MORE = ("has_more", "next", "next_cursor", "next_page", "next_url", "nextPageToken", "truncated")


def pages(client: Client, url: str, endpoint: Endpoint) -> Iterator[list[Any]]:
    """The records of each page. The next page is on its way while the caller works on this one."""
    paginator = endpoint.paginator or client.config.paginator
    pending = client.start(url, params=endpoint.params)
    seen: set[tuple[str, str]] = set()
    while True:
        reply = client.wait(pending)
        if link := _next_link(paginator, reply):
            if (reply.url, link) in seen:
                raise SourceError("the API's next links go round in a circle", "check the paginator")
            seen.add((reply.url, link))
            if len(seen) >= client.config.max_pages:
                raise SourceError(
                    f"there are over {client.config.max_pages:,} pages",
                    "ask for larger pages in the endpoint's params, or raise client.max_pages",
                )
            pending = client.start(link, reply.url)
        body = parse(reply.body)
        yield select(body, endpoint.data_selector)
        if not link:
            return _check_end(paginator, body)


def _next_link(paginator: Paginator, reply: Reply) -> str | None:
    if paginator.type == "header_link":
        for link in _LINK.finditer(reply.headers.get("link", "")):
            for name, value in _PARAMETER.findall(link[2]):
                relations = value.strip('"').lower().split()
                if name.lower() == "rel" and paginator.links_next_key.lower() in relations:
                    return link[1].strip()
    return None


def _check_end(paginator: Paginator, body: Any) -> None:
    """An API that pages some other way must not pass for one with a single page."""
    if paginator.type != "single_page" and isinstance(body, dict):
        for sign in _SIGNS_OF_MORE:
            if body.get(sign):
                raise SourceError(
                    f"the reply's `{sign}` says that there is more, but no Link header leads to it",
                    "if one page is all you want, set the endpoint's paginator to {type: single_page}",
                )
