"""`mount` and `unmount`."""

import os
from pathlib import Path

import click
from click.core import ParameterSource

from .common import config_option, config_source, fail

_directory = click.argument("directory", type=click.Path(path_type=Path, readable=False))


@click.command()
@config_option
@_directory
@click.option("--source", "sources", multiple=True, metavar="URL_OR_PATH", help="Mount this, with no config file.")
@click.option("--foreground", is_flag=True, help="Stay attached, and unmount on Ctrl-C.")
@click.option("--allow-other", is_flag=True, help="Let other users of this machine read the tree.")
def mount(config: Path, directory: Path, sources: tuple[str, ...], foreground: bool, allow_other: bool) -> None:
    """Mount the tree on DIRECTORY, and return once it answers.

    \b
    ctxfs mount /tmp/ctx
    ctxfs mount /tmp/ctx --source shop.db --source ./exports
    """
    from overlay.fuse import daemon, mounts

    if sources and config_source() is ParameterSource.COMMANDLINE:
        raise click.UsageError("Choose one of -c and --source.")
    request = daemon.Request(str(mounts.canonical(directory)), str(config), list(sources), allow_other)
    done = f"Mounted. Start with: cat {directory / 'README.md'}"
    try:
        if not foreground:
            daemon.run_in_background(request)
            click.echo(done)
            return
        from overlay.config import BadConfig

        try:
            daemon.run_in_foreground(request, lambda: click.echo(done))
        except BadConfig as error:
            fail(error)
        os._exit(0)  # Threads may still be waiting for a source that hangs.
    except mounts.MountError as error:
        fail(error)


@click.command()
@config_option
@_directory
@click.option("--force", is_flag=True, help="Detach now, even if files are open.")
def unmount(config: Path, directory: Path, force: bool) -> None:
    """Unmount DIRECTORY.

    \b
    ctxfs unmount /tmp/ctx
    """
    from overlay.fuse import mounts

    try:
        mounts.unmount(mounts.canonical(directory), force=force)
    except mounts.MountError as error:
        fail(error)
