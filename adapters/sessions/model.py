"""What every format is parsed into: a stream of events, and the summary that they add up to."""

from enum import StrEnum

from msgspec import Struct


class Role(StrEnum):
    USER = "user"  # Only what a person typed.
    TASK = "task"  # What a subagent was told by its parent.
    ASSISTANT = "assistant"
    TOOL = "result"
    INJECTED = "injected"  # What the harness added, whatever role it gave it.
    DAMAGED = "damaged record"


class Text(Struct):
    text: str


class Thinking(Struct):
    text: str


class Call(Struct):
    id: str
    tool: str
    arguments: str
    command: str = ""  # The shell command that it runs.
    changes: str = ""  # The files that it writes, one to a line.
    origin: str = ""  # Where its result comes from, if outside: "web", or "MCP <server>".


class Result(Struct):
    call_id: str
    text: str
    failed: bool = False
    subagent: str = ""  # The `session` of the agent that did the work.


class Image(Struct):
    media_type: str
    data: bytes


Part = Text | Thinking | Call | Result | Image


class Usage(Struct, array_like=True):
    """Tokens of one reply. Where records of one reply repeat it, the largest counts."""

    input: int = 0  # Without those read from the cache.
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


class Message(Struct):
    role: Role
    part: Part
    reply: str = ""  # Messages that share this are parts of one reply.
    kind: str = ""  # What sort of injected text this is.


class Record(Struct):
    """All that one entry of a transcript says. An empty field says nothing."""

    messages: list[Message] = []
    id: str = ""  # A record whose id was seen before is a repeat. Without one, its content and place identify it.
    follows: str = ""  # For a typed prompt in a tree of records: the id of the record before it on its branch.
    rewinds_to: str = ""  # The record with this id, and all after it so far, were abandoned.
    is_abandoned: bool = False  # Known at once to be on an abandoned branch.
    time: str = ""  # ISO 8601.
    cwd: str = ""
    title: str = ""
    title_rank: int = 0  # A title replaces one of the same or a lower rank.
    session: str = ""  # The agent's own id for this session or subagent.
    parent: str = ""  # For a subagent: the `session` that started it.
    forked_from: str = ""  # A `session`.
    model: str = ""
    usage: Usage | None = None  # Of this record's reply, or with no messages, of the latest reply.


class Summary(Struct):
    """What indexes say about a transcript. Its text is redacted and of bounded size."""

    cwd: str = ""
    parent: str = ""
    title: str = ""
    title_rank: int = 0
    started: float | None = None
    ended: float | None = None
    messages: int = 0
    request: str = ""
    answer: str = ""
    files_changed: list[str] = []  # The first few.
    more_files: bool = False
    failed_commands: list[tuple[int, str]] = []  # The latest few, each with its result's number.
    failures: int = 0
    damaged: int = 0
    unfinished: bool = False  # The file ends in half a record.
    problem: str = ""
    session: str = ""
    forked_from: str = ""
    shares_with: int = 0  # The key of an earlier session in the archive that has this one's first record.
    model: str = ""
    abandoned: list[tuple[int, int]] = []  # Ranges of messages, with both ends.

    def headline(self) -> str:
        return self.title or self.request or self.answer
