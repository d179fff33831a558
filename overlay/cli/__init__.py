"""The `ctxfs` command. Each subcommand imports what it needs, so that `--help` is quick."""

import click

from . import archive, memory, mounting, reading, running, serving, setup


@click.group(
    commands=[
        mounting.mount,
        mounting.unmount,
        reading.with_json(mounting.status, reading.status_as_json),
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
        reading.with_json(memory.manifest, reading.manifest_as_json),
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
