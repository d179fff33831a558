"""Keeps a source's credentials out of everything that is shown or stored."""

import json
import re
from urllib.parse import quote

MASK = "[redacted]"
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)[^/\s]+@")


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
