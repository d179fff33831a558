"""Keeps a modest set of a spec's lists, ties children to parents, and names them."""

from .access import Login, admits
from .endpoints import Endpoint, describe
from .spec import Node, Unusable, find, folded

MAX_TOP = 10
MAX_CHILDREN = 5  # Each costs a request for every record of its parent.
_HANDLES = "slug login username key name"

LeftOut = dict[str, str]  # Paths, and why.


def survey(spec: Node) -> tuple[list[Endpoint], LeftOut]:
    endpoints, left_out = [], {}
    for path in spec["paths"].names:
        try:
            if "get" in spec["paths"][path].names:
                endpoints.append(describe(spec, path))
        except Unusable as reason:
            left_out[path] = str(reason)
    return endpoints, left_out


def choose(spec: Node, endpoints: list[Endpoint], login: Login | None, left_out: LeftOut) -> list[Endpoint]:
    """Parents come first. Adds the rest to `left_out`."""
    chosen: list[Endpoint] = []
    for endpoint in sorted(endpoints, key=_rank):
        try:
            if not admits(endpoint, login):
                raise Unusable("it needs another way of signing in")
            if endpoint.variables:
                _adopt(spec, endpoint, [each for each in chosen if not each.parent])
            _check_room(endpoint, chosen)
        except Unusable as reason:
            left_out[endpoint.path] = str(reason)
        else:
            endpoint.name = _name(endpoint, {each.name for each in chosen})
            chosen.append(endpoint)
    return chosen


def _rank(endpoint: Endpoint) -> tuple[object, ...]:
    """`/user/repos` is likelier to be the main list of `Repository` than `/user/starred` is."""
    is_main = folded(endpoint.record.name).startswith(_singular(endpoint.words[-1]))
    is_search = "search" in endpoint.path
    worth = not folded(endpoint.key).endswith("id"), not endpoint.document, not is_main, -len(endpoint.record.fields)
    return bool(endpoint.variables), *worth, is_search, len(endpoint.words)


def _singular(word: str) -> str:
    return folded(word).removesuffix("ies").removesuffix("es").removesuffix("s")


def _check_room(endpoint: Endpoint, chosen: list[Endpoint]) -> None:
    for other in chosen:
        if other.record.value is endpoint.record.value and not _are_peers(endpoint, other):
            raise Unusable(f"it lists the same kind of record as `{other.name}`")
        if any(other.headers.get(name, value) != value for name, value in endpoint.headers.items()):
            raise Unusable(f"it needs other headers than `{other.name}`")
    if endpoint.parent and sum(bool(other.parent) for other in chosen) >= MAX_CHILDREN:
        raise Unusable(f"only {MAX_CHILDREN} lists that take a request for each parent record are written")
    if not endpoint.parent and len(chosen) >= MAX_TOP:
        raise Unusable(f"only {MAX_TOP} top-level lists are written")


def _are_peers(one: Endpoint, other: Endpoint) -> bool:
    """`/invoices` and `/quotes` may share a schema, and still hold different records."""
    return len(one.words) == len(other.words) == 1 and one.words != other.words and not one.variables


def _adopt(spec: Node, child: Endpoint, parents: list[Endpoint]) -> None:
    """The parent lists the path before the variables, or the kind of record that the path up to them returns."""
    collection, item = child.path[: child.path.index("{")].rstrip("/"), child.path[: child.path.rindex("}") + 1]
    if not all(step.startswith("{") and step.endswith("}") for step in item[len(collection) + 1 :].split("/")):
        raise Unusable("it is more than one level below a list")
    response = spec["paths"][item]["get"]["responses"]["200"]
    record = response["schema"] or response["content"]["application/json"]["schema"]
    candidates = [each for each in parents if each.path.rstrip("/") == collection]
    candidates += [each for each in parents if each.record.value is record.value]
    for parent in candidates if item != child.path else ():
        fields = {name: _field_for(name, schema, parent, child) for name, schema in child.variables.items()}
        if all(fields.values()):
            child.parent, child.from_parent = parent, fields
            return
    raise Unusable("no list above gives the values in its path")


def _field_for(variable: str, schema: Node, parent: Endpoint, child: Endpoint) -> str:
    record, word = parent.record, folded(variable)
    scalars = record.paths("string", "integer", "number")
    if same := find(scalars, word):
        return same
    if (owner := find(record.paths("object"), word)) and (inner := find(record.at(owner).fields, f"{_HANDLES} id")):
        return f"{owner}.{inner}"
    if variable != list(child.variables)[-1]:
        return ""
    if ending := next((end for end in f"uuid id number {_HANDLES}".split() if word.endswith(end)), ""):
        return find(scalars, ending)
    takes_a_name = schema.kind == "string" and record.at(parent.key).kind != "string"
    return find(record.paths("string"), _HANDLES) if takes_a_name else parent.key


def _name(endpoint: Endpoint, taken: set[str]) -> str:
    words = endpoint.words
    names = ["_".join(words[-2:])] if endpoint.parent else [words[-1], "_".join(words[-2:])]
    names += [f"{names[-1]}_{number}" for number in range(2, len(taken) + 3)]
    return next(name for name in names if name not in taken)
