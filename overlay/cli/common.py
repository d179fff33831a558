"""What the subcommands share."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click
from click.core import ParameterSource

if TYPE_CHECKING:
    from overlay.tree import Entry, Tree

config_option = click.option(
    "-c",
    "--config",
    default="mounts.yaml",
    envvar="CTXFS_CONFIG",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="[./mounts.yaml]",
)


def config_source() -> ParameterSource | None:
    return click.get_current_context().get_parameter_source("config")


def fail(message: object) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(1)


def print_file(tree: "Tree", entry: "Entry", *, delimited: bool = False) -> None:
    sys.stdout.buffer.writelines(read_file(tree, entry, delimited=delimited))


def read_file(tree: "Tree", entry: "Entry", *, delimited: bool = False) -> Iterator[bytes]:
    """The read is noted before any byte can reach a pipe, and after a query has learnt what it read."""
    from overlay.tree import Leaf

    if not isinstance(entry, Leaf):
        fail(f"{entry.path or '.'} is a directory. Its index is {os.path.join(entry.path, '.index.md')}")
    chunks = entry.stream(delimited=delimited)
    first = next(chunks, b"")
    tree.work.note_read(entry, os.getpid(), tree.reader)
    return chain([first], chunks)


@contextmanager
def showing_progress(doing: Callable[[], Iterable[str]]) -> Iterator[None]:
    """On a terminal, say what is under way, ever less often. Whole lines cannot garble the command's own output."""
    ended = threading.Event()

    def report() -> None:
        pause = 1.0
        while not ended.wait(pause):
            if line := "; ".join(doing()):
                click.secho(line, err=True, dim=True)
                pause = min(pause * 1.3, 15)

    if sys.stderr.isatty():
        threading.Thread(target=report, name="progress", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


@contextmanager
def open_tree(config: Path, *, with_sources: bool = True, patient: bool = True) -> Iterator["Tree"]:
    """A tree in this process. Its errors end the command with their message."""
    from overlay.config import BadConfig, load_config
    from overlay.contract import SourceError, visible
    from overlay.tree import NotFound, Tree
    from overlay.tree.errors import explain
    from overlay.tree.status import long_work

    try:
        with (
            Tree(load_config(config, with_sources=with_sources), patient=patient) as tree,
            showing_progress(lambda: long_work(tree)),
        ):
            yield tree
    except (BadConfig, NotFound) as error:
        fail(error)
    except SourceError as error:
        fail(visible(explain(error)))
