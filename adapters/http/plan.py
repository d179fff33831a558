"""How a config's resources fit together, and the first request of each listing.

A *listing* is one walk through an endpoint's pages: a resource has one for each parent record, or for each value of
`for_each`. Every record's key starts with the fields that name its listing, so a listing is a range of keys.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import msgspec

from overlay.contract import ConfigError, SourceError

from .config import HttpConfig
from .config.client import Paginator, SinglePage
from .config.resources import Child, Resource
from .records import Record, key_of, parse, pick, text_of

START = "incremental.start_value"
_PLACEHOLDER = re.compile(r"\{((?:resources|incremental|each)\.[^{}\s\"]+)\}")


class Request(msgspec.Struct, frozen=True):
    url: str
    method: str = "GET"
    params: dict[str, Any] = {}
    json: dict[str, Any] | None = None
    form: dict[str, Any] | None = None

    @staticmethod
    def from_json(data: bytes) -> "Request | None":
        fields = parse(data)
        return Request(**fields) if fields else None


@dataclass(eq=False)
class Plan:
    resource: Resource
    url: str
    paginator: Paginator
    placeholders: set[str]
    parent: "Plan | None" = None
    inherited: dict[str, str] = field(default_factory=dict)  # Added fields, and the parent's that they copy.
    listing_key: list[str] = field(default_factory=list)
    own_key: list[str] = field(default_factory=list)
    is_embedded: bool = False  # Its records show in another resource's documents.

    @property
    def name(self) -> str:
        return self.resource.name

    @property
    def key(self) -> list[str]:
        return list(dict.fromkeys([*self.listing_key, *self.own_key]))

    def descends_from(self, other: "Plan") -> bool:
        return self.parent is not None and (self.parent is other or self.parent.descends_from(other))

    @property
    def follows_parent(self) -> bool:
        """Whether a listing can change only when its parent record does."""
        if self.resource.refetch or not self.parent:
            return bool(self.parent) and self.resource.refetch == "on_parent_change"
        return bool(self.parent.resource.endpoint.incremental)

    def prefix_within(self, child: Child, parent: "Plan", record: Record) -> bytes:
        """How the keys start of those of our records that belong in a parent record's document."""
        return key_of(record, [*self.listing_key, *child.on.values()] if child.on else parent.key)

    def listing(self, parent: Record) -> "Listing":
        added = {name: pick(parent, source) for name, source in self.inherited.items()}
        return Listing(self, parent, added, key_of(added, self.listing_key))

    def fixed_listings(self) -> Iterator["Listing"]:
        for name, values in self.resource.for_each.items():
            yield from (self.listing({f"_{name}": value}) for value in dict.fromkeys(values))
        if not self.resource.for_each:
            yield self.listing({})


@dataclass
class Listing:
    plan: Plan
    parent: Record
    added: Record
    prefix: bytes

    @property
    def label(self) -> str:
        values = (re.sub(r"[^\w./-]", "_", text_of(self.added[name]))[:60] for name in self.plan.listing_key)
        return " ".join([self.plan.name, *values])

    def first_request(self, start: object) -> Request:
        endpoint = self.plan.resource.endpoint
        values: dict[str, Any] = {START: start}
        for name in self.plan.placeholders - {START}:
            kind, _, rest = name.partition(".")
            values[name] = pick(self.parent, f"_{rest}" if kind == "each" else rest.partition(".")[2])
            if values[name] is None:
                raise SourceError(f"a parent record has no value for {{{name}}}", "set parent_when to leave it out")
        params = _filled(endpoint.params, values)
        if endpoint.incremental and endpoint.incremental.start_param and start is not None:
            params[endpoint.incremental.start_param] = start
        url = _PLACEHOLDER.sub(lambda match: _in_path(match[1], values[match[1]]), self.plan.url)
        return Request(url, endpoint.method, params, _filled(endpoint.json, values), _filled(endpoint.form, values))


def _in_path(name: str, value: object) -> str:
    if (text := text_of(value)) in ("", ".", ".."):
        raise SourceError(f"the value of {{{name}}} cannot be part of a path")
    return quote(text, safe="/" if name.startswith("each.") else "")  # The owner wrote those.


