"""Checks a part of the config against its `Options`, and words the errors for people."""

import difflib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from overlay.contract import Duration, Options, Size

from .document import Document, KeyPath

T = TypeVar("T", bound=Options)

_PLAIN = {"str": "text", "int": "a whole number", "float": "a number", "bool": "true or false"} | {
    "array": "a list",
    "object": "a mapping",
    "null": "nothing",
}


def validate(document: Document, path: KeyPath, value: Any, schema: type[T], base_dir: Path) -> T:
    def custom(kind: type, raw: Any) -> Any:
        if issubclass(kind, Duration | Size):
            return kind.parse(raw)
        if not isinstance(raw, str) or not raw:
            raise ValueError("expected a path")
        return base_dir / os.path.expanduser(raw)  # As in a shell, `~name` stays if there is no such user.

    try:
        return msgspec.convert(value, schema, strict=False, dec_hook=custom)
    except msgspec.ValidationError as error:
        message, _, where = str(error).partition(" - at `$")
        steps = tuple(name or int(n) for name, n in re.findall(r"\.(\w+)|\[(\d+)\]", where))
        kinds = _kinds_at(inspect.type_info(schema), steps)
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", message):
            keys = [f.encode_name for k in kinds if isinstance(k, inspect.StructType) for f in k.fields]
            steps, message = (*steps, unknown[1]), f"unknown key. {suggest(unknown[1], keys)}"
        elif missing := re.fullmatch(r"Object missing required field `(.*)`", message):
            message = f"the key `{missing[1]}` is missing."
        elif wrong := re.fullmatch(r"Invalid (?:enum )?value '?(.*?)'?", message):
            allowed = [str(v) for k in kinds if isinstance(k, inspect.LiteralType) for v in k.values]
            allowed = allowed or [
                str(k.tag)
                for k in _kinds_at(inspect.type_info(schema), steps[:-1])
                if isinstance(k, inspect.StructType)
            ]
            message = f"{wrong[1]!r} is not allowed. {suggest(wrong[1], allowed)}"
        elif mismatch := re.fullmatch(r"Expected `(.*)`, got `(.*)`", message):
            expected = [_PLAIN.get(word, word) for word in mismatch[1].split(" | ") if word != "null"]
            message = f"expected {' or '.join(expected)}, found {_PLAIN.get(mismatch[2], mismatch[2])}."
            message += " Put it in quotes." if "text" in expected and mismatch[2] != "null" else ""
        raise document.error((*path, *steps), message) from None


def suggest(word: str, choices: Iterable[str]) -> str:
    known = list(dict.fromkeys(choices))
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Use one of: {', '.join(known)}."


def _kinds_at(kind: inspect.Type, steps: KeyPath) -> list[inspect.Type]:
    """The types that the value at `steps` may have."""
    if isinstance(kind, inspect.UnionType):
        return [found for member in kind.types for found in _kinds_at(member, steps)]
    if isinstance(kind, inspect.Metadata):
        return _kinds_at(kind.type, steps)
    if not steps:
        return [kind]
    if isinstance(kind, inspect.StructType):
        return [k for f in kind.fields if f.encode_name == steps[0] for k in _kinds_at(f.type, steps[1:])]
    return _kinds_at(kind.item_type, steps[1:]) if isinstance(kind, inspect.CollectionType) else []
