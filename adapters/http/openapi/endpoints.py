"""What a spec says of one GET endpoint that returns a list."""

import re
from dataclasses import dataclass, field
from typing import Any

from .paging import page_size, paging
from .spec import Node, Unusable, find, folded, literal

MAX_EACH = 10  # Values of a filter that are fetched one by one.
PARAMETER = re.compile(r"\{([^{}/]+)\}")
_LISTS = "data items results records values value entries content elements"
_FILTERS = ("state", "status")
_PRIVATE = re.compile(r"admin|(.*[_-])?((api)?keys|tokens|secrets|credentials|(web)?hooks|variables|oauth2?|sessions)")


@dataclass(eq=False)
class Endpoint:
    path: str
    summary: str
    record: Node
    selector: str
    key: str
    security: Node
    variables: dict[str, Node]  # The schemas of the parameters in its path.
    paginator: dict[str, Any] = field(default_factory=dict)
    params: dict[str, str | int] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    for_each: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    name: str = ""
    parent: "Endpoint | None" = None
    from_parent: dict[str, str] = field(default_factory=dict)  # Each variable's field in the parent.

    @property
    def words(self) -> list[str]:
        """The steps of its path that say what it lists."""
        steps = (step.removesuffix(".json") for step in self.path.lower().split("/") if "{" not in step)
        words = (re.sub(r"[^a-z0-9]+", "_", step).strip("_")[:40] for step in steps)
        return [word for word in words if not re.fullmatch(r"|api|v\d+|search|list|all|find_?by.*", word)] or ["items"]

    @property
    def document(self) -> dict[str, str]:
        """Records with a title and prose are documents. The rest read better as a table."""
        texts = self.record.paths("string")
        title, body = find(texts, "title subject headline summary"), find(texts, "body content text description")
        if not (title and body) and not ((title := find(texts, "name")) and (body := find(texts, "body content"))):
            return {}
        times = {"created": find(texts, "created_at created"), "updated": find(texts, "updated_at updated")}
        return {"title": title, "body": body} | {
            key: name for key, name in times.items() if name not in ("", f"{key}_at")
        }


def describe(spec: Node, path: str) -> Endpoint:
    item = spec["paths"][path]
    operation = item["get"]
    if not re.fullmatch(r"(/(?!\.\.?(/|$))[\w.~:@,=+-]*)+", PARAMETER.sub("x", path), re.ASCII) or "//" in path:
        raise Unusable("its path is not a plain path")
    response = operation["responses"][find(operation["responses"].names, "200 206 2XX default")]
    media = next((name for name in response["content"].names if re.search(r"[/+]json\b|^\*/\*", name)), "")
    body = response["content"][media]["schema"] if media else response["schema"]
    selector, record = _records(body, path)
    if operation["deprecated"].is_true:
        raise Unusable("it is deprecated")
    if any(_PRIVATE.fullmatch(step) for step in path.lower().split("/")):
        raise Unusable("it is for administrators, or may hold credentials")
    if item["servers"] or operation["servers"]:
        raise Unusable("it has a server of its own")

    parameters = {
        (each["in"].text, each["name"].text): each for each in (*item["parameters"], *operation["parameters"])
    }
    if any(place not in ("query", "path", "header", "cookie", "body", "formData") for place, _ in parameters):
        raise Unusable("a parameter's `in` is not one of query, path, header and cookie")
    schemas = {place: _schema(parameter) for place, parameter in parameters.items()}
    endpoint = Endpoint(
        path,
        operation["summary"].text or operation["description"].text,
        record,
        selector,
        _key(record),
        operation["security"] if "security" in operation.names else spec["security"],
        {name: schemas.get(("path", name), spec[""]) for name in PARAMETER.findall(path)},
    )
    query = {name: schema for (place, name), schema in schemas.items() if place == "query"}
    endpoint.paginator, size = paging(query, response["headers"].names, body, selector)
    paged_by = [literal(name) for key, name in endpoint.paginator.items() if key.endswith("_param")]
    for (place, name), parameter in parameters.items():
        if place == "query" and size and name == size:
            endpoint.params[literal(size)] = page_size(query[size])
        elif place != "path" and name not in paged_by and (place, name.lower()) != ("header", "authorization"):
            _fill(endpoint, place, name, parameter["required"].is_true, schemas[place, name])
    return endpoint


