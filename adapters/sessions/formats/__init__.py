"""One parser for each format. A parser knows nothing of pages, redaction or the store."""

from pathlib import Path
from typing import Protocol

from ..model import Record
from .claude_code import ClaudeCode


class Parser(Protocol):
    name: str

    def __init__(self, path: Path) -> None: ...

    @staticmethod
    def recognises(entry: dict[str, object]) -> bool:
        """Whether this entry, from near the start of a file, marks the format."""

    def preamble(self) -> Record:
        """What is known of the session from outside its transcript."""

    def parse(self, line: bytes) -> Record:
        """Raise one of `jsonl.MALFORMED` for a line that makes no sense."""


PARSERS: dict[str, type[Parser]] = {parser.name: parser for parser in [ClaudeCode]}
