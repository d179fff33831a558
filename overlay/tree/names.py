"""File names: one reversible escape, slugs, and the names that only the tree may use."""

import hashlib
import os
import re
import shlex
import unicodedata
from collections.abc import Container, Iterator
from urllib.parse import unquote

from overlay.contract import visible

MAX_NAME = 255
MAX_ID = 120
MAX_SLUG = 48
MARKER = "INCOMPLETE--see-README"

_AWKWARD = re.compile(r"^[.-]|[^\w.+@=-]")
_RESERVED = re.compile(rf"(source\.)*(README(\.\d+)?\.md|{MARKER}.*)", re.IGNORECASE)
_IN_NO_NAME = re.compile(r"[\0\ud800-\udc7f\udd00-\udfff]")  # The other surrogates stand for bytes.
_WORD = re.compile(r"[^\W_]+")


def percent(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text.encode(errors="surrogatepass"))


def escape(text: str) -> str:
    """`a b/c` becomes `a%20b%2Fc`, and the empty name `%`."""
    return _AWKWARD.sub(lambda match: percent(match[0]), text) or "%"


def unescape(name: str) -> str:
    return "" if name == "%" else unquote(name, errors="surrogatepass")


def is_name(text: str) -> bool:
    """Whether a kernel could pass it. A link in a note, or a path sent by MCP, can hold anything."""
    return not _IN_NO_NAME.search(text)


def cut(text: str, limit: int) -> str:
    return text.encode()[:limit].decode(errors="ignore")


def printable_path(path: str) -> str:
    """One word for a shell, and one line. People's file names can hold anything."""
    return path if re.fullmatch(r"[\w./@%+=,~-]+", path) else shlex.quote(visible(path).replace("\n", "<U+000A>"))


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def _fit(name: str, limit: int) -> str:
    """An overlong name ends in `~` and a hash of the whole."""
    return name if len(os.fsencode(name)) <= limit else f"{cut(visible(name), limit - 17)}~{short_hash(name)}"


def slug(title: str) -> str:
    words = "-".join(_WORD.findall(unicodedata.normalize("NFC", title[:200]).lower().replace("'", "")))
    short = cut(words, MAX_SLUG + 1)
    return short if len(short.encode()) <= MAX_SLUG and short == words else cut(short.rsplit("-", 1)[0], MAX_SLUG)


def plain_name(name: str, *, named_by_person: bool = False) -> str:
    return _fit(_step_aside(name if named_by_person else escape(name)), MAX_NAME)


def source_name(name: str) -> str:
    """The name that `plain_name` may have prefixed."""
    return name.removeprefix("source.") if _RESERVED.fullmatch(name) else name


def id_stem(id: str) -> str:
    return _fit(escape(id), MAX_ID)


def titled_name(stem: str, title: str, extension: str, stems: Container[str]) -> str:
    """`<id>-<slug>`, or the id alone where the slug would make it read as another of `stems`."""
    name = f"{stem}-{words}" if (words := slug(title)) else stem
    if next(found for found in stems_in(name) if found == stem or found in stems) != stem:
        name = stem
    return _step_aside(name + extension)


def stems_in(name: str) -> Iterator[str]:
    """The ids that a name without its extension may start with, longest first."""
    while name:
        yield name
        name = name.rpartition("-")[0]


def _step_aside(name: str) -> str:
    return f"source.{name}" if _RESERVED.fullmatch(name) else name
