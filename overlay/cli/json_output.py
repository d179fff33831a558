"""`--json`."""

import sys
from collections.abc import Mapping

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with path, trust and origin.")


def print_json(value: Mapping[str, object]) -> None:
    sys.stdout.buffer.write(encode(value) + b"\n")


def encode(value: Mapping[str, object]) -> bytes:
    """A file name that is not UTF-8 comes out as JSON's own escapes."""
    import json

    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")
