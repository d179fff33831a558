"""One mount of Chinook in two databases, recorded sessions and a Datasette server, read by ordinary tools."""

import hashlib
import json
import shutil
from contextlib import contextmanager

import pytest

from overlay.config import load_config
from tests.support.datasette import datasette
from tests.support.indexes import assert_within_budget, commands, links
from tests.support.machine import shared
from tests.support.postgres import load_chinook
from tests.support.trees import Mount, open_tree, write_config


@pytest.fixture(scope="module")
def config(tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("real")
    chinook = shutil.copy(shared("data/chinook/Chinook_Sqlite.sqlite"), folder / "chinook.db")

    def resource(table, **more):
        endpoint = {"path": f"{table}.json", "params": {"_shape": "objects"}, "data_selector": "rows"}
        return {"name": table.lower(), "primary_key": f"{table}Id", "endpoint": endpoint, **more}

    with datasette(chinook) as url:
        api = {
            "type": "http",
            "client": {"base_url": f"{url.rstrip('/')}/chinook/", "paginator": {"type": "header_link"}},
            "resources": [resource("Album", document={"title": "Title"}), resource("Invoice")],
        }
        sources = {
            "lite": {"type": "database", "url": "chinook.db", "trust": "trusted"},
            "pg": {"type": "database", "url": postgres.url(load_chinook(postgres))},
            "history": {"type": "sessions", "paths": [str(shared("data/sessions/claude-code/projects"))]},
            "api": api,
        }
        yield write_config(folder, sources)


@pytest.fixture(scope="module")
def expected(config):
    with open_tree(config) as tree:
        return {path: tree.bytes(path) for path in tree.walk()}


@contextmanager
def cold_mount(config):
    for folder in (load_config(config).cache_dir, load_config(config).work_dir):  # A README's example writes a file.
        shutil.rmtree(folder, ignore_errors=True)
    with Mount(config) as mount:
        yield mount


def test_every_directory_has_a_readme_whose_links_and_commands_work(config, expected):
    with cold_mount(config) as mount:
        for directory in mount.sh("find . -type d -printf '%P/\\n'").split():
            assert f"{directory}README.md".lstrip("/") in expected
        printed = set()
        for path, data in expected.items():
            if path.rpartition("/")[2].startswith("README"):
                assert_within_budget(path, text := data.decode())
                assert all((mount.path / target).exists() for target in links(path, text)), path
                printed.update(commands(text))
        assert len(printed) > 50
        for command in printed:
            done = mount.run(command)
            found_nothing = done.returncode == 1 and "WORD" in command
            assert (done.returncode == 0 or found_nothing) and not done.stderr, (command, done.stderr)


def test_the_rows_are_all_there(config):
    with cold_mount(config) as mount:
        for table in ("trusted/lite/Track", "untrusted/pg/track"):
            assert mount.sh(f"cat {table}/rows/*.jsonl | wc -l") == "3503\n"
        assert mount.sh("find untrusted/api/album -type f ! -name 'README*' | wc -l") == "347\n"


def sha(data):
    return hashlib.sha256(data).hexdigest()


def python(code):
    return f"python -c 'import sys, os, hashlib, mmap, duckdb\nfor p in sys.argv[1:]: {code}'"


def each(command):
    return f"sh -c 'for f; do {command}; done' -"


def line_count(data):
    return data.count(b"\n")


HASH = "sha256sum | cut -c1-64"
READERS = {
    "cat": (each(f'cat "$f" | {HASH}'), sha),
    "wc": (each('wc -c < "$f"'), len),
    "stat": ("stat -c %s", len),
    "find": (each('find "$f" -printf "%s\\n"'), len),
    "head": (each(f'head -c 999 "$f" | {HASH}'), lambda data: sha(data[:999])),
    "tail": (each(f'tail -c 999 "$f" | {HASH}'), lambda data: sha(data[-999:])),
    "grep": ("grep -hc ''", line_count),
    "rg": ("rg -j1 -Ic ''", line_count),
    "git": ("git hash-object", lambda data: hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()),
    "mmap": (python("print(hashlib.sha256(mmap.mmap(os.open(p, 0), 0, prot=mmap.PROT_READ)).hexdigest())"), sha),
    "sendfile": (python('print(os.sendfile(os.open("/dev/null", 1), os.open(p, 0), 0, 2**30))'), len),
    "duckdb": (python('print(duckdb.execute("select sha256(content) from read_blob(?)", [p]).fetchone()[0])'), sha),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_tool_that_comes_first_sees_the_true_bytes(config, expected, tmp_path, reader):
    command, answer = READERS[reader]
    (tmp_path / "paths").write_text("\n".join(expected))
    with cold_mount(config) as mount:
        assert mount.sh(f"xargs {command} < {tmp_path}/paths").split() == [str(answer(d)) for d in expected.values()]


@pytest.mark.parametrize("copy", ["cp -r . {}", "tar c . | tar x -C {}", "rsync -a . {}"])
def test_a_copy_is_whole(config, expected, tmp_path, copy):
    with cold_mount(config) as mount:
        mount.sh(f"{copy.format(tmp_path)} && chmod -R u+w {tmp_path}")
    assert {str(p.relative_to(tmp_path)): p.read_bytes() for p in tmp_path.rglob("*") if p.is_file()} == expected


@pytest.mark.parametrize("search", ["grep -rc '' .", "rg -c '' ."])
def test_a_recursive_search_meets_every_line(config, expected, search):
    with cold_mount(config) as mount:
        assert set(mount.sh(search).split()) == {f"./{path}:{line_count(data)}" for path, data in expected.items()}


def test_jq_and_duckdb_parse_the_rows(config, expected):
    parts = [path for path in expected if path.endswith(".jsonl")]
    with cold_mount(config) as mount:
        parsed = [json.loads(line) for line in mount.sh(f"jq -c . {' '.join(parts)}").split("\n")[:-1]]
    assert parsed == [json.loads(line) for path in parts for line in expected[path].splitlines()]
    with cold_mount(config) as mount:
        count = python('print(duckdb.execute("select count(*) from read_json(?)", [p]).fetchone()[0])')
        assert mount.sh(f"{count} {' '.join(parts)}").split() == [str(line_count(expected[p])) for p in parts]
