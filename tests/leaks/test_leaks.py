"""Looks for planted secrets by every route. Each route must also show the secrets' harmless neighbours."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from overlay.config import BadConfig, load_config
from overlay.contract import SourceError
from overlay.tree import NotFound
from tests.frontends.test_mcp import with_client
from tests.http.support import fault_server
from tests.support.trees import Mount, ctxfs, open_tree

from .looking import everything_in, processes_naming
from .planting import BASIC, VARIABLES, install_faulty_adapter, plant

DATABASES = ("shop", "owner", "local")
APIS = ("bearer", "basic", "query", "in_path", "bot", "oauth")
WALKED = ["plainRow", "plainLabel", "plainFile", "plainCell", "plainTranscript", "plainTitle", "Bearer [redacted]"]
FAILURES = ["plainRefusal", "plainCrash", "invalid percent-encoded"]
NATIVE_QUERIES = [
    *("select name from customers", "select * from customers", "select c from customers c", "select * from logins"),
    *("select password_hash from customers", "select * from audit_log", "select * from tokens"),
    *("select sql from sqlite_schema", "select * from pragma_table_info('customers')", "select * from pg_stats"),
    "select column_default from information_schema.columns",
]


def assert_clean(text, *controls):
    assert set(re.findall(r"hush\w+", text.lower())) == set() and BASIC not in text
    assert [control for control in controls if control not in text] == []


def printed(*arguments, **options):
    done = ctxfs(*arguments, **options)
    return done.stdout + done.stderr


def printed_by_each(config, *commands):
    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(lambda command: printed(command[0], "-c", config, *command[1:]), commands))


def read_each(mount, paths):
    """With the messages of those that fail."""
    command = ["timeout", "60", "cat", *paths]
    return subprocess.run(command, cwd=mount.path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory, postgres):
    home, folder = tmp_path_factory.mktemp("leaks"), tmp_path_factory.mktemp("project")
    install_faulty_adapter(home)
    places = {"XDG_CACHE_HOME": home / "cache", "XDG_DATA_HOME": home / "data", "PYTHONPATH": home}
    with pytest.MonkeyPatch.context() as patch, fault_server() as api:
        for name, value in (VARIABLES | places).items():
            patch.setenv(name, str(value))
        config, broken = plant(folder, postgres, api)
        with Mount(config) as mount, Mount(broken) as failing:
            mount.sh("for source in untrusted/*/; do cat $source.refresh; done")
            failing.run("for source in untrusted/*/; do cat $source.refresh; done")
            yield SimpleNamespace(home=home, folder=folder, config=config, broken=broken, mount=mount, failing=failing)


def test_a_walk(project):
    assert_clean(project.mount.sh("find . && grep -ra '' ."), *WALKED)


def test_a_walk_of_sources_that_fail(project):
    assert_clean(project.failing.run("find .; grep -ra '' . 2>&1").stdout, "plainDatabase", *FAILURES)


def test_withheld_files_asked_for_by_name(project):
    names = ["notes.md", ".env", ".keys.csv", ".git/config.md", "link-to.env.txt", "mounts.yaml", "local.db"]
    paths = [f"untrusted/{source}/{name}" for source in ("project", "history") for name in [*names, "auth.json"]]
    assert_clean(project.mount.run(f"cat {' '.join(paths)}").stdout, "plainFile")


def test_root_sql(project):
    tables = [f"{source}.{table}" for source in DATABASES for table in ("customers", "tokens", "audit_log", "logins")]
    tables += ["history.sessions", "history.messages", "history.tool_calls", "project.stock", 'project.".keys"']
    queries = [f"from {table}" for table in [*tables, *(f"{source}.items" for source in APIS)]]
    queries += [f"select password_hash from {source}.customers" for source in DATABASES]
    queries += ["select getenv('TRACKER')", "from duckdb_settings()", "from read_text('mounts.yaml')"]
    answers = read_each(project.mount, [f".sql/{query}" for query in queries])
    assert_clean(answers, "plainRow", "plainLabel", "plainCell", "plainTranscript", "Bearer [redacted]")


@pytest.mark.parametrize(("source", "control"), [("shop", "plainRow"), ("local", "plainRow"), ("owner", "grants")])
def test_native_sql(project, source, control):
    assert_clean(read_each(project.mount, [f"untrusted/{source}/.sql/{query}" for query in NATIVE_QUERIES]), control)


@pytest.mark.parametrize("source", DATABASES)
def test_by_and_example_values(project, source):
    table = f"untrusted/{source}/customers"
    assert_clean(project.mount.sh(f"cat {table}/.by/id/1.jsonl"), "plainRow")
    assert_clean(project.mount.sh(f"cat {table}/README.md {table}/schema.sql"), "plainRow")
    assert_clean(project.mount.sh(f"cat untrusted/{source}/tokens/.index.md"), "plainLabel")


def test_search_and_locate(project):
    pages = [f"untrusted/{source}/.search/needle" for source in ("project", "history", *APIS)]
    assert_clean(read_each(project.mount, pages), "plainFile", "plainTranscript", "needle /items")
    assert_clean(read_each(project.mount, [".locate/77", ".locate/9534b902"]), "plaintitle", "plaintranscript")


def test_no_answer_confirms_a_guess(project, tmp_path, monkeypatch):
    """A guess is repeated in its answer, so this has stores of its own."""
    monkeypatch.setenv("CTXFS_STORES", str(tmp_path))
    with open_tree(project.config) as tree:

        def finds(path, sign):
            try:
                return bool(re.search(sign, tree.cat(path)))
            except (SourceError, NotFound):
                return False

        for source in tree.tree.feeds:
            source.refresh()
        words = ["plainTranscript", "plainFile", "hushAssigned01", "hushLogin", "hushDotfile", VARIABLES["TRACKER"]]
        assert [word for word in words if finds(f".search/{word}", r"(?m)^untrusted/\S+:\d+")] == words[:2]
        assert [key for key in ["77", *words[2:]] if finds(f".locate/{key}", "untrusted/")] == ["77"]
        for source in DATABASES:
            guesses = ["name/plainRow", "password_hash/hushColumn"]
            by = f"untrusted/{source}/customers/.by"
            assert [guess for guess in guesses if finds(f"{by}/{guess}.jsonl", '"id"')] == guesses[:1]


def test_extended_attributes(project):
    project.mount.sh("cat untrusted/bot/items/*/77* untrusted/shop/customers/rows/* > work/copy.md")
    paths = [*project.mount.path.rglob("*"), *project.failing.path.rglob("*")]
    attributes = [os.getxattr(path, name).decode() for path in paths for name in os.listxattr(path)]
    assert_clean("\n".join(attributes), "/bot[redacted]", "postgresql://127.0.0.1", "plainDatabase")


def test_an_export(project, tmp_path):
    assert_clean(printed("export", "-c", project.config, tmp_path / "copy") + everything_in(tmp_path), *WALKED)


def test_mcp(project):
    answers = []

    async def talk(client, ask):
        answers.append(await ask("search", query="needle"))
        answers.append(await ask("sql", query="from shop.customers"))
        answers.append(await ask("locate", key="77"))
        answers.append(await ask("list", glob="untrusted/project/**"))
        answers.append(await ask("read", path="untrusted/bot/items/0-99/77.md"))
        answers.append(await ask("write", path="work/note.md", content="done"))
        for name in (".env", "mounts.yaml"):
            answers.append(str(await client.call_tool("read", {"path": f"untrusted/project/{name}"})))

    with_client(project.config, talk)
    assert_clean("\n".join(answers), "needle", "plainRow", "notes.md", "/bot[redacted]")


def test_json(project):
    commands = {
        ("ls", "--json", "untrusted/bot/items"): "/bot[redacted]",
        ("cat", "--json", "untrusted/bearer/items/0-99/77.md"): "Bearer [redacted]",
        ("sql", "--json", "from shop.customers, bot.items"): "plainRow",
        ("search", "--json", "needle", "--in", "untrusted/history"): "plainTranscript",
        ("locate", "--json", "77"): "plaintitle",
        ("status", "--json"): "/bot[redacted]",
    }
    for text, control in zip(printed_by_each(project.config, *commands), commands.values(), strict=True):
        assert_clean(text, control)


def test_errors_status_and_doctor_after_failures(project):
    for text in [
        *(project.failing.sh(f"cat {name}") for name in (".errors", ".status")),
        *printed_by_each(project.broken, ["status", "--json"], ["doctor", "--timeout", "30"]),
    ]:
        assert_clean(text, *FAILURES)


def test_the_hook(project):
    missing = {"tool_input": {"file_path": "untrusted/project/.envs"}, "error": "File does not exist"}
    events = {
        "plainDescription": {"hook_event_name": "SessionStart"},
        "notes.md": {"hook_event_name": "PostToolUseFailure", "cwd": str(project.mount.path), **missing},
    }
    for control, event in events.items():
        assert_clean(printed("hook", "-c", project.config, input=json.dumps(event)), control)


def test_the_arguments_of_processes(project, postgres):
    project.mount.sh("cat '.sql/select count(*) from shop.customers'")
    children = list(processes_naming(project.home))
    assert_clean("".join((process / "environ").read_text() + words for process, words in children), "sql.child")

    directory = project.folder / ".quick"
    assert_clean(printed("mount", directory, "--source", postgres.url("postgres", "postgres:hushArgument")), "Mounted")
    try:
        arguments = "".join(words for _, words in processes_naming(project.folder))
        assert_clean(arguments + (directory / "README.md").read_text(), str(directory), str(project.mount.path))
    finally:
        ctxfs("unmount", directory)


def test_the_environment_under_run(project):
    assert_clean(printed("run", "-c", project.config, "--", "env"), "plainVariable", "CTXFS=")


def test_logs_and_stores(project):
    project.mount.sh("grep -rc '' .; cat .search/needle '.sql/from shop.customers, history.messages' > work/rows.csv")
    assert_clean("".join(path.read_text() for path in project.home.rglob("daemon.log")), "plainCrash")
    assert_clean(everything_in(project.home / "cache"), "plainRow", "plainTitle", "plainTranscript")
    assert_clean(everything_in(project.home / "data"), "## [1] user", "plainTranscript", "postgresql://127.0.0.1")


@pytest.mark.parametrize(
    "source",
    [
        "{type: notion, token: *hushAlias}",
        "{type: notion, token: 'hushUnclosed}",
        "{type: notion, token: hush Spaced hushToken}",
        "{type: notion, tokn: hushMistyped}",
        "{type: notion, token: [hushListed]}",
        "{type: notion, token: x, base_url: 'http://ann:hushLogin@127.0.0.1:1'}",
        "{type: notion, token: x, base_url: 'http://ann:hushSlashed/x@127.0.0.1:1'}",
        "{type: http, client: {base_url: 'http://127.0.0.1:1', auth: hushBare}, resources: []}",
        "{type: database, url: 'postgresql://ann:hush@hushAt@127.0.0.1:1/shop'}",
        "{type: database, url: 'mysql://ann:hushSlashed/x@127.0.0.1:1/shop'}",
        "{type: database, url: 'oracle://ann:hushScheme@127.0.0.1:1/shop'}",
    ],
)
def test_errors_in_a_config(tmp_path, source):
    (config := tmp_path / "mounts.yaml").write_text(f"sources:\n  one: {source}\n")
    with pytest.raises(BadConfig) as refusal:
        load_config(config)
    assert_clean(str(refusal.value), "mounts.yaml:")
