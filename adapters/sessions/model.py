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
    changes: str = ""  # The file that it writes.


class Result(Struct):
    call_id: str
    text: str
    failed: bool = False


Part = Text | Thinking | Call | Result


class Message(Struct):
    role: Role
    part: Part
    reply: str = ""  # Messages that share this are parts of one reply.
    kind: str = ""  # What sort of injected text this is.


class Record(Struct):
    """All that one entry of a transcript says. An empty field says nothing."""

    messages: list[Message] = []
    id: str = ""  # A record whose id was seen before is a repeat.
    time: str = ""  # ISO 8601.
    cwd: str = ""
    title: str = ""
    title_rank: int = 0  # A title replaces one of the same or a lower rank.
    parent: str = ""  # For a subagent: the path of the transcript that started it.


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
