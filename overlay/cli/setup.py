"""`init`, `doctor` and `hook`."""

import gc
import os
from importlib import import_module
from pathlib import Path

import click

from .common import config_option, fail


@click.command()
@config_option
@click.option("--agent", "agents", multiple=True, type=click.Choice(["claude", "codex"]), help="Teach it the tree.")
@click.option("--openapi", metavar="FILE_OR_URL", help="Add a source from an OpenAPI 3 or Swagger 2 spec.")
@click.option("--name", default="", metavar="NAME", help="That source's name. [from the spec's title]")
@click.option("--base-url", default="", metavar="URL", help="Where that API is. [from the spec]")
def init(config: Path, agents: tuple[str, ...], openapi: str | None, name: str, base_url: str) -> None:
    """Write a config for this project's sessions and data, unless there is one.

    \b
    ctxfs init
    ctxfs init --agent claude
    ctxfs init --openapi petstore.yaml --name pets
    """
    import shutil

    from overlay.config import BadConfig
    from overlay.setup.agents import set_up
    from overlay.setup.starting import start

    if openapi is None and (name or base_url):
        raise click.UsageError("--name and --base-url go with --openapi.")
    if config.is_dir():
        fail(f"{config} is a directory. Name a file, such as {config / 'mounts.yaml'}.")
    try:
        click.echo("\n".join(start(config)) if openapi is None else _add_api(config, openapi, name, base_url))
        for agent in agents:
            click.echo("\n".join(set_up(agent, config)))
    except BadConfig as error:
        fail(error)
    if agents and not shutil.which("ctxfs"):
        click.echo("ctxfs is not on the PATH. Put it there, or the agent will not find it.", err=True)
    if openapi is None:
        click.echo(f"Next: `ctxfs doctor`, then `ctxfs run -- {agents[0] if agents else 'YOUR_AGENT'}`.")


def _add_api(config: Path, spec: str, name: str, base_url: str) -> str:
    from overlay.config.editing import add_source

    specs = import_module("overlay_adapters.http.openapi")  # Adapters load by name.
    try:
        draft = specs.draft_source(spec, name, base_url)
    except specs.BadSpec as error:
        fail(error)
    add_source(config, draft.name, draft.text)
    return f"Added the source {draft.name} to {config}.\n{draft.report}"


@click.command()
@config_option
@click.option(
    "--timeout", default=10.0, type=click.FloatRange(0.1, 3600), metavar="SECONDS", help="The wait for sources. [10]"
)
def doctor(config: Path, timeout: float) -> None:
    """Check FUSE, mounts, stores and sources, and say how to mend what fails. Exits 1 if anything does.

    \b
    ctxfs doctor --timeout 30
    """
    from overlay.setup.doctor import examine

    has_failed = False
    for finding in examine(config, timeout):
        click.echo(finding)
        has_failed |= finding.state == "FAIL"
    os._exit(has_failed)  # Threads may still be waiting for a source that hangs.


@click.command()
@config_option
def hook(config: Path) -> None:
    """Answer a Claude Code hook, whose event is on standard input. `init --agent claude` sets it up.

    \b
    echo '{"hook_event_name": "SessionStart"}' | ctxfs hook
    """
    gc.disable()  # It would only go through what the imports make.
    from overlay.setup.hook import serve

    serve(config)
    os._exit(0)  # A thread may still be waiting for a mount that hangs.
