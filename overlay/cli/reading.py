"""Reading the tree with no mount, as text or as JSON."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .common import config_option, fail, open_tree, print_file, read_file
from .json_output import encode, json_option, print_json

if TYPE_CHECKING:
    from overlay.tree import Tree
    from overlay.tree.answers import Answer


@click.command()
@config_option
@json_option
@click.argument("path", default="")
def ls(config: Path, as_json: bool, path: str) -> None:
    """List the directory at PATH, from the tree's root. Exits 1 if it is incomplete.

    \b
    ctxfs ls untrusted/shop
    """
    from overlay.contract import visible
    from overlay.tree import Folder
    from overlay.tree.names import printable_path

    with open_tree(config) as tree:
        entry = tree.resolve(path)
        listing = entry.listing() if isinstance(entry, Folder) else None
        entries, problem = (list(listing.entries.values()), listing.problem) if listing else ([entry], "")
        if entry.scope.source:  # Names hold titles.
            tree.work.note_read(entry, os.getpid(), tree.reader)
        if as_json:
            described = [{"name": each.name, "is_directory": each.is_folder} | each.provenance() for each in entries]
            print_json(entry.provenance() | {"incomplete": problem or None, "entries": described})
        else:
            names = (each.name + "/" * each.is_folder for each in entries)
            shown = map(printable_path, names) if sys.stdout.isatty() else names  # As `ls` does.
            sys.stdout.buffer.writelines(os.fsencode(f"{name}\n") for name in shown)
        if problem:
            sys.stdout.flush()
            fail(visible(f"INCOMPLETE: {entry.path}: {problem}"))


@click.command()
@config_option
@json_option
@click.argument("paths", nargs=-1, required=True)
def cat(config: Path, as_json: bool, paths: tuple[str, ...]) -> None:
    """Print files. Untrusted data comes between delimiters.

    \b
    ctxfs cat README.md untrusted/shop/orders/.by/id/7.jsonl
    """
    with open_tree(config) as tree:
        for entry in map(tree.resolve, paths):
            if as_json:
                data = b"".join(read_file(tree, entry))
                print_json(entry.provenance() | {"size": len(data)} | _text_or_base64(data))
            else:
                print_file(tree, entry, delimited=True)


@click.command()
@config_option
@json_option
@click.argument("query", default="-")
@click.option("--source", metavar="NAME", help="Run it on this source's server, in its own dialect.")
@click.option("--jsonl", is_flag=True, help="Print JSON Lines, not CSV.")
def sql(config: Path, as_json: bool, query: str, source: str | None, jsonl: bool) -> None:
    """Run QUERY, or standard input, over every source's tables.

    \b
    ctxfs sql 'select status, count(*) from shop.orders group by 1'
    """
    if as_json and jsonl:
        raise click.UsageError("Choose one of --json and --jsonl.")
    with open_tree(config) as tree:
        answer = tree.queries.answer(tree, sys.stdin.read() if query == "-" else query, source, jsonl or as_json)
        if not as_json:
            print_file(tree, answer)
            return
        chunks, held = read_file(tree, answer), b""  # Rows are never parsed, so no number is rounded.
        sys.stdout.buffer.write(encode(answer.provenance())[:-1] + b', "rows": [')
        for chunk in chunks:
            sys.stdout.buffer.write(held)
            held = chunk.replace(b"\n", b",")
        sys.stdout.buffer.write(held[:-1] + b"]}\n")


@click.command()
@config_option
@json_option
@click.argument("words", nargs=-1, required=True)
@click.option("--in", "folder", default="", metavar="PATH", help="Search only below this folder.")
@click.option("--page", default=1, help="Show this page of the hits.")
def search(config: Path, as_json: bool, words: tuple[str, ...], folder: str, page: int) -> None:
    """Print ranked hits for WORDS, as path:line.

    \b
    ctxfs search retry timeout --in untrusted/history
    """
    with open_tree(config) as tree:
        _print_answer(tree, tree.searches.answer(tree, tree.resolve(folder).path, " ".join(words), page), as_json)


@click.command()
@config_option
@json_option
@click.argument("key", metavar="ID_OR_URL")
def locate(config: Path, as_json: bool, key: str) -> None:
    """Print the path of a session, a message or a record.

    \b
    ctxfs locate 9534b902
    """
    from overlay.tree import locating

    with open_tree(config) as tree:
        _print_answer(tree, locating.locate(tree.feeds, tree, key), as_json)


def _print_answer(tree: "Tree", answer: "Answer", as_json: bool) -> None:
    text = b"".join(read_file(tree, answer))
    sys.stdout.buffer.write(encode(answer.provenance() | answer.structure) + b"\n" if as_json else text)


def _text_or_base64(data: bytes) -> dict[str, object]:
    from base64 import b64encode

    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": b64encode(data).decode()}
