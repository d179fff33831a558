"""A project's first config."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from overlay.config import BadConfig
from overlay.config.editing import save
from overlay.config.loader import RESERVED_NAMES
from overlay.config.schema import SHIPPED

from .finding import MAX_ENTRIES, Find, Survey, find_sessions, holds_home

MAX_SOURCES = 20
SCHEMA_NAME = ".mounts.schema.json"

_HEAD = f"""\
# yaml-language-server: $schema=./{SCHEMA_NAME}
# What ctxfs shows to agents. Paths start at this file. Check it with `ctxfs doctor`.
# Give each source a `description`: agents choose by it. Sources are read-only, and untrusted unless you say otherwise.
"""
_EXAMPLES = """
  # More kinds of source. Keep credentials in environment variables.
  # warehouse:
  #   type: database
  #   url: postgresql://reader:${WAREHOUSE_PASSWORD}@db.example/warehouse
  #   exclude: {columns: [users.password_hash]}
  # issues: {type: github, repos: [acme/api], token: "${GITHUB_TOKEN}"}
"""


def start(config: Path) -> list[str]:
    """Write the config unless there is one, and bring the schema beside it up to date. Says what it did."""
    schema = config.with_name(SCHEMA_NAME)
    try:
        report = [f"Kept {config}, which exists already."] if os.path.lexists(config) else _write(config)
        if not schema.exists() or schema.read_bytes() != SHIPPED.read_bytes():
            save(schema, SHIPPED.read_bytes())
            report.append(f"Wrote {schema}, which gives editors completion.")
    except OSError as error:
        raise BadConfig(f"Cannot write beside {config}: {error.strerror}.") from None
    return report


def _write(config: Path) -> list[str]:
    project = config.resolve().parent
    finds, notes = list(find_sessions(project)), []
    if holds_home(project):
        notes.append("A home directory is not searched for data. Run `ctxfs init` in a project.")
    else:
        survey = Survey(project)
        finds += [*survey.databases(), *survey.data_folders()]
        notes += [f"The search stopped after {MAX_ENTRIES:,} files."] * survey.is_cut_short
    finds.sort(key=lambda find: bool(find.why_off))
    if len(finds) > MAX_SOURCES:
        notes.append(f"{len(finds) - MAX_SOURCES:,} more were found, and left out.")
    named = dict(_named(finds[:MAX_SOURCES]))
    is_empty = all(find.why_off for find in named.values())
    heading = "sources: {} # Remove the {} when you add one.\n" if is_empty else "sources:\n"
    with open(config, "x", encoding="utf-8") as file:
        file.write(_HEAD + heading + "\n".join(_entry(name, find) for name, find in named.items()) + _EXAMPLES)
    lines = [
        f"  {'off' if find.why_off else 'on':<4}{name}: {find.what}" + (find.why_off and f" ({find.why_off})")
        for name, find in named.items()
    ]
    return ["Found:" if lines else "Found no sessions, databases or data files.", *lines, *notes, f"Wrote {config}"]


def _named(finds: list[Find]) -> Iterator[tuple[str, Find]]:
    """Names that need no quotes in SQL."""
    taken = {*RESERVED_NAMES, "warehouse", "issues"}  # The examples have those two.
    for find in finds:
        base = re.sub(r"[^a-z0-9]+", "_", find.name.lower()).strip("_")[:30] or "files"
        base = base if base[0].isalpha() else f"data_{base}"
        name = next(name for name in [base, *(f"{base}_{n}" for n in range(2, MAX_SOURCES + 2))] if name not in taken)
        taken.add(name)
        yield name, find


def _entry(name: str, find: Find) -> str:
    lines = [f"{name}:", *(f"  {key}: {_yaml(value)}" for key, value in find.settings.items())]
    if find.why_off:
        lines = [f"# {line}" for line in [f"Off, because {find.why_off}.", *lines]]
    return "".join(f"  {line}\n" for line in [f"# Found {find.what}", *lines])


def _yaml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if re.fullmatch(r"[\w./~-]+( [\w.]+)*", value):
        return str(value)
    return json.dumps(re.sub(r"\$\{[A-Za-z_]\w*(:-[^}]*)?\}", r"$\g<0>", value, flags=re.ASCII), ensure_ascii=False)
