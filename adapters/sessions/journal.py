"""What SQL needs to know of a session beyond its pages, as a list that only grows. A later item revises an earlier.

The archive holds it in pieces, each a MessagePack list of arrays: the tag, then the fields in this order.
"""

from collections.abc import Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from .model import Role, Usage
from .pages import Span


class MessageRow(Struct, array_like=True, tag=0):
    """Its spans point into the pages, so text is stored once."""

    number: int = 0
    id: str = ""
    role: Role = Role.USER
    kind: str = ""
    time: float | None = None
    output: str = ""  # The file that holds its text, if the pages do not.
    text: list[list[Span]] = []
    thinking: list[list[Span]] = []


class CallRow(Struct, array_like=True, tag=1):
    number: int
    position: int
    id: str
    tool: str
    origin: str
    arguments: list[Span]


class Outcome(Struct, array_like=True, tag=2):
    number: int
    position: int
    result: int  # A message's number.
    failed: bool


class Tokens(Struct, array_like=True, tag=3):
    number: int
    model: str
    usage: Usage


Item = MessageRow | CallRow | Outcome | Tokens

_DECODER = msgspec.msgpack.Decoder(list[Item])


class Journal:
    """The latest of everything, by the number of its message."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self.messages: dict[int, MessageRow] = {}
        self.calls: list[CallRow] = []
        self.outcomes: dict[tuple[int, int], Outcome] = {}
        self.tokens: dict[int, Tokens] = {}
        for item in (item for piece in pieces for item in _DECODER.decode(piece)):
            if isinstance(item, MessageRow):
                self.messages[item.number] = item
            elif isinstance(item, CallRow):
                self.calls.append(item)
            elif isinstance(item, Outcome):
                self.outcomes[item.number, item.position] = item
            elif (first := self.tokens.setdefault(item.number, item)).usage != item.usage:
                first.usage = Usage(*map(max, astuple(first.usage), astuple(item.usage)))
