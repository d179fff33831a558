"""The config, `init` and OpenAPI specs."""

import sqlite3

import pytest

from overlay.config import BadConfig, load_config
from overlay.config.document import Document
from overlay.setup import finding
from overlay_adapters.http.openapi import loading
from tests.http.support import drip
from tests.support.trees import ctxfs, write_config


def test_a_config_past_its_depth_or_length_is_refused():
    assert Document("c", b"[" * 41 + b"]" * 41).value
    with pytest.raises(BadConfig, match="40 levels deep"):
        Document("c", b"[" * 42 + b"]" * 42)
    with pytest.raises(BadConfig, match="200,000 values"):
        Document("c", b"[&a [" + b"1," * 999 + b"]" + b", *a" * 200 + b"]")


def test_a_source_name_of_41_letters_is_refused(tmp_path):
    source = {"type": "files", "path": "."}
    assert load_config(write_config(tmp_path, {"a" * 40: source})).sources
    with pytest.raises(BadConfig, match="up to 40"):
        load_config(write_config(tmp_path, {"a" * 41: source}))


def test_init_stops_at_its_depth_its_files_and_20_sources(tmp_path, monkeypatch):
    (tmp_path / "a/b/c/d/e").mkdir(parents=True)
    for name in ["a/b/c/d/e/deep", *(f"a/b/c/d/n{n}" for n in range(21))]:
        sqlite3.connect(tmp_path / f"{name}.db").executescript("create table t (a)")
    done = ctxfs("init", cwd=tmp_path)
    assert "1 more were found" in done.stdout + done.stderr
    names = [source.name for source in load_config(tmp_path / "mounts.yaml").sources]
    assert len(names) == 20 and "deep" not in names
    monkeypatch.setattr(finding, "MAX_ENTRIES", 3)
    assert finding.Survey(tmp_path).is_cut_short


def test_a_spec_past_its_size_depth_or_time_is_refused(tmp_path, api, monkeypatch):
    def load(content):
        (tmp_path / "spec").write_bytes(content)
        return loading.load(str(tmp_path / "spec"))

    assert load(b'{"openapi": "3"}'.ljust(32 * 2**20))
    with pytest.raises(loading.BadSpec, match="over 32 MiB"):
        load(b'{"openapi": "3"}'.ljust(32 * 2**20 + 1))
    assert load(b"openapi: 3\na: " + b"[" * 199 + b"]" * 199)
    with pytest.raises(loading.BadSpec, match="over 200 levels"):
        load(b"openapi: 3\na: " + b"[" * 200 + b"]" * 200)
    monkeypatch.setattr(loading, "MAX_SECONDS", 1)
    api.serve("spec", drip(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n{"))
    with pytest.raises(loading.BadSpec, match="took over 1 s"):
        loading.load(f"{api.url}/spec")
