"""The `ctxfs` command. Each subcommand imports what it needs, so that `--help` is quick."""

import click

from . import archive, memory, mounting, reading, running, serving, setup, status


@click.group(
    commands=[
        mounting.mount,
        mounting.unmount,
        status.status,
        running.run,
        reading.ls,
        reading.cat,
        reading.sql,
        reading.search,
        reading.locate,
        serving.export,
        serving.mcp,
        archive.forget,
        memory.stash,
        memory.manifest,
        memory.lint,
        setup.init,
        setup.doctor,
        setup.hook,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="ctxfs")
def main() -> None:
    """Databases, HTTP APIs and agent sessions as one Unix tree.

    \b
    ctxfs mount /tmp/ctx --source shop.db
    cat /tmp/ctx/README.md
    """
