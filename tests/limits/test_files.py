import json
import zipfile

import pytest
import zstandard

from overlay.contract import SourceError
from overlay.contract.datafiles import file
from tests.files.support import Saved, write_workbook

MIB = 2**20


def packed(head, mebibytes, filling=b" "):
    stream = zstandard.ZstdCompressor(level=1).compressobj()
    return b"".join([*map(stream.compress, [head, *[filling * (MIB // len(filling))] * mebibytes]), stream.flush()])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("document.json.zst", lambda: packed(b"[\n", 256, b" " * 1023 + b"\n"), "over 256 MiB"),
        ("line.jsonl.zst", lambda: packed(b"[", 256), "limit of 256 MiB"),
        ("cell.csv", lambda: "a,b\n1," + "x" * (16 * MIB + 1), "limit"),
        ("columns.csv", lambda: ",".join(f"c{n}" for n in range(16_385)) + "\n" + "1," * 16_384 + "1", "16,384"),
        ("keys.jsonl", lambda: json.dumps(dict.fromkeys(range(16_385), 1)), "16,384"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_data_file_past_a_limit_is_refused(tmp_path, name, content, cause):
    with pytest.raises(SourceError, match=cause):
        assert Saved(tmp_path / name, content()).tables[0].columns


def test_a_workbook_that_unpacks_past_its_limit_is_refused(tmp_path):
    write_workbook(tmp_path / "small.xlsx", {"a": [["n"], [1]]})
    with (
        zipfile.ZipFile(tmp_path / "small.xlsx", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/padding", "w") as member,
    ):
        member.writelines([bytes(MIB)] * 512)
    with pytest.raises(SourceError, match="unpacks to over 512 MiB"):
        Saved(tmp_path / "large.xlsx", (tmp_path / "small.xlsx").read_bytes()).rows()


def test_a_file_that_unpacks_past_its_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "MAX_UNPACKED", 4)
    assert Saved(tmp_path / "fits.csv.zst", packed(b"a\n1\n", 0)).rows() == [{"a": 1}]
    with pytest.raises(SourceError, match="unpacks to over"):
        Saved(tmp_path / "over.csv.zst", packed(b"a\n10\n", 0)).rows()


@pytest.mark.parametrize(("name", "size"), [("a.csv", 256 * MIB), ("a.csv.gz", 32 * MIB)])
def test_a_large_file_is_not_counted_for_the_index(tmp_path, make_tree, name, size):
    (tmp_path / "data").mkdir()
    with (tmp_path / "data" / name).open("wb") as sparse:
        sparse.truncate(size + 1)
    assert "too large to count" in make_tree(d={"type": "files", "path": "data"}).cat("untrusted/d/README.md")


def test_folders_past_the_depth_limit_are_marked_incomplete(tmp_path, make_tree):
    (deepest := tmp_path / "data" / ("d/" * 100)).mkdir(parents=True)
    (deepest / "hidden").write_text("101")
    (deepest.parent / "shown").write_text("100")
    tree = make_tree(d={"type": "files", "path": "data"})
    assert tree.cat(f"untrusted/d/{'d/' * 99}shown") == "100"
    assert tree.ls(f"untrusted/d/{'d/' * 100}") == ["README.md", "INCOMPLETE--see-README.md"]
    assert "over 100 levels deep" in tree.cat(f"untrusted/d/{'d/' * 100}README.md")


def test_a_chain_of_17_links_is_withheld(tmp_path, make_tree):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/0").write_text("end")
    for n in range(1, 18):
        (tmp_path / f"data/{n}").symlink_to(str(n - 1))
    tree = make_tree(d={"type": "files", "path": "data"})
    assert tree.cat("untrusted/d/16") == "end" and "17" not in tree.ls("untrusted/d")
