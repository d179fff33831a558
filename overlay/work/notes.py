"""A Markdown note's front matter."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import yaml

from overlay.contract import SourceError
from overlay.contract.datafiles import LocalFile

MAX_FRONT_MATTER = 64 * 1024
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(?:(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z))?", re.DOTALL)
_LINK = re.compile(r"\[[^\]]*\]\((.*)\)|`(.*)`|(.*)", re.DOTALL)


class Note(NamedTuple):
    description: str = ""
    applies_to: str = ""
    supported_by: Sequence[str] = ()
    superseded_by: Sequence[str] = ()
    problem: str = ""


@lru_cache(32_768)
def note_in(file: LocalFile) -> Note:
    if file.path.suffix.lower() != ".md":
        return Note()
    try:
        with file.open() as stream:
            match = _FRONT_MATTER.match(stream.read(MAX_FRONT_MATTER).decode("utf-8-sig", errors="replace"))
        if match and match[0].strip() == "---":
            return Note(problem="its front matter has no closing ---")
        fields = yaml.load(match[1], yaml.BaseLoader) if match and match[1] else {}
    except SourceError as error:
        return Note(problem=str(error))
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:  # The last two: "\U99999999".
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 2}" if mark else ""
        return Note(problem=f"its front matter is not valid YAML{where}: put quotes around a value with : or [")
    named = fields.items() if isinstance(fields, dict) else ()
    values = {re.sub(r"[- ]", "_", key.lower()): _texts(value) for key, value in named}
    return Note(
        " ".join(values.get("description", ())),
        ", ".join(values.get("applies_to", ())),
        [_target(link) for link in values.get("supported_by", ())],
        [_target(link) for link in values.get("superseded_by", ())],
    )


def _texts(value: object) -> list[str]:
    return [item.strip() for item in (value if isinstance(value, list) else [value]) if isinstance(item, str) and item]


def _target(link: str) -> str:
    match = _LINK.fullmatch(link)
    return match[match.lastindex or 0] if match else link