def _schema(parameter: Node) -> Node:
    """Swagger 2 puts a parameter's schema in the parameter itself."""
    schema = parameter["schema"].value
    if not isinstance(schema, dict):
        return parameter
    return Node({"description": parameter["description"].text} | schema, parameter.root)


def _records(body: Node, path: str) -> tuple[str, Node]:
    """Where the list is in the reply, and the schema of its records."""
    selector = "$"
    if body.kind != "array":
        if not body.fields:
            raise Unusable("the spec describes no JSON list or fields in its reply")
        lists = [name for name in body.paths("array", depth=2) if folded(name) not in ("errors", "warnings", "links")]
        by_end = {name.rpartition(".")[2]: name for name in reversed(lists)}
        named = find(by_end, f"{path.rstrip('/').rpartition('/')[2].partition('{')[0]} {_LISTS}")
        selector = by_end.get(named) or (lists[0] if len(lists) == 1 and "." not in lists[0] else "")
        if not selector or find(body.fields, "id uuid") or (not named and path.endswith("}")):
            raise Unusable("it returns one record, not a list")
        body = body.at(selector)
    if not (record := body.keyword("items")).fields:
        raise Unusable("the spec gives its items no fields")
    return selector, record


def _key(record: Node) -> str:
    own = f"{folded(record.name)}id" if record.name else ""
    wanted = f"id uuid guid gid sid {own} key slug {folded(record.name)} path sha number code login username name"
    if not (key := find(record.paths("string", "integer", "number"), wanted)):
        raise Unusable("no field of its records looks like a key")
    return key


def _fill(endpoint: Endpoint, place: str, name: str, is_required: bool, schema: Node) -> None:
    """Give a value to a parameter that needs one, or whose default would hide records."""
    choices = [each.text for each in schema.keyword("enum") or schema.keyword("items").keyword("enum") if each.text]
    if not choices and re.search(r"(?i)(,|\band|\bor) [\"'`]?all[\"'`]?([.,]|$)", schema["description"].text):
        choices = ["all"] if name.lower() in _FILTERS else []  # "One of open, closed or all."
    default = schema.keyword("default").text or next((each.text for each in schema.keyword("default")), "")
    value = default or next(iter(choices), "")
    is_filter = place == "query" and name.lower() in _FILTERS
    if place == "query" and (everything := find(choices, "all any")) and (is_filter or is_required or default):
        endpoint.params[literal(name)] = literal(everything)
    elif is_filter and (is_required or default) and 1 < len(choices) <= MAX_EACH and _can_repeat(endpoint):
        endpoint.for_each[name.lower()] = [literal(choice) for choice in choices]
        endpoint.params[name] = f"{{each.{name.lower()}}}"
    elif place == "header" and value and (is_required or "version" in name.lower()):
        if not re.fullmatch(r"[\w-]+ [!-~]+", f"{name} {value}", re.ASCII) or name.lower() == "host":
            raise Unusable("a header that it needs is not plain text")
        endpoint.headers[name] = literal(value)
    elif place == "query" and value and (is_required or (is_filter and default)):
        endpoint.params[literal(name)] = literal(value)
        endpoint.notes.append(f"Check {name}: another value may give other records. {', '.join(choices)}")
    elif is_required:
        raise Unusable(f"it needs a value for `{name}`")
    elif folded(name) == "all" and schema.kind == "boolean" and place == "query":
        endpoint.params[literal(name)] = "true"


def _can_repeat(endpoint: Endpoint) -> bool:
    """A resource takes one parent or one `for_each`."""
    return not endpoint.variables and not endpoint.for_each
