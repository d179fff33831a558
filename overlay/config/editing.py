"""Adds a source to a config file, and leaves every other byte as it is."""

import re
import shutil
import textwrap
import uuid
from pathlib import Path

import yaml

from .document import BadConfig, Document, KeyPath
from .loader import SOURCE_NAME, build

_NO_SOURCES = re.compile(r"(?m)^(sources:) \{\} # Remove the \{\} when you add one\.")  # As `init` writes it.


class _Unfilled(Document):
    """A config whose variables need not be set yet: each stands for its own name."""

    def expand(self, match: re.Match[str], path: KeyPath) -> str:
        return match[0][1:] if match[1] else match[2]


def add_source(path: Path, name: str, keys: str) -> None:
    """`keys` is the source as YAML that is not indented. Nothing is saved unless the source is valid."""
    if not SOURCE_NAME.fullmatch(name):
        raise BadConfig("A source's name is up to 40 letters, digits, _ and -. Choose another with --name.")
    real = path.resolve()
    try:
        old = real.read_bytes() if real.exists() else b""
        save(real, _extended(path, old, name, keys))
    except OSError as error:
        raise BadConfig(f"Cannot change {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadConfig(f"{path}: not UTF-8 text. Save it as UTF-8.") from None


def _extended(path: Path, old: bytes, name: str, keys: str) -> bytes:
    before = _Unfilled(str(path), old)
    top = before.value or {}
    if not isinstance(top, dict) or not isinstance(sources := top.get("sources", {}), dict):
        raise before.error((), "expected a mapping that starts with `sources:`.")
    if taken := next((other for other in sources if other.lower() == name.lower()), None):
        raise before.error(("sources", taken), "this source exists already. Choose another name with --name.")

    key = name if re.fullmatch(r"[A-Za-z][\w-]*", name) else f'"{name}"'
    entry = f"{key}:\n{textwrap.indent(keys, '  ')}"
    alone = _Unfilled("the new source", f"sources:\n{textwrap.indent(entry, '  ')}".encode())
    build(alone, str(path.resolve()), path.resolve().parent, 0)

    new = _inserted(_NO_SOURCES.sub(r"\1", old.decode()), entry).encode()
    try:
        is_faithful = _Unfilled(str(path), new).value == top | {"sources": sources | alone.value["sources"]}
    except BadConfig:
        is_faithful = False
    if not is_faithful:
        raise before.error(("sources",), "cannot add to this as it is written. Put each source on its own lines below.")
    return new


def _inserted(text: str, entry: str) -> str:
    """After the last source, with the file's own indentation and line ends."""
    top = yaml.compose(text, yaml.SafeLoader)
    pairs = top.value if isinstance(top, yaml.MappingNode) else []
    margin = " " * pairs[0][0].start_mark.column if pairs else ""
    end = top.end_mark.index if top and pairs else len(text)
    indent, heading = margin + "  ", f"{margin}sources:\n"
    for position, (key, value) in enumerate(pairs):
        if key.value == "sources":
            heading = ""
            if isinstance(value, yaml.MappingNode) and value.value:
                indent = " " * value.value[0][0].start_mark.column
            if following := pairs[position + 1 :]:
                lines = text[: following[0][0].start_mark.index - len(margin)].splitlines(keepends=True)
                while not lines[-1].strip() or lines[-1].startswith(f"{margin}#"):  # These go with the next key.
                    lines.pop()
                end = len("".join(lines))
    head = text[:end]
    addition = ("\n" if head.lstrip("\ufeff") and head[-1] not in "\r\n" else "") + heading
    addition += textwrap.indent(entry, indent)
    return head + addition.replace("\n", "\r\n" if "\r\n" in text else "\n") + text[end:]


def save(path: Path, data: bytes) -> None:
    """Whole or not at all. The mode is set first, since a config may hold passwords."""
    draft = path.with_name(f".{uuid.uuid4().hex}.yaml")
    try:
        with open(draft, "xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
