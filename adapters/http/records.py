"""JSON records: their exact values, their fields and their order."""

import re
from collections.abc import Iterable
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
            return _decode(_ESCAPE.sub(lambda m: b"<U+%b>" % m[1].upper() if m[1] else m[0], data))
    except RecursionError:
        raise _too_deep() from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise SourceError(
            "the reply is not valid JSON", "check the endpoint's path, and the token if this is a login page"
        ) from None


def pick(value: Any, path: str) -> Any:
    """The value of a field such as `title` or `user.login`, or None."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def select(body: Any, selector: str) -> list[Any]:
    path = selector.removeprefix("$").removeprefix(".").removesuffix("[*]")
    if isinstance(records := pick(body, path) if path else body, list):
        return records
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
