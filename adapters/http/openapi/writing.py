"""The source as commented YAML. Text from the spec enters only through `_flow` and `_line`."""

import json
import re
import textwrap
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from .access import base_url, login_for
from .choice import LeftOut, choose, survey
from .endpoints import PARAMETER, Endpoint
from .loading import BadSpec, load
from .spec import Node, Unusable, folded


class Draft(NamedTuple):
    name: str
    text: str  # The source's keys, not indented.
    report: str


def draft_source(location: str, name: str = "", url: str = "") -> Draft:
    try:
        root = load(location)
        return _draft(Node(root, root), location, name, url)
    except Unusable as reason:
        raise BadSpec(f"The spec cannot be used: {reason}.") from None


def _draft(spec: Node, location: str, name: str, url: str) -> Draft:
    title = _prose(spec["info"]["title"].text, 100)
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    words = [word for word in re.findall("[a-z0-9]+", plain) if word not in ("api", "rest", "swagger", "the")]
    name = name or (words[0][:40] if words else "api")
    endpoints, left_out = survey(spec)
    _require_some(endpoints, left_out)
    url = base_url(spec, location, url)
    # With our prefix, a spec cannot title itself so as to be sent a credential that is meant for another program.
    login = login_for(spec, endpoints, "CTXFS_" + re.sub(r"\W", "_", name.upper(), flags=re.ASCII), url)
    chosen = choose(spec, endpoints, login, left_out)
    _require_some(chosen, left_out)

    client = {
        "base_url": url,
        "auth": login and login.auth,
        "headers": {header: value for endpoint in chosen for header, value in endpoint.headers.items()},
        "rate": {"limit": 300, "interval": "1m"},
    }
    lines = [
        "# Written from an OpenAPI spec. Check base_url, which gets your credentials, and each key and paginator.",
        *_keys({"type": "http", "description": title}, 0),
        "client:",
        *_keys(client, 2),
        "resources:",
        *(line for endpoint in chosen for line in _resource(endpoint)),
        "# Only GET endpoints are considered." + " These were left out:" * bool(left_out),
        *(f"# {line}" for line in _reasons(left_out)),
    ]
    report = f"It reads {', '.join(each.name for each in chosen)} from {url}"
    if left_out:
        report += f"\nIts comments say why {len(left_out)} of {len(left_out) + len(chosen)} GET endpoints are left out."
    if variables := re.findall(r"\$\{(\w+)\}", _flow(client["auth"])):
        report += f"\nCheck that you trust the addresses in it, then set {' and '.join(variables)}."
    return Draft(name, "\n".join(lines) + "\n", report)


def _require_some(endpoints: list[Endpoint], left_out: LeftOut) -> None:
    if not endpoints:
        opening = "The spec has no GET endpoint that can be read as a list. Write the source by hand."
        raise BadSpec("\n".join([opening, *_reasons(left_out)]))


def _resource(endpoint: Endpoint) -> Iterator[str]:
    parent, notes = endpoint.parent, list(endpoint.notes)
    request: dict[str, Any] = {
        "path": endpoint.path,
        "params": endpoint.params,
        "data_selector": endpoint.selector if endpoint.selector != "$" else "",
        "paginator": endpoint.paginator,
    }
    if parent:
        notes.append(f"At least one request for each record of {parent.name}.")
        fields = endpoint.from_parent
        request["path"] = PARAMETER.sub(lambda match: f"{{resources.{parent.name}.{fields[match[1]]}}}", endpoint.path)
        switch = "has" + folded(endpoint.words[-1]).removesuffix("s")
        if any(folded(flag).startswith(switch) for flag in parent.record.paths("boolean")):
            notes.append("A parent can have this feature turned off, so a 404 counts as no records.")
            request["response_actions"] = [{"status_code": 404, "action": "ignore"}]
    yield f"  - name: {_flow(endpoint.name)}"
    yield from (f"    # {_prose(note, 200)}" for note in notes)
    about = {"description": _prose(endpoint.summary, 160), "primary_key": endpoint.key, "for_each": endpoint.for_each}
    yield from _keys(about, 4)
    yield "    endpoint:"
    yield from _keys(request, 6)
    yield from _keys({"document": endpoint.document}, 4)


def _reasons(left_out: LeftOut) -> Iterator[str]:
    paths: dict[str, list[str]] = {}
    for path, reason in left_out.items():
        paths.setdefault(_line(reason, 120), []).append(_line(path, 200))
    for reason in sorted(paths):
        yield f"- {reason}:"
        text = "  ".join(sorted(paths[reason]))
        yield from (f"    {line}" for line in textwrap.wrap(text, 108, break_long_words=False, break_on_hyphens=False))


def _keys(values: dict[str, Any], indent: int) -> Iterator[str]:
    return (f"{' ' * indent}{key}: {_flow(value)}" for key, value in values.items() if value)


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    is_word = re.fullmatch(r"(?ai)(?!(true|false|null|yes|no|on|off)\Z)[a-z_/][\w./-]*", str(value))
    return str(value) if is_word else json.dumps(value, ensure_ascii=False)


def _prose(text: str, limit: int) -> str:
    """One line with no braces, so that it holds no variable."""
    return _line(text, limit).replace("{", "(").replace("}", ")")


def _line(text: str, limit: int) -> str:
    line = " ".join("".join(each if each.isprintable() else " " for each in text[: 4 * limit]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
