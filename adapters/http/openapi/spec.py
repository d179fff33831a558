"""Looks into a spec. A part that is missing or of the wrong kind reads as empty."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from overlay.contract import lazy

MAX_PARTS = 100  # That one schema is put together from.
MAX_OPENED = 20  # Fields of one object that are searched for deeper ones. Schemas may contain themselves.
_FIELD = re.compile(r"[A-Za-z_@][\w@:-]{0,99}", re.ASCII)  # Others would mean something in a path to a field.


class Unusable(Exception):
    """Why an endpoint is left out."""


class Node:
    """A value in the spec, with its `$ref` followed."""

    def __init__(self, value: Any, root: Any) -> None:
        self.root, self.name = root, ""  # The name is that of the definition.
        seen = set()
        while isinstance(value, dict) and isinstance(ref := value.get("$ref"), str):
            if ref in seen:
                raise Unusable("a $ref leads back to itself")
            seen.add(ref)
            self.name, value = ref.rpartition("/")[2], _target(ref, root)
        self.value = value

    def __getitem__(self, key: str) -> "Node":
        return Node(self._mapping.get(key), self.root)

    def __iter__(self) -> Iterator["Node"]:
        return (Node(item, self.root) for item in (self.value if isinstance(self.value, list) else ()))

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def names(self) -> list[str]:
        return list(self._mapping)

    @property
    def text(self) -> str:
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return self.value if isinstance(self.value, str) else ""

    @property
    def is_true(self) -> bool:
        return self.text.lower() == "true"

    @lazy
    def _mapping(self) -> dict[str, Any]:
        """With YAML's `<<` merged in."""
        merged: dict[str, Any] = {}
        queue = [self.value]
        for each in queue:
            if isinstance(each, dict) and len(queue) <= MAX_PARTS:
                merged |= {key: value for key, value in each.items() if key not in merged and key != "<<"}
                queue += base if isinstance(base := each.get("<<", []), list) else [base]
        return merged

    @lazy
    def parts(self) -> list["Node"]:
        """This schema and those that it is made of."""
        parts, seen = [self], {id(self.value)}
        for part in parts:
            for inner in (inner for key in ("allOf", "oneOf", "anyOf") for inner in part[key]):
                if id(inner.value) not in seen and len(parts) < MAX_PARTS:
                    seen.add(id(inner.value))
                    parts.append(inner)
        return parts

    def keyword(self, key: str) -> "Node":
        return next((part[key] for part in self.parts if key in part.names), Node(None, self.root))

    @property
    def kind(self) -> str:
        """A schema's type, null aside."""
        kinds = [kind.text for part in self.parts for kind in (part["type"], *part["type"])]
        implied = "array" if self.keyword("items") else "object" if self.keyword("properties") else ""
        return next((kind for kind in kinds if kind not in ("", "null")), implied)

    @lazy
    def fields(self) -> dict[str, "Node"]:
        fields: dict[str, Node] = {}
        for properties in (part["properties"] for part in self.parts):
            for name in filter(_FIELD.fullmatch, properties.names):
                try:
                    fields.setdefault(name, properties[name])
                except Unusable:  # The records are mirrored whole, whether or not we know this field.
                    fields.setdefault(name, Node(None, self.root))
        return fields

    def paths(self, *kinds: str, depth: int = 1) -> list[str]:
        """The dotted paths of the fields of these kinds, the shallow ones first."""
        found = [name for name, field in self.fields.items() if field.kind in kinds]
        for name, field in list(self.fields.items())[:MAX_OPENED] if depth > 1 else ():
            found += [f"{name}.{path}" for path in field.paths(*kinds, depth=depth - 1)]
        return found

    def at(self, path: str) -> "Node":
        name, _, rest = path.partition(".")
        return self.fields[name].at(rest) if rest else self.fields[name]


def _target(ref: str, root: Any) -> Any:
    if not ref.startswith("#/"):
        raise Unusable("it needs a $ref to another file, which is never fetched: bundle the spec into one file")
    for step in unquote(ref[2:]).split("/"):
        try:
            root = root[int(step) if isinstance(root, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            raise Unusable("a $ref points at nothing") from None
    return root


def folded(name: str) -> str:
    """`per_page`, `perPage` and `per-page` are one name."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def find(names: Iterable[str], wanted: str) -> str:
    """The name that matches the earliest of the wanted words, or nothing."""
    known = {folded(name): name for name in reversed(list(names))}
    return next((known[word] for word in map(folded, wanted.split()) if word in known), "")


def literal(text: str) -> str:
    """Text from the spec that goes into a request. Braces would make it a variable or a placeholder."""
    if not text.isprintable() or len(text) > 500 or "{" in text or "}" in text or text == "<<":
        raise Unusable("a name or value in its request is not plain text")
    return text
