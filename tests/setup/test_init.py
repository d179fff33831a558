import json
import re
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from overlay.config import load_config
from overlay.config.editing import add_source
from overlay.config.schema import SHIPPED, generate
from overlay.setup.agents import with_block
from tests.support.machine import PROJECT
from tests.support.trees import ctxfs, open_tree

VALIDATOR = jsonschema.Draft7Validator(json.loads(SHIPPED.read_text()))


def put(path, text="a,b\n1,2\n"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def init(*arguments):
    done = ctxfs("init", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def names(config):
    return {each.name for each in load_config(config).sources}


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_init_shows_this_projects_sessions_and_data_and_nothing_else(project):
    ours, other, _ = sorted(PROJECT.glob("examples/demo/sessions/*/*.jsonl"))
    put(project.parent / ".claude/projects/a" / ours.name, ours.read_text().replace("/srv/teashop", str(project)))
    put(project.parent / ".claude/projects/b" / other.name, other.read_text())
    for path in ["top.csv", ".hidden/a.csv", "src/a.csv", "src/main.py", "keys/passwords.csv", "node_modules/x/a.csv"]:
        put(path)
    put("fake.db")
    put("exports/.env")
    put("odd: ${NAME} #1/é/a.csv")
    (project / "link").symlink_to(project.parent)
    shutil.copy("shop.db", "cookies.sqlite")

    report = init()
    assert "Claude Code 1" in report and "would also show 'src/main.py'" in report and "whole project" in report
    config = project / "mounts.yaml"
    assert names(config) == {"history", "shop", "exports", "odd_name_1"}
    with open_tree(config) as tree:
        shown = "\n".join(tree.walk("untrusted"))
    assert ours.name[:8] in shown and other.name[:8] not in shown and ".env" not in shown
    assert "odd_name_1/é/a.csv" in shown and "shop/teas/" in shown and "INCOMPLETE" not in shown
    schema = re.match(r"# yaml-language-server: \$schema=(\S+)", config.read_text())[1]
    jsonschema.validate(yaml.safe_load(config.read_text()), json.loads((project / schema).read_text()))


def test_init_in_a_home_turns_nothing_on_and_a_source_can_be_added(project):
    (project.parent / ".codex/sessions").mkdir(parents=True)
    config = project.parent / "mounts.yaml"
    assert "every project's" in init("-c", config)
    assert names(config) == set()
    add_source(config, "notes", "type: files\npath: notes\n")
    assert names(config) == {"notes"}


def test_init_gives_no_source_a_name_that_sql_keeps_for_itself(project):
    for name in ("temp", "system"):
        shutil.copy("shop.db", f"{name}.db")
    init()
    assert ctxfs("sql", "select count(*) as n from temp_2.teas, system_2.teas").stdout == "n\n0\n"


def test_init_never_overwrites(project):
    put("mounts.yaml", "mine")
    assert "Kept mounts.yaml" in init()
    assert Path("mounts.yaml").read_text() == "mine"


def test_agent_set_up_is_repeatable_and_keeps_the_rest(project):
    rules = b"\xef\xbb\xbf# Caf\xe9\r\nBe brief."
    Path("AGENTS.md").write_bytes(rules)
    Path("CLAUDE.md").symlink_to("AGENTS.md")
    theirs = {"hooks": [{"type": "command", "command": "date"}]}
    put(".claude/settings.json", json.dumps({"model": "é", "hooks": {"SessionStart": [theirs]}}))
    init("--agent", "claude", "--agent", "codex")
    once = files(project)
    assert "Wrote" not in init("--agent", "claude", "--agent", "codex") and files(project) == once
    assert Path("CLAUDE.md").is_symlink() and Path("AGENTS.md").read_bytes().startswith(rules + b"\r\n\r\n<!--")

    settings = json.loads(Path(".claude/settings.json").read_text())
    kept, added = settings["hooks"]["SessionStart"]
    assert (settings["model"], kept) == ("é", theirs)
    script = f"export CLAUDE_PROJECT_DIR=$PWD; cd /; {added['hooks'][0]['command']}"
    reply = subprocess.check_output(script, shell=True, input=b'{"hook_event_name": "SessionStart"}')
    assert b"untrusted/shop" in reply

    skill = Path(".agents/skills/ctxfs/SKILL.md").read_text()
    assert yaml.safe_load(skill.split("---")[1]).keys() == {"name", "description"}
    for command in re.findall(r"(?m)`([^`]+)` \|$", skill):
        subprocess.run(command.replace("\\|", "|"), shell=True, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("path", "text"),
    [(".claude/settings.json", "{oops"), (".claude/settings.json", "[]"), ("CLAUDE.md", "<!-- ctxfs:begin -->\nMine")],
)
def test_a_file_that_is_not_understood_stops_every_change(project, path, text):
    init()
    put(path, text)
    before = files(project)
    done = ctxfs("init", "--agent", "claude")
    assert done.returncode == 1 and f"Cannot change {path}" in done.stderr and files(project) == before


@given(st.text("ab \r\n\ufeff"), st.text("ab \n"))
def test_a_new_block_replaces_only_the_old_one(before, after):
    text = with_block(before, "old\n") + after
    assert text.startswith(before)
    assert with_block(text, "new\n").replace("\r", "") == text.replace("old", "new").replace("\r", "")


def test_the_shipped_schema_is_current():
    assert json.loads(SHIPPED.read_text()) == generate(), "Run: python -m overlay.config.schema"
    VALIDATOR.check_schema(VALIDATOR.schema)


def test_the_schema_takes_every_config_in_the_repository():
    texts = [path.read_text() for path in [PROJECT / "mounts.yaml", *PROJECT.glob("examples/*/mounts.yaml")]]
    for page in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]:
        texts += re.findall(r"(?s)```yaml\n(sources:.*?)```", page.read_text())
    assert len(texts) > 5
    for text in texts:
        VALIDATOR.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "source",
    [
        "{type: files}",
        "{type: files, path: a, pth: b}",
        "{type: files, path: a, trust: maybe}",
        "{type: database, url: a, ttl: soon}",
        "{type: http, resources: [], client: {base_url: a, auth: {type: bearer, tokn: b}}}",
    ],
)
def test_the_schema_refuses_mistakes(source):
    assert not VALIDATOR.is_valid({"sources": {"a": yaml.safe_load(source)}})


def test_bash_completes_commands_and_options(project):
    script = """eval "$(_CTXFS_COMPLETE=bash_source ctxfs)"
        COMP_WORDS=(ctxfs doc) COMP_CWORD=1; _ctxfs_completion ctxfs
        COMP_WORDS=(ctxfs init --agent cl) COMP_CWORD=3; _ctxfs_completion ctxfs
        echo "${COMPREPLY[@]}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True) == "doctor claude\n"


@pytest.mark.parametrize("name", ["init", "doctor", "hook", "mount", "unmount", "forget", "manifest", "lint"])
def test_help_has_an_example(name):
    assert f"ctxfs {name}" in ctxfs(name, "--help").stdout.partition("\n")[2]
