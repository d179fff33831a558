"""JSON records: their exact values, their fields and their order."""

import codecs
import re
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec

from overlay.contract import Secrets, SourceError

MAX_DEPTH = 128

Record = dict[str, Any]

# A decimal stays the text that the API sent, since a float would round it.
_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
encode = msgspec.json.Encoder().encode

_ESCAPE = re.compile(rb"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|\\u(d[89a-f]\w\w)")
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_MIRRORED_DIGITS = bytes.maketrans(b"0123456789", b"9876543210")


def parse(data: bytes) -> Any:
    try:
        try:
            return _decode(data)
        except msgspec.DecodeError:
            # APIs that shorten text leave half an emoji behind, which UTF-8 cannot hold.
            data = data.removeprefix(codecs.BOM_UTF8)
            return _decode(_ESCAPE.sub(lambda m: b"<U+%b>" % m[1].upper() if m[1] else m[0], data))
    except RecursionError:
        raise _too_deep() from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise SourceError(
            "the reply is not valid JSON", "check the endpoint's path, and the token if this is a login page"
        ) from None


def pick(value: Any, path: str) -> Any:
    """The value at `user.login`, the first that is there of `a|b`, or the list of those at `labels.*.name`."""
    if isinstance(value, dict) and (path in value or path.isidentifier()):
        return value.get(path)
    found = pick_all(value, path)
    return found if "*" in path else next(iter(found), None)


def pick_all(value: Any, path: str) -> list[Any]:
    found: list[Any] = []
    for steps in _alternatives(path):
        found = [value]
        for step in steps:
            found = [inner for outer in found for inner in _step(outer, step)]
        if any(each not in (None, "") for each in found):
            break
    return found


@lru_cache(1024)
def _alternatives(path: str) -> list[list[str]]:
    return [re.findall(r"[^.\[\]]+", each.strip().removeprefix("$")) for each in path.split("|")]


def _step(value: Any, name: str) -> Iterable[Any]:
    if isinstance(value, dict) and "=" in name and name not in value:
        field, _, wanted = name.partition("=")
        return [value] if value.get(field) == wanted else ()
    if isinstance(value, dict):
        return value.values() if name == "*" else [value[name]] if name in value else ()
    if isinstance(value, list) and re.fullmatch(r"\*|-?[0-9]+", name):
        return value if name == "*" else value[int(name) :][:1]
    return ()


def text_of(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return str(value) if type(value) is int else msgspec.json.format(encode(value), indent=0).decode()


def time_of(value: object) -> float | None:
    """An ISO 8601 time (UTC unless it says), or seconds or milliseconds since 1970."""
    text = text_of(value)
    try:
        if text.replace(".", "", 1).isdigit():
            seconds = float(text) / (1000 if float(text) > 1e11 else 1)
        else:
            moment = datetime.fromisoformat(text)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
    return seconds if 0 <= seconds < 2**33 else None


def iso(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def select(body: Any, selector: str, one_record: bool = False) -> list[Any]:
    found = pick_all(body, selector.removesuffix("[*]").removesuffix(".*"))
    if found and all(isinstance(each, dict if one_record else list) for each in found):
        return found if one_record else [record for each in found for record in each]
    fields = body if isinstance(body, dict) else {}
    lists = hint(name for name, value in fields.items() if isinstance(value, list))
    raise SourceError(
        f"the reply has no list of records at `{selector}`",
        f"set the endpoint's data_selector to one of: {lists}" if lists else "check the endpoint",
    )


def hint(names: Iterable[str]) -> str:
    """The field names that are plain enough to print in a message."""
    return ", ".join([name for name in names if re.fullmatch(r"\w{1,40}", name, re.ASCII)][:12])


def check_depth(record: Any) -> None:
    level = [record]
    for _ in range(MAX_DEPTH + 1):
        if not (nests := [value for value in level if isinstance(value, dict | list)]):
            return
        level = [value for nest in nests for value in (nest.values() if isinstance(nest, dict) else nest)]
    raise _too_deep()


def _too_deep() -> SourceError:
    return SourceError(f"the reply nests over {MAX_DEPTH} levels deep", "ask the API for fewer fields")


def redact(value: Any, secrets: Secrets) -> Any:
    """Mask our own credentials where the API echoes them, and change nothing else."""
    if isinstance(value, dict):
        return {redact(name, secrets): redact(inner, secrets) for name, inner in value.items()}
    if isinstance(value, list):
        return [redact(inner, secrets) for inner in value]
    if isinstance(value, str) and any(spelling in value for spelling in secrets.spellings):
        return secrets.scrub(value)
    return value


def key_of(record: Any, fields: Sequence[str]) -> bytes:
    """A record's place in key order. Empty if it lacks one of the fields."""
    if len(fields) == 1:
        return place(pick(record, fields[0]))
    places = [place(pick(record, field)) for field in fields]
    return b"".join(places) if all(places) else b""


def place(part: object) -> bytes:
    """Bytes that sort as one field of a key does: integers by value, then text. Empty if it is no key.

    An integer and its text are one key, since they are one name. Places can be joined into a longer key.
    """
    if type(part) is int or (type(part) is str and _INTEGER.fullmatch(part)):
        digits = str(part).encode()
        ordered = b"%09d%b" % (len(digits), digits)
        return b"0" + ordered.translate(_MIRRORED_DIGITS) if digits[0] == ord("-") else b"1" + ordered
    if type(part) is str and part:
        return b"2%b\0\0" % part.encode(errors="surrogatepass").replace(b"\0", b"\0\1")
    return b""
