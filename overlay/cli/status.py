"""`status`."""

import sys
from contextlib import suppress
from pathlib import Path

import click

from .common import config_option, open_tree
from .json_output import json_option, print_json


@click.command()
@config_option
@json_option
def status(config: Path, as_json: bool) -> None:
    """Show each source's health and age. Exits 1 if one is failing.

    \b
    ctxfs status --json
    """
    from concurrent.futures import ThreadPoolExecutor

    from overlay.fuse.mounts import our_mounts
    from overlay.tree.status import health, status_text

    mounted, reports = our_mounts(), []
    if as_json or config.exists() or not mounted:
        with open_tree(config, patient=not as_json) as tree:
            mounted = {directory: key for directory, key in mounted.items() if key == tree.config.key}
            if as_json or not mounted:
                with ThreadPoolExecutor(16) as pool:
                    list(pool.map(lambda feed: feed.view(), tree.feeds))
                reports.append(f"Not mounted.\n{status_text(tree)}")
            if as_json:
                sources = [{"name": feed.name} | feed.provenance() | health(feed) for feed in tree.feeds]
                print_json({"mounts": list(map(str, mounted)), "sources": sources})
                sys.exit(any(feed.failure for feed in tree.feeds))
    for directory in mounted:
        report = "FAILING: its daemon has gone. Mount again.\n"
        with suppress(OSError):
            report = (directory / ".status").read_text()
        reports.append(f"Mounted on {directory}\n{report}")
    click.echo("\n".join(reports), nl=False)
    sys.exit(any("FAILING" in report for report in reports))
