"""Fills pages. Text is only ever appended, so a page that is full never changes."""

from collections.abc import Callable

from msgspec import Struct

from overlay.contract import FRAME_BYTES, split_text

PAGE_BYTES = 32_000 - FRAME_BYTES
_PIECE_BYTES = PAGE_BYTES - 1_000  # Leaves room for the lines above a piece.

QUOTE = "> "
CODE = "    "


class Page(Struct):
    number: int = 1
    first: int = 0  # Messages.
    last: int = 0
    time: float | None = None  # Of the last message.
    opening: str = ""  # The first prompt here, or failing that the first reply.
    opens_with_prompt: bool = False
    body: bytearray = bytearray()


class Pager:
    def __init__(self, page: Page, save: Callable[[Page], None]) -> None:
        self.page = page
        self.save = save
        self.time = page.time

    def write(self, number: int, heading: str, label: str, text: str, margin: str) -> None:
        """Add a part of a message. Every line of `text` gets a margin, so only our lines start a line."""
        lead = f"{label}\n\n" if label else ""
        if not text:
            self._append(number, heading, lead)
            return
        quoted = text.removesuffix("\n").replace("\n", "\n" + margin)
        at_line_start = False
        for piece in split_text(quoted, _PIECE_BYTES):
            start = "" if at_line_start and piece.startswith(margin) else margin
            at_line_start = piece.endswith("\n")
            self._append(number, heading, f"{lead}{start}{piece}" + ("\n" if at_line_start else "\n\n"))
            lead = ""

    def _append(self, number: int, heading: str, block: str) -> None:
        page, body = self.page, block.encode()
        continues = page.last == number
        top = b"" if continues else f"{heading}\n\n".encode()
        if len(page.body) + len(top) + len(body) > PAGE_BYTES:
            self.save(page)
            page = self.page = Page(page.number + 1)
            top = top or f"{heading} (continued)\n\n".encode()
        page.first, page.last = page.first or number, number
        page.time = self.time
        page.body += top + body
