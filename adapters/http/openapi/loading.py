"""A spec's file or URL as plain values, within limits."""

import json
import time
from pathlib import Path
from typing import Any

import httpx
import yaml

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 200
MAX_SECONDS = 60


class BadSpec(Exception):
    """Why no source can be written. It never repeats the spec's URL, which may hold a credential."""


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def load(location: str) -> dict[str, Any]:
    data = _download(location) if is_url(location) else _read(location)
    if len(data) > MAX_BYTES:
        raise BadSpec(f"The spec is over {MAX_BYTES >> 20} MiB. Cut it down to the paths that you need.")
    spec = _parse(data)
    version = (spec.get("openapi") or spec.get("swagger")) if isinstance(spec, dict) else None
    if not isinstance(version, str | float | int) or str(version).partition(".")[0] not in ("2", "3"):
        raise BadSpec("This is not a spec: it has neither `openapi: 3.x` nor `swagger: 2.0` at its top level.")
    return dict(spec)


def _read(location: str) -> bytes:
    try:
        with Path(location).expanduser().open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadSpec(f"Cannot read the spec: {error.strerror}.") from None


def _download(url: str) -> bytes:
    data, deadline = bytearray(), time.monotonic() + MAX_SECONDS
    try:
        with httpx.stream("GET", url, timeout=MAX_SECONDS / 2) as reply:
            if not reply.is_success:
                remedy = "Give the URL that it leads to" if reply.is_redirect else "Check it, or give a saved copy"
                raise BadSpec(f"The spec's URL answered with status {reply.status_code}. {remedy}.")
            for chunk in reply.iter_bytes():
                data += chunk
                if len(data) > MAX_BYTES:
                    break
                if time.monotonic() > deadline:
                    raise BadSpec(f"The spec took over {MAX_SECONDS} s to arrive. Give a saved copy.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise BadSpec(f"Cannot fetch the spec ({type(error).__name__}). Check its URL.") from None
    return bytes(data)


def _parse(data: bytes) -> Any:
    try:
        text = data.decode(json.detect_encoding(data))
        if text.lstrip().startswith("<"):
            raise BadSpec("This is a web page, not a spec. Give the JSON or YAML file that the page links to.")
        if text.lstrip().startswith("{"):
            return json.loads(text, parse_int=str, parse_float=str)
        depth = 0
        for event in yaml.parse(text, yaml.CBaseLoader):  # Loading recurses in C, where nothing would stop it.
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise RecursionError
        return yaml.load(text, yaml.CBaseLoader)  # Every scalar stays text, so `no` and `2024-01-01` are sent as such.
    except UnicodeError:
        raise BadSpec("The spec is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise BadSpec(f"Line {error.lineno} of the spec is not valid JSON: {error.msg}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadSpec(f"Line {line} of the spec is not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise BadSpec("The spec holds control characters, so it is neither JSON nor YAML.") from None
    except RecursionError:
        raise BadSpec(f"The spec nests over {MAX_DEPTH} levels deep.") from None
