"""Fills pages. Text is only ever appended, so a page that is full never changes."""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from overlay.contract import FRAME_BYTES, split_text

PAGE_BYTES = 32_000 - FRAME_BYTES
_PIECE_BYTES = PAGE_BYTES - 1_000  # Leaves room for the lines above a piece.

QUOTE = "> "
CODE = "    "
_ABANDONED = "ABANDONED "  # Added on reading, so each heading keeps room for it.
_HEADING = re.compile(r"^## \[(\d+)\] ", re.MULTILINE)
_ROUTINE_HEADING = re.compile(  # It opens with a literal, which `re` finds fastest.
    r"## \[(?<![^\n]## \[)\d+\] (?:user|assistant(?:, same reply as \[\d+\])?|result of call [\d.]+: [\w.-]*)"
    r"(?: · (\S+) \S+)?(?=\n)"
)

Span = tuple[int, int, int]
"""A page's number, and where in its bytes a piece of text starts and ends."""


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

    def write(self, number: int, heading: str, label: str, text: str, margin: str) -> list[Span]:
        """Add a part of a message. Every line of `text` gets a margin, so only our lines start a line."""
        lead = f"{label}\n\n" if label else ""
        if not text:
            self._append(number, heading, lead)
            return []
        quoted = text.removesuffix("\n").replace("\n", "\n" + margin)
        at_line_start, spans = False, []
        for piece in split_text(quoted, _PIECE_BYTES) if len(quoted) * 4 > _PIECE_BYTES else [quoted]:
            start = lead + ("" if at_line_start and piece.startswith(margin) else margin)
            at_line_start = piece.endswith("\n")
            ending = "\n" if at_line_start else "\n\n"
            size = self._append(number, heading, f"{start}{piece}{ending}")
            end = len(self.page.body)
            spans.append((self.page.number, end - size + len(start), end - len(ending)))
            lead = ""
        if text.endswith("\n"):
            spans[-1] = (*spans[-1][:2], spans[-1][2] + 1)
        return spans

    def _append(self, number: int, heading: str, block: str) -> int:
        page, body = self.page, block.encode()
        top = b"" if page.last == number else f"{heading}\n\n".encode()
        labels = len(_ABANDONED) * (number - (page.first or number) + 1)
        if len(page.body) + len(top) + len(body) + labels > PAGE_BYTES:
            self.save(page)
            page = self.page = Page(page.number + 1)
            top = top or f"{heading} (continued)\n\n".encode()
        page.first, page.last = page.first or number, number
        page.time = self.time
        page.body += top + body
        return len(body)


def page_name(number: int) -> str:
    return f"{number:03}.md"


def unquote(page: Callable[[int], bytes], spans: Sequence[Span], margin: str) -> str:
    """The text that `Pager.write` was given."""
    return b"".join(page(number)[start:end] for number, start, end in spans).decode().replace("\n" + margin, "\n")


def label_abandoned(text: str, ranges: Sequence[tuple[int, int]]) -> str:
    def label(heading: re.Match[str]) -> str:
        return heading[0] + _ABANDONED * any(low <= int(heading[1]) <= high for low, high in ranges)

    return _HEADING.sub(label, text) if ranges else text


def without_routine_headings(text: str) -> str:
    """Their dates stay. With the rest, a search for `user` or `result` would find every page."""
    return "".join(filter(None, _ROUTINE_HEADING.split(text)))
