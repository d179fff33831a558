"""Reading the tree with no mount, as text or as JSON."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .common import config_option, fail, open_tree, print_file, read_file

if TYPE_CHECKING:
    from overlay.tree import Tree
    from overlay.tree.answers import Answer

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with path, trust and origin.")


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

    with open_tree(config) as tree:
        entry = tree.resolve(path)
        listing = entry.listing() if isinstance(entry, Folder) else None
        entries, problem = (list(listing.entries.values()), listing.problem) if listing else ([entry], "")
        if entry.scope.source:  # Names hold titles.
            tree.work.note_read(entry, os.getpid(), tree.reader)
        if as_json:
            described = [{"name": each.name, "is_directory": each.is_folder} | each.provenance() for each in entries]
            _print_json(entry.provenance() | {"incomplete": problem or None, "entries": described})
        else:
            sys.stdout.buffer.writelines(os.fsencode(each.name + "/" * each.is_folder + "\n") for each in entries)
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
                _print_json(entry.provenance() | {"size": len(data)} | _text_or_base64(data))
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
        sys.stdout.buffer.write(_encode(answer.provenance())[:-1] + b', "rows": [')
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


def with_json(command: click.Command, print_json: Callable[[Path], None]) -> click.Command:
    """Give `--json` to a command that takes only a config."""
    print_text = command.callback
    assert print_text
    command.callback = lambda config, as_json: (print_json if as_json else print_text)(config)
    command.help = f"{command.help}\n\n\b\nctxfs {command.name} --json"
    return json_option(command)


def status_as_json(config: Path) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from overlay.fuse.mounts import our_mounts

    with open_tree(config, patient=False) as tree, ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda feed: feed.view(), tree.feeds))
        sources = [{"name": feed.name} | feed.provenance() | feed.health() for feed in tree.feeds]
        mounts = [str(directory) for directory, key in our_mounts().items() if key == tree.config.key]
        _print_json({"mounts": mounts, "sources": sources})
    if any(source["state"] == "failing" for source in sources):
        sys.exit(1)


def manifest_as_json(config: Path) -> None:
    from overlay.tree.work.lines import stale_among

    with open_tree(config, with_sources=False) as tree:
        files = tree.work.files()
        stale = stale_among(files, tree.work, tree.reader)
        described = [
            tree.work.entry(file).provenance()
            | {"size": file.size, "mtime": file.mtime, "description": file.note.description, "stale": file in stale}
            for file in files
        ]
        _print_json({"files": described})


def _print_answer(tree: "Tree", answer: "Answer", as_json: bool) -> None:
    text = b"".join(read_file(tree, answer))
    sys.stdout.buffer.write(_encode(answer.provenance() | answer.structure) + b"\n" if as_json else text)


def _text_or_base64(data: bytes) -> dict[str, object]:
    from base64 import b64encode

    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": b64encode(data).decode()}


def _print_json(value: Mapping[str, object]) -> None:
    sys.stdout.buffer.write(_encode(value) + b"\n")


def _encode(value: Mapping[str, object]) -> bytes:
    """A file name that is not UTF-8 comes out as JSON's own escapes."""
    import json

    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")
