"""Reads a generated README as a reader would."""

import posixpath
import re
from urllib.parse import unquote

_QUOTED = r'"(?:\\.|[^"\\])*"'


def links(path, text):
    """Where its links lead, from the tree's root."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(_QUOTED, "", text))
    return [posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(target))) for target in targets]


def commands(text):
    """Each is a line, with its heredoc if it has one."""
    blocks = "".join(re.findall(r"(?s)```sh\n(.*?)```", text))
    return [match[0] for match in re.finditer(r"(?m)^.*<<'(\w+)'\n(?s:.*?)^\1\n.*|^.+", blocks)]


def assert_within_budget(path, text):
    assert len(text.encode()) <= (2500 if path == "README.md" else 6000), path
    assert len(re.findall(r"(?m)^- ", text)) <= 30, path
