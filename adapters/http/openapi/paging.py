"""Works out how an endpoint's pages follow each other."""

import re
from typing import Any

from .spec import Node, Unusable, find, folded

_SIZES = "per_page page_size page[size] page[limit] limit max_results size top take count"
_PAGES = "page page_number page[number] page_no page_num page_index"
_OFFSETS = "offset page[offset] skip start_at"
_CURSORS = "cursor start_cursor next_cursor page[cursor] page_token next_page_token next_token pagination_token "
_CURSORS += "continuation_token continuation continue marker after page[after] starting_after"
_NEXT_CURSORS = "next_cursor next_page_token next_token continuation_token next_marker end_cursor after continue cursor"
_NEXT_LINKS = "next_url next_page_url next_link odata_next_link next_page_uri next_page next"


def paging(query: dict[str, Node], headers: list[str], body: Node, selector: str) -> tuple[dict[str, Any], str]:
    """The paginator, and the parameter that it leaves for the page size. `query` holds each parameter's schema."""
    size, page, offset, cursor = (find(query, names) for names in (_SIZES, _PAGES, _OFFSETS, _CURSORS))
    texts = body.paths("string", depth=3)
    link, token = _field(texts, _NEXT_LINKS), _field(texts, _NEXT_CURSORS)
    link = link or next((path for path in texts if path.endswith("next.href")), "")
    more = _field(body.paths("boolean", depth=2), "has_more has_next_page has_next")
    if find(headers, "link"):
        return {"type": "header_link"}, size
    if link and (not cursor or _is_url(link, body.at(link))):
        if not (page and query[page].kind == "string" and not _is_url(link, body.at(link))):
            return {"type": "json_link", "next_url_path": link}, size
        cursor = page
    if cursor and not (token or link) and more and folded(cursor) in ("startingafter", "after"):
        token = f"{selector}.-1.id"
    if cursor and (token or link):
        return _set(type="cursor", cursor_path=token or link, cursor_param=cursor, has_more_path=more), size
    if offset:
        limit = page_size(query[size]) if size else None
        return _set(type="offset", offset_param=offset, limit_param=size, limit=limit), ""
    if page and query[page].kind != "string":
        total = _field(body.paths("integer", "number", depth=3), "total_pages page_count")
        return _set(type="page_number", page_param=page, base_page=_first_page(query[page]), total_path=total), size
    if size or page or cursor or token or more:
        raise Unusable("it has pages, but the spec does not show how to get the next one")
    return {}, ""  # The default follows a Link header, and fails on any other sign of more.


def page_size(schema: Node) -> int:
    """Without a stated maximum, one that few servers refuse."""
    return min(_number(schema, "maximum") or max(_number(schema, "default") or 0, 50), 100)


def _first_page(schema: Node) -> int | None:
    stated = (_number(schema, "default"), _number(schema, "minimum"))
    counts_from_zero = re.search(r"(?i)\b(0|zero)[- ](based|indexed)", schema["description"].text)
    return next((number for number in stated if number in (0, 1)), 0 if counts_from_zero else None)


def _number(schema: Node, key: str) -> int | None:
    whole = re.fullmatch(r"([0-9]{1,9})(\.0+)?", schema.keyword(key).text)
    return int(whole[1]) if whole else None


def _is_url(path: str, schema: Node) -> bool:
    return bool(re.search(r"(?i)ur[il]|link|href", f"{path} {schema.keyword('format').text}"))


def _field(paths: list[str], wanted: str) -> str:
    """Like `find`, by the last step of each path."""
    by_end = {path.rpartition(".")[2]: path for path in reversed(paths)}
    return by_end.get(find(by_end, wanted), "")


def _set(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value not in ("", None)}
