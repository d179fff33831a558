"""Reading the tree with no mount."""

import os
import sys
from pathlib import Path

import click

from .common import config_option, open_tree, print_file


@click.command()
@config_option
@click.argument("path", default="")
def ls(config: Path, path: str) -> None:
    """List the directory at PATH, from the tree's root."""
    from overlay.tree import Folder

    with open_tree(config) as tree:
        entry = tree.resolve(path)
        entries = entry.listing().entries.values() if isinstance(entry, Folder) else [entry]
        if entry.scope.source:  # Names hold titles.
            tree.work.note_read(entry, os.getpid(), tree.reader)
        sys.stdout.buffer.writelines(os.fsencode(each.name + "/" * each.is_folder + "\n") for each in entries)


@click.command()
@config_option
@click.argument("paths", nargs=-1, required=True)
def cat(config: Path, paths: tuple[str, ...]) -> None:
    """Print files. Untrusted data comes between delimiters."""
    with open_tree(config) as tree:
        for path in paths:
            print_file(tree, tree.resolve(path), delimited=True)


@click.command()
@config_option
@click.argument("query", default="-")
@click.option("--source", metavar="NAME", help="Run it on this source's server, in its own dialect.")
@click.option("--jsonl", is_flag=True, help="Print JSON Lines, not CSV.")
def sql(config: Path, query: str, source: str | None, jsonl: bool) -> None:
    """Run QUERY, or standard input, over every source's tables.

    \b
    ctxfs sql 'select status, count(*) from shop.orders group by 1'
    """
    with open_tree(config) as tree:
        text = sys.stdin.read() if query == "-" else query
        print_file(tree, tree.queries.answer(tree, text, source, jsonl))


@click.command()
@config_option
@click.argument("words", nargs=-1, required=True)
@click.option("--in", "folder", default="", metavar="PATH", help="Search only below this folder.")
@click.option("--page", default=1, help="Show this page of the hits.")
def search(config: Path, words: tuple[str, ...], folder: str, page: int) -> None:
    """Print ranked hits for WORDS, as path:line.

    \b
    ctxfs search retry timeout --in untrusted/history
    """
    with open_tree(config) as tree:
        print_file(tree, tree.searches.answer(tree, tree.resolve(folder).path, " ".join(words), page))


@click.command()
@config_option
@click.argument("key", metavar="ID_OR_URL")
def locate(config: Path, key: str) -> None:
    """Print the path of a session, a message or a record."""
    from overlay.tree import locating

    with open_tree(config) as tree:
        print_file(tree, locating.locate(tree.feeds, tree, key))
