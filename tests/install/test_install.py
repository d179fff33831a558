"""The product as a user gets it: installed away from the checkout."""

import os
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

from tests.support.trees import BIN, write_config

from .conftest import run

SHOP = {"type": "database", "url": "shop.db"}
TEA = '{"id":1,"name":"sencha"}\n'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("shop.db")) as shop:
        shop.executescript(
            "create table teas (id integer primary key, name text); insert into teas values (1, 'sencha')"
        )
    write_config(tmp_path, {"shop": SHOP})


def with_pip(python, home, *arguments):
    run(python, "-m", "venv", "--without-pip", home)
    run(python, "-m", "pip", "--python", home / "bin/python", "install", "--no-compile", *arguments)
    return home / "bin/ctxfs"


def with_uv(python, home, *arguments):
    folders = {"UV_TOOL_DIR": str(home / "tools"), "UV_TOOL_BIN_DIR": str(home / "bin")}
    folders["UV_CACHE_DIR"] = str(home.parents[1] / "uv-cache")  # Other tests search HOME for their planted secrets.
    run(BIN / "uv", "tool", "install", "--python", python, *arguments, env=os.environ | folders)
    return home / "bin/ctxfs"


def in_mount(ctxfs, script):
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("FUSE is not available")
    run(ctxfs, "mount", "mnt")
    try:
        return run("timeout", "30", "sh", "-ec", script, cwd="mnt")
    finally:
        run(ctxfs, "unmount", "mnt")


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(repository, wheel):
    tracked = run("git", "ls-files", "overlay", "adapters", cwd=repository).split()
    expected = {f"overlay_{name}" if name.startswith("adapters/") else name for name in tracked}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
    assert "overlay_adapters/http/presets/github.yaml" in expected


@pytest.mark.parametrize("version", ["3.11", "3.13"])
@pytest.mark.parametrize("origin", ["wheel", "git"])
@pytest.mark.parametrize("install", [with_pip, with_uv])
def test_an_install_mounts_a_database(install, origin, version, pythons, offline, wheel, repository, tmp_path):
    url = wheel.as_uri() if origin == "wheel" else f"git+{repository.as_uri()}"
    ctxfs = install(pythons[version], tmp_path / "env", *offline[version], f"ctxfs[fuse] @ {url}")
    script = "cat untrusted/shop/teas/rows/*.jsonl '.sql/select name from shop.teas'"
    assert in_mount(ctxfs, script) == f"{TEA}name\nsencha\n"


def test_the_example_plugin_installs_mounts_and_conforms(pythons, offline, wheel, repository, tmp_path):
    plugin = repository / "examples/plugin"
    assert sum(len(file.read_text().splitlines()) for file in plugin.glob("*.*")) < 60
    ctxfs = with_uv(pythons["3.13"], tmp_path / "env", *offline["3.13"], f"{wheel}[fuse]", "--with", plugin)
    settings = {"type": "manuals", "modules": ["json", "csv"]}
    write_config(tmp_path, {"python": settings})
    shown = in_mount(ctxfs, "cd untrusted/python; cat README.md json.txt .search/sniffer")
    assert "UNTRUSTED" in shown and "JSONDecoder" in shown and "untrusted/python/csv.txt:" in shown
    check = "from ctxfs_manuals import *; from overlay.conformance import *; print(*check_adapter(ManualsSource, %r))"
    assert run(ctxfs.resolve().with_name("python"), "-c", check % settings) == "\n"


def test_an_install_without_the_fuse_headers_does_all_but_mount(pythons, wheel, tmp_path, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_LIBDIR", str(tmp_path))
    monkeypatch.setenv("CC", "false")
    ctxfs = with_uv(pythons["3.11"], tmp_path / "env", f"{wheel}[mcp]")

    refused = subprocess.run([ctxfs, "mount", "mnt"], capture_output=True, text=True, timeout=60)
    assert refused.returncode == 1 and "libfuse3-dev" in refused.stderr and "[fuse]" in refused.stderr
    assert run(ctxfs, "sql", "select name from shop.teas") == "name\nsencha\n"
    run(ctxfs, "export", "copy")
    assert [part.read_text() for part in tmp_path.glob("copy/untrusted/shop/teas/rows/*.jsonl")] == [TEA]
    assert "sencha" in ask_over_mcp(ctxfs, "sql", query="select name from shop.teas")


def ask_over_mcp(ctxfs, tool, **arguments):
    import anyio
    from mcp import ClientSession, StdioServerParameters, stdio_client

    async def ask():
        server = StdioServerParameters(command=str(ctxfs), args=["mcp"], env=dict(os.environ))
        async with stdio_client(server, errlog=sys.__stderr__) as streams, ClientSession(*streams) as session:
            await session.initialize()
            return (await session.call_tool(tool, arguments)).content[0].text

    return anyio.run(ask)
