import os
import re
import shutil
import subprocess

from overlay.export import exporting
from tests.support.machine import AS_NOBODY, eventually
from tests.support.memory import Data, Dir, memory_tree
from tests.support.trees import BIN, Mount, ctxfs

from .conftest import three_sources


def export(config, status=0):
    done = ctxfs("export", "-c", config, config.parent / "out")
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def content(top):
    files = (path for path in top.rglob("*") if path.is_file() and not path.name.startswith("README"))
    return {
        path.relative_to(top): (path.read_bytes(), path.stat().st_mtime_ns, os.getxattr(path, "user.ctxfs.trust"))
        for path in files
    }


def test_the_export_equals_the_mount(config, tmp_path):
    (tmp_path / "docs" / os.fsdecode(b"caf\xe9 \n.bin")).write_bytes(bytes(range(256)) * 9000)
    ctxfs("stash", "-c", config, "notes/a.txt", input="stashed\n")
    with Mount(config) as mount:
        readme = (mount.path / "untrusted/shop/README.md").stat().st_mtime_ns
        export(config)
        copied = content(tmp_path / "out")
        assert len(copied) == 7 and copied == content(mount.path)
        assert "inside a ctxfs mount" in ctxfs("export", "-c", config, mount.path / "work/x").stderr
    with Mount(config) as mount:
        assert (mount.path / "untrusted/shop/README.md").stat().st_mtime_ns == readme
    assert "0 files written, 0 removed" in export(config)


def test_the_commands_in_its_readmes_run(config, tmp_path):
    export(config)
    pages = "".join(page.read_text() for page in (tmp_path / "out").rglob("README.md"))
    blocks = "".join(re.findall(r"(?s)```sh\n(.*?)```", pages))
    commands = re.findall(r"(?s)(.*?)  # [^\n]*\n", blocks)
    assert not [command for command in commands if re.search(r"^cat .*[ /']\.\w+", command)]
    kinds = {re.sub(r"--in \S+", "--in", command): command for command in commands if command.startswith("ctxfs")}
    assert len(kinds) > 7
    path = {"PATH": f"{BIN}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", "\n".join(kinds.values())], cwd=tmp_path / "out", env=os.environ | path, check=True)


def test_it_touches_only_what_it_wrote(config, tmp_path):
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    elsewhere.mkdir()
    out.mkdir()
    (out / "README.md").write_text("mine")
    (out / "work").symlink_to(elsewhere)
    assert "README.md: left alone" in export(config, 1)
    guide = out / "trusted/docs/guide.txt"
    before = guide.stat()
    guide.chmod(0o644)
    guide.write_text(edited := guide.read_text().upper())
    os.utime(guide, ns=(before.st_atime_ns, before.st_mtime_ns))
    (session := next(out.rglob("001.md"))).with_name("mine.txt").write_text("mine")
    for name in ("guide.txt", "refunds.txt"):
        (tmp_path / "docs" / name).unlink()
    assert ctxfs("forget", "-c", config, "9534b902").returncode == 0
    assert "guide.txt: left alone" in export(config, 1)
    assert (guide.read_text(), (out / "README.md").read_text(), os.listdir(elsewhere)) == (edited, "mine", [])
    assert os.listdir(session.parent) == ["mine.txt"] and not guide.with_name("refunds.txt").exists()


def test_it_refuses_to_write_inside_what_it_copies(config, tmp_path):
    (tmp_path / "link").symlink_to("docs")
    for place, what in [("link/out", "the source docs"), ("work/out", "work/"), (".", "work/")]:
        done = ctxfs("export", "-c", config, tmp_path / place)
        assert done.returncode == 1 and f"inside {what}" in done.stderr
    assert not (tmp_path / "docs/out").exists()


def test_an_incomplete_directory_fails_grep(tmp_path):
    config = three_sources(tmp_path, big={"type": "database", "url": "shop.db", "walk_limit": 1})
    assert "walk_limit" in export(config, 1)
    rows = tmp_path / "out/untrusted/big/orders/rows"
    for command in ([*AS_NOBODY, "grep", "-r", "x"], ["grep", "-R", "x"], ["sh", "-c", "cat *.jsonl"]):
        done = subprocess.run(command, cwd=rows, capture_output=True, text=True)
        assert done.returncode and "INCOMPLETE--see-README" in done.stderr
    config.write_text(config.read_text().replace("walk_limit: 1", "walk_limit: 1GB"))
    export(config)
    assert not list((tmp_path / "out").rglob("INCOMPLETE*"))


def test_watch_follows_changes(config, tmp_path):
    docs = tmp_path / "out/trusted/docs"
    with subprocess.Popen([BIN / "ctxfs", "export", "--watch", "-c", config, tmp_path / "out"]) as watcher:
        try:
            eventually((docs / "guide.txt").exists, 30)
            assert "Another export" in export(config, 1)
            (tmp_path / "docs/guide.txt").unlink()
            (tmp_path / "docs/guide.txt").mkdir()
            (tmp_path / "docs/guide.txt/new.txt").write_text("new")
            eventually((docs / "guide.txt/new.txt").exists)
        finally:
            watcher.terminate()


def test_each_pass_restores_what_the_copy_lacks_though_the_source_is_unchanged(tmp_path):
    folder = tmp_path / "out/untrusted/m/d"
    with (
        memory_tree(tmp_path, [Dir("d", [Data("a.txt", b"tree's")])]) as reader,
        exporting(reader.tree, tmp_path / "out") as copy,
    ):
        folder.mkdir(parents=True)
        (folder / "a.txt").write_text("mine")
        assert "a.txt: left alone" in copy.update().faults[0]
        for lost in (folder, folder.parents[1], folder.parent):
            shutil.rmtree(lost)
            assert not copy.update().faults and (folder / "a.txt").read_text() == "tree's"
        (folder / "a.txt").unlink()
        (folder / "a.txt").write_text("mine")
        assert "a.txt: left alone" in copy.update().faults[0]
        (folder / "a.txt").unlink()
        assert not copy.update().faults and (folder / "a.txt").read_text() == "tree's"
        assert not copy.update().written and not list(folder.glob("INCOMPLETE*"))
