import re

from overlay.cli import main
from tests.support.indexes import links
from tests.support.machine import PROJECT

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
