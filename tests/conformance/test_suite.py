"""The suite finds each kind of breach."""

import re
import uuid

import pytest

from overlay import contract
from overlay.conformance import check_adapter
from overlay.contract import Column, Directory, Document, Extent, Snapshot, Source, SourceConfig, Table
from tests.support.machine import PROJECT


def node(kind, **attributes):
    made = kind()
    vars(made).update(attributes)
    return made


def note(**changes):
    return node(Document, **{"name": "note.md", "text": lambda: "hello\n"} | changes)


def folder(*children, **changes):
    return node(Directory, name="folder", children=lambda: children, **changes)


def table(**changes):
    sound = {
        "name": "teas",
        "columns": [Column("id", "integer")],
        "ddl": lambda: "create table teas (id integer);",
        "extent": lambda: Extent(2, 18, exact=True),
        "rows": lambda scan: [b'{"id":1}\n{"id":2}\n'],
    }
    return node(Table, **sound | changes)


def faults(*children):
    class Sample(Source):
        Config, kind, origin = SourceConfig, "sample", "memory"

        def load(self):
            return Snapshot(folder(*children))

    return check_adapter(Sample, {"type": "sample"}, secrets=["hunter22"])


def test_a_sound_adapter_has_no_faults():
    assert faults(note(), table(), folder(note(), bucket_size=1)) == []


BREACHES = {
    "one `version` gives different bytes": note(version="1", text=lambda: uuid.uuid4().hex),
    "a credential shows": note(title="hunter22", text=lambda: "hunter22"),
    "not in seconds": note(mtime=1.7e12),
    "not one plain line": note(facts="a\n# b"),
    "other line numbers": note(searched_text=lambda: ""),
    "holds hidden characters": note(text=lambda: "a\x1b", searched_text=lambda: "a\x1b"),
    "share a `name`": folder(note(), note()),
    "not the number of children": folder(note(), bucket_size=2),
    "finds what does not exist": folder(child=lambda name: note(name=name)),
    "cannot be read": folder(problem="half is missing"),
    "ends inside a line": table(rows=lambda scan: [b'{"id"', b":1}\n"]),
    "called exact": table(extent=lambda: Extent(3, 18, exact=True)),
    "each row once": table(boundaries=lambda rows: [("2",)]),
    "misses rows": table(matching=lambda column, value: []),
}


@pytest.mark.parametrize("complaint", BREACHES)
def test_a_breach_is_named(complaint):
    assert complaint in "\n".join(faults(BREACHES[complaint]))


def test_the_guide_names_all_of_the_contract():
    documented = set(
        re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", (PROJECT / "docs/adapters.md").read_text())))
    )
    kinds = [Source, contract.Context, contract.Node, Directory, Document, contract.File, Table]
    members = {name for kind in kinds for name in [*vars(kind), *kind.__annotations__] if not name.startswith("_")}
    assert {*contract.__all__, *members} - documented == set()
