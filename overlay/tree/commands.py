"""An index's examples for a plain copy of the tree, where `ctxfs` must stand in for the service paths."""

import re
import shlex

from overlay.contract import Example

from .index import Intro

_HIDDEN = re.compile(r"(^|/)\.\w|\.sql\.(csv|jsonl)$")
_QUESTION = re.compile(r"(?:(.*?)/)?\.(search|sql)/(.*)")


def for_copy(intro: Intro, config: str, *, explained: bool) -> Intro:
    """With no `config`, the intro is for the tree itself and stays as it is."""
    if not config:
        return intro
    option = f"-c {shlex.quote(config)}"
    note = (
        f"This is a copy, and changes here go nowhere. Read a path that has a dot-name with `ctxfs cat {option} PATH`, "
        f"and write to work/ with `ctxfs stash {option} NAME`."
    )
    examples = [
        Example("\n".join(_command(line, option) for line in command.split("\n")), purpose.split("; %2F")[0])
        for command, purpose in intro.examples
    ]
    return Intro([*intro.paragraphs, *[note] * explained], intro.details, examples)


def _command(line: str, option: str) -> str:
    if line.startswith("cat > "):
        return f"ctxfs stash {option} {line.removeprefix('cat > ')}"
    paths = shlex.split(line)[1:] if line.startswith("cat ") else []
    if not any(map(_HIDDEN.search, paths)):
        return line
    if not (question := _QUESTION.fullmatch(paths[0])):
        return f"ctxfs cat {option} {line.removeprefix('cat ')}"
    folder, service, text = question.groups()
    where = [] if not folder else ["--in", folder] if service == "search" else ["--source", folder.split("/")[1]]
    return f"ctxfs {service} {option} {shlex.join([*where, text])}"