def _filled(template: Any, values: Mapping[str, Any]) -> Any:
    def inside_text(match: re.Match[str]) -> str:
        text = text_of(values[match[1]])
        if match[1].startswith("resources.") and not re.fullmatch(r"[\w.:@+-]+", text):
            raise SourceError(f"the value of {match[0]} could change the text around it", "pass it as a whole value")
        return text

    if isinstance(template, dict):
        return {key: _filled(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(value, values) for value in template]
    if not isinstance(template, str):
        return template
    whole = _PLACEHOLDER.fullmatch(template)
    return values[whole[1]] if whole else _PLACEHOLDER.sub(inside_text, template)


def make_plans(config: HttpConfig) -> dict[str, Plan]:
    """Parents come before their children."""
    if not config.resources:
        raise ConfigError("list at least one resource, such as `- name: issues`", ("resources",))
    plans: dict[str, Plan] = {}
    for step in (_add, _embed_children, _inherit):
        for index, resource in enumerate(config.resources):
            try:
                step(config, resource, plans)
            except ConfigError as error:
                raise ConfigError(str(error), ("resources", index, *error.key)) from None
    return plans


def _add(config: HttpConfig, resource: Resource, plans: dict[str, Plan]) -> None:
    if resource.name.lower() in map(str.lower, plans):
        raise ConfigError(f"two resources are named {resource.name}", ("name",))
    endpoint = resource.endpoint
    names = set(_PLACEHOLDER.findall(repr([endpoint.path, endpoint.params, endpoint.json, endpoint.form])))
    parents = {name.split(".")[1] for name in names if name.startswith("resources.")}
    if len(parents) + len(resource.for_each) > 1 or not parents <= plans.keys():
        raise ConfigError("a resource takes one parent that is listed above it, or one `for_each`", ("endpoint",))
    if START in names and (not endpoint.incremental or endpoint.incremental.initial_value is None):
        raise ConfigError(f"{{{START}}} needs `incremental`, with an `initial_value`", ("endpoint",))
    parent = plans[parents.pop()] if parents else None
    ancestor = parent
    while ancestor and ancestor.parent:
        ancestor = ancestor.parent
    known = {START, *(f"each.{name}" for name in (ancestor.resource if ancestor else resource).for_each)}
    if unknown := sorted(name for name in names - known if not name.startswith("resources.")):
        raise ConfigError(f"nothing is called {{{unknown[0]}}}", ("endpoint",))
    url = f"{config.client.base_url.rstrip('/')}/{(endpoint.path or resource.name).lstrip('/')}"
    paginator = endpoint.paginator or (SinglePage() if endpoint.one_record else config.client.paginator)
    key = [resource.primary_key] if isinstance(resource.primary_key, str) else resource.primary_key
    plans[resource.name] = Plan(resource, url, paginator, names, parent, own_key=key)


def _embed_children(config: HttpConfig, resource: Resource, plans: dict[str, Plan]) -> None:
    if not (document := resource.document):
        return
    plan = plans[resource.name]
    for name in [*document.names, *(child.resource for child in document.children)]:
        if name not in plans:
            raise ConfigError(f"no resource is named {name}. There are: {', '.join(plans)}", ("document",))
    for child in document.children:
        other = plans[child.resource]
        if not child.on and not other.descends_from(plan):
            raise ConfigError(f"say which {other.name} belong to a record: `on: {{issue_id: id}}`", ("document",))
        if child.on and other.parent:
            raise ConfigError(f"{other.name} has a parent, so it takes no `on`", ("document",))
        if other.is_embedded and other.own_key[: len(child.on)] != list(child.on):
            raise ConfigError(f"{other.name} must have the same `on` fields in each document", ("document",))
        other.own_key = list(dict.fromkeys([*child.on, *other.own_key]))
        other.is_embedded = True


def _inherit(config: HttpConfig, resource: Resource, plans: dict[str, Plan]) -> None:
    plan = plans[resource.name]
    if not (parent := plan.parent):
        plan.inherited = {f"_{name}": f"_{name}" for name in resource.for_each}
        plan.listing_key = list(plan.inherited)
        return
    for source in [*parent.key, *resource.include_from_parent]:
        plan.inherited[source if source in parent.inherited else f"_{parent.name}_{source}"] = source
    plan.listing_key = list(plan.inherited)[: len(parent.key)]
