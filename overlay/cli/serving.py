"""`export` and `mcp`: the tree for those who cannot mount it."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import click

from .common import config_option, fail, open_tree, showing_progress

MIN_PAUSE, MAX_PAUSE = 0.5, 10
FAULTS_SHOWN = 20


@click.command()
@config_option
@click.argument("directory", type=click.Path(path_type=Path, readable=False))
@click.option("--watch", is_flag=True, help="Keep the copy up to date, until Ctrl-C.")
def export(config: Path, directory: Path, watch: bool) -> None:
    """Bring a plain copy of the tree in DIRECTORY up to date. Exits 1 if it lacks anything.

    \b
    ctxfs export /tmp/ctx && grep -r refund /tmp/ctx
    """
    from overlay.contract import plural, visible
    from overlay.export import exporting

    with (
        open_tree(config) as tree,
        exporting(tree, directory) as copy,
        showing_progress(lambda: [copy.tally.summary()] if copy.is_running else []),
    ):
        reported = None
        with suppress(*[KeyboardInterrupt] * watch):
            while True:
                started = time.process_time()
                tally = copy.update()
                if tally.written or tally.removed or tally.faults != reported:
                    for fault in tally.faults[:FAULTS_SHOWN]:
                        click.echo(visible(fault), err=True)
                    if (more := len(tally.faults) - FAULTS_SHOWN) > 0:
                        click.echo(f"And {plural(more, 'more problem')}.", err=True)
                    click.echo(f"{directory}: {tally.summary()}")
                reported = tally.faults
                if not watch:
                    sys.exit(1 if tally.faults else 0)
                cost = time.process_time() - started  # Watching a large folder must not take a whole core.
                time.sleep(min(max(MIN_PAUSE, 5 * cost), MAX_PAUSE))


@click.command()
@config_option
def mcp(config: Path) -> None:
    """Serve the tree to an MCP client, on standard input and output.

    \b
    claude mcp add ctxfs -- ctxfs mcp -c "$PWD/mounts.yaml"
    """
    try:
        from overlay.mcp.server import serve
    except ImportError as error:
        fail(f"ctxfs mcp needs the MCP SDK ({error}). In ctxfs's checkout, run: pip install '.[mcp]'")
    with open_tree(config, patient=False) as tree:
        serve(tree)
