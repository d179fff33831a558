"""Commands that write a config."""

from importlib import import_module
from pathlib import Path

import click

from .common import config_option, fail


@click.command()
@config_option
@click.option("--openapi", required=True, metavar="FILE_OR_URL", help="An OpenAPI 3 or Swagger 2 spec, JSON or YAML.")
@click.option("--name", default="", metavar="NAME", help="The source's name. [from the spec's title]")
@click.option("--base-url", default="", metavar="URL", help="Where the API is. [from the spec]")
def init(config: Path, openapi: str, name: str, base_url: str) -> None:
    """Add a source to the config, written from an API's spec."""
    from overlay.config import BadConfig
    from overlay.config.editing import add_source

    specs = import_module("overlay_adapters.http.openapi")  # Adapters load by name.
    try:
        draft = specs.draft_source(openapi, name, base_url)
        add_source(config, draft.name, draft.text)
    except (specs.BadSpec, BadConfig) as error:
        fail(error)
    click.echo(f"Added the source {draft.name} to {config}.\n{draft.report}")
