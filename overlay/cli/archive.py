"""`forget`."""

from pathlib import Path

import click

from .common import config_option, fail, open_tree


@click.command()
@config_option
@click.argument("session", metavar="ID_OR_PATH")
def forget(config: Path, session: str) -> None:
    """Erase a session from the archive, the index and the cache, for good. Its original file is not touched.

    \b
    ctxfs forget 9534b902
    """
    with open_tree(config) as tree:
        if not (erased := tree.forget_session(session)):
            fail(f"No session has the id or path {session}")
        click.echo(erased)
