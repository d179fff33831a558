"""Keeps a source's credentials out of everything that is shown or stored."""

import json
import re
from urllib.parse import quote

MASK = "[redacted]"
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)[^/\s]+@")


def looks_like_a_key(name: str, value: str) -> bool:
    """A name such as `X-Auth` or `STRIPE_KEY` can also hold a mere word, so the value must look random too."""
    is_named_so = re.search(r"(?i)(key|auth|pass|pwd|credentials?|[_-]pat)$", name)
    return bool(is_named_so and re.fullmatch(r"(?=.*\d)\S{16,}", value))


class Secrets:
    """The credentials in use. The config loader adds those it sees; an adapter adds those it is issued."""

    def __init__(self, of_all_sources: "Secrets | None" = None) -> None:
        self.of_all_sources = of_all_sources
        self.spellings: tuple[str, ...] = ()

    def add(self, secret: str) -> None:
        if self.of_all_sources:
            self.of_all_sources.add(secret)
        if len(secret) >= 4:  # Masking anything shorter would garble messages and hide nothing.
            found = {*self.spellings, secret, quote(secret, safe=""), json.dumps(secret)[1:-1]}
            self.spellings = tuple(sorted(found, key=len, reverse=True))

    def scrub(self, message: str) -> str:
        for spelling in self.spellings:
            message = message.replace(spelling, MASK)
        return _URL_PASSWORD.sub(rf"\1{MASK}@", message) if "@" in message else message
