"""`status`."""

import re
import sys
from contextlib import suppress
from pathlib import Path

import click
from click.core import ParameterSource

from .common import config_option, config_source, open_tree
from .json_output import json_option, print_json


@click.command()
@config_option
@json_option
def status(config: Path, as_json: bool) -> None:
    """Show each source's health and age. Exits 1 if one is failing.

    \b
    ctxfs status --json
    """
    from overlay.fuse.mounts import our_mounts
    from overlay.keys import key_for

    key, shows_all = key_for(str(config.resolve())), config_source() is ParameterSource.DEFAULT and not config.exists()
    mounted = [directory for directory, its_key in our_mounts().items() if its_key == key or shows_all]
    is_failing = _ask_mounts(mounted) if mounted and not as_json else _ask_sources(config, mounted, as_json)
    sys.exit(int(is_failing))


def _ask_mounts(mounted: list[Path]) -> bool:
    """The config is not loaded, since `ctxfs run` withholds its credentials."""
    reports = dict.fromkeys(mounted, "daemon: FAILING; it has gone. Mount again.\n")
    for directory in mounted:
        with suppress(OSError):
            reports[directory] = (directory / ".status").read_text()
    click.echo("\n".join(f"Mounted on {directory}\n{report}" for directory, report in reports.items()), nl=False)
    return any(re.search(r"(?m)^\S+: FAILING", report) for report in reports.values())


def _ask_sources(config: Path, mounted: list[Path], as_json: bool) -> bool:
    from concurrent.futures import ThreadPoolExecutor

    from overlay.tree.status import health, status_text

    with open_tree(config, patient=not as_json) as tree:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda feed: feed.view(), tree.feeds))
        if as_json:
            sources = [{"name": feed.name} | feed.provenance() | health(feed) for feed in tree.feeds]
            print_json({"mounts": list(map(str, mounted)), "sources": sources})
        else:
            click.echo(f"Not mounted.\n{status_text(tree)}", nl=False)
        return any(feed.failure for feed in tree.feeds)
