"""Whatever a note's front matter holds, the indexes, the manifest, search and lint still work."""

import json

from hypothesis import example, given
from hypothesis import strategies as st

from overlay.contract.datafiles import LocalFile
from overlay.tree.work.links import lint
from overlay.work.notes import note_in
from tests.support.effort import examples
from tests.support.indexes import assert_within_budget

from .support import answer, as_bytes, damaged_text, no_faults

SEEDS = [
    "---\ndescription: Refunds\nsupported_by:\n  - untrusted/lite/t/.by/id/1.jsonl:1\n  - .search/refund\n---\nword",
    '---\r\nDescription: "a: b"\r\napplies-to: [x, y]\r\nsuperseded_by: "[new](../b.md#top)"\r\n...\r\nword\r\n',
    '---\ndescription: &a >\n  folded\nsupported_by: [*a, "work/a", "untrusted/files/a", "untrusted/history/a"]\n---\n',
]
WORDS = ["\\0", "\\ud800", "\\U99999999", "\\n", "? ", "!!set ", "<<: ", "---\n", "/", "%YAML 9.9\n", "{a: b}: c\n"]


@examples(150)
@given(damaged_text(SEEDS, WORDS).map(as_bytes) | st.binary(max_size=20).map(b"---\n%b\n---\n".__mod__))
@example(b'---\ndescription: "\\U99999999"\n---\n')
@example(b'---\nsupported_by: ["a\\0", "untrusted/files/\\ud800", ".search/\\ud800", %b]\n---\n' % (b"a" * 300))
def test_a_damaged_note_breaks_nothing(tree, data):
    (tree.folder / "work/note.md").write_bytes(data)
    assert_within_budget("work/README.md", index := answer(tree, "work/README.md"))
    assert index.count("\n- ") == 1
    assert answer(tree, "work/.manifest").count("\n") == 3
    with no_faults():
        assert all(line.startswith("work/note.md: ") and "\n" not in line for line in lint(tree.tree.work))


@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_a_quoted_description_reads_back(tmp_path_factory, description, end):
    path = tmp_path_factory.mktemp("note") / "note.md"
    path.write_bytes(end.join(["---", f"description: {json.dumps(description, ensure_ascii=False)}", "---"]).encode())
    assert note_in(LocalFile.at(path)).description == description
