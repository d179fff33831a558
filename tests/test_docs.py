import re

from overlay.cli import main
from overlay.config.schema import generate
from tests.support.indexes import links
from tests.support.machine import PROJECT

SCHEMA = generate()
PAGES = {
    str(page.relative_to(PROJECT)): page.read_text() for page in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]
}


def test_each_promise_names_a_test_that_exists():
    tests = "".join(path.read_text() for path in PROJECT.glob("tests/**/*.py"))
    named = re.findall(r"`(test_\w+)`", "".join(PAGES.values()))
    assert named and [name for name in named if f"def {name}(" not in tests] == []


def test_links_between_pages_work():
    for path, text in PAGES.items():
        for target in links(path, re.sub(r"(?s)```.*?```|`.*?`|\]\(https?:.*?\)", "", text)):
            assert (PROJECT / target.partition("#")[0]).exists(), (path, target)


def test_every_command_and_option_is_documented():
    for name, command in main.commands.items():
        for word in [f"ctxfs {name}", *(p.opts[0] for p in command.params if p.opts[0].startswith("-"))]:
            assert word in PAGES["docs/config.md"]


def keys_in(node):
    """Every key that a part of the schema allows, and every `type` that it names."""
    if isinstance(node, list):
        return {key for each in node for key in keys_in(each)}
    if not isinstance(node, dict):
        return set()
    inner = SCHEMA["definitions"][node["$ref"].rpartition("/")[2]] if "$ref" in node else list(node.values())
    return {*node.get("properties", ()), *([node["const"]] if "const" in node else ()), *keys_in(inner)}


def words_in_code(*pages):
    """Those written as a key or a `type`, or alone between backticks. A mention in passing does not count."""
    code = "\n".join(re.findall(r"(?s)```.*?```|`.*?`", "".join(PAGES[f"docs/{page}.md"] for page in pages)))
    found = re.findall(r"`([\w.]+)`|(?<=type: )(\w+)|([\w.]+):\s", re.sub(r" # .*", "", code))
    return {word for groups in found for word in "".join(groups).split(".")}


def test_every_config_key_is_documented_on_its_own_page():
    top = SCHEMA["properties"]
    source = top["sources"]["additionalProperties"]
    common = set(source["properties"])
    lacking = {"config": ({*top, *common} | keys_in([top[key] for key in top if key != "sources"]))}
    lacking["config"] -= words_in_code("config")
    for case in source["allOf"]:
        kind = case["if"]["properties"]["type"]["const"]
        pages = {"database": ["databases"], "files": ["files"], "http": ["http"], "sessions": ["sessions"]}
        lacking[kind] = keys_in(case) - common - words_in_code(*pages.get(kind, ["presets"]))
    assert {kind: sorted(keys) for kind, keys in lacking.items() if keys} == {}
