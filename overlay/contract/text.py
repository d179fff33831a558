"""Text rules that adapters share with the tree."""

import re
from collections.abc import Iterator

FRAME_BYTES = 600
"""The most that the trust delimiters add to a document."""

_HIDDEN = re.compile(
    r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069"
    r"\ud800-\udfff\ufeff\U000e0000-\U000e007f\U000e0100-\U000e01ef]"
)
_PLAIN_ASCII = bytes([9, 10, *range(32, 127)])


def visible(text: str) -> str:
    """Spell out terminal escapes, bidi overrides, invisible tags and lone surrogates, as `<U+001B>`."""
    unusual = text.encode(errors="surrogatepass").translate(None, _PLAIN_ASCII)  # Far quicker than the pattern.
    if not unusual or not _HIDDEN.search(unusual.decode(errors="surrogatepass")):
        return text
    return _HIDDEN.sub(lambda match: f"<U+{ord(match[0]):04X}>", text)


def split_text(text: str, limit: int) -> Iterator[str]:
    """Cut `visible` text into pieces of at most `limit` bytes, at line ends where lines allow."""
    data, start = text.encode(), 0
    while len(data) - start > limit:
        end = data.rfind(b"\n", start, start + limit) + 1 or data.rfind(b" ", start, start + limit) + 1
        if end <= start:
            end = start + limit
            while data[end] & 0xC0 == 0x80:  # Inside a character.
                end -= 1
        yield data[start:end].decode()
        start = end
    yield data[start:].decode()


def plural(count: int, noun: str, many: str = "") -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"
