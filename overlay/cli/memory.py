"""`stash`, `manifest` and `lint`."""

import sys
import time
from functools import partial
from pathlib import Path

import click

from .common import config_option, fail, open_tree, print_file
from .json_output import json_option, print_json


@click.command()
@config_option
@click.argument("name", default="")
def stash(config: Path, name: str) -> None:
    """Store standard input as work/NAME, and print one line that points to it.

    \b
    make test 2>&1 | ctxfs stash test-log.txt
    """
    import os

    from overlay.tree.work import lines
    from overlay.work.directory import place_of
    from overlay.work.processes import process

    if sys.stdin.isatty():
        fail("Pipe a command's output in: CMD | ctxfs stash [NAME]")
    with open_tree(config, with_sources=False) as tree:
        work = tree.work
        place = place_of(name or f"stash/{time.strftime('%m%d-%H%M%S')}-{os.urandom(2).hex()}.txt")
        chunks = iter(partial(sys.stdin.buffer.read, 2**20), b"")
        work.store.write(place, chunks, lambda: [*work.readers.origins_for(process(os.getpid())), "ctxfs stash"])
        click.echo(lines.pointer_to(work, place))


@click.command()
@config_option
@json_option
def manifest(config: Path, as_json: bool) -> None:
    """Print a line for each file in work/: what it is, how to read it, and its trust.

    \b
    ctxfs manifest | grep stale
    """
    from overlay.tree.work.lines import stale_among

    with open_tree(config, with_sources=False) as tree:
        if not as_json:
            print_file(tree, tree.resolve("work/.manifest"))
            return
        files = tree.work.files()
        stale = stale_among(files, tree.work, tree.reader)
        described = [
            tree.work.entry(file).provenance()
            | {"size": file.size, "mtime": file.mtime, "description": file.note.description, "stale": file in stale}
            for file in files
        ]
        print_json({"files": described})


@click.command()
@config_option
def lint(config: Path) -> None:
    """Report broken links, notes with no description and memories with no evidence. Exits 1 if there are any.

    \b
    ctxfs lint && echo 'The notes are in order.'
    """
    from overlay.tree.work import links

    with open_tree(config) as tree:
        if faults := list(links.lint(tree.work)):
            click.echo("\n".join(faults))
            sys.exit(1)
