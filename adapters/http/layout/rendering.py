"""Records as Markdown. Where a file has several authors their words are quoted, so only our headings start a line."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..config.resources import Child, DocumentConfig, Text
from ..markup import as_markdown
from ..records import Record, iso, parse, pick, text_of, time_of

STYLE = 3  # Part of every document's version. Raise it when the same record renders differently.

_LABELS = ("login", "username", "name", "display_name", "displayName", "title")


class Thread(NamedTuple):
    record: Record
    line: bytes
    replies: list[tuple[Child, bytes]]


class Renderer:
    def __init__(self, config: DocumentConfig, names: Mapping[str, str], added: Container[str]) -> None:
        self.config, self.names, self.added = config, names, added

    def record(self, title: str, thread: Thread) -> str:
        config, record = self.config, thread.record
        others = [name for name in record if name not in (config.title, config.body) and name not in self.added]
        fields = self._fields(record, config, others if config.fields is None else config.fields)
        body = self.body(record, config)
        return _joined([f"# {title}", fields, _quoted(body) if config.children else body, *self._replies(thread, "##")])

    def day(self, heading: str, threads: Sequence[Thread]) -> str:
        blocks = [f"# {heading}"]
        for thread in sorted(threads, key=lambda thread: _moment(thread.record, self.config)):
            blocks += [*self._message("##", "", thread.record, self.config), *self._replies(thread, "###")]
        return _joined(blocks)

    def body(self, record: Record, config: Text) -> str:
        return as_markdown(pick(record, config.body), config.body_format, self.names).replace("\r\n", "\n").strip("\n")

    def _replies(self, thread: Thread, level: str) -> Iterator[str]:
        replies = [(child, parse(line)) for child, line in thread.replies]
        for child, record in sorted(replies, key=lambda reply: _moment(reply[1], reply[0]) if reply[0].label else -1):
            if child.label:
                yield from self._message(level, child.label, record, child)
            else:
                yield _quoted(self.body(record, child))

    def _message(self, level: str, label: str, record: Record, config: Text) -> list[str]:
        author = " ".join(self._summary(pick(record, config.author), is_person=True).split())[:100]
        who = f"{label} by {author}" if label and author else label or author or "Unknown"
        when = f" · {iso(moment)}" if (moment := _moment(record, config)) else ""
        fields = self._fields(record, config, config.fields or ())
        return [f"{level} {who}{when}", fields, _quoted(self.body(record, config))]

    def _fields(self, record: Record, config: Text, shown: Iterable[str]) -> str:
        lines = []
        for label in shown:
            path = shown[label] if isinstance(shown, dict) else label
            is_person = path in (config.author, *config.author.split("|"), *self.config.people)
            if value := self._summary(pick(record, path), is_person):
                lines.append(f"{label}: {value}".replace("\r\n", "\n").replace("\n", "\n  "))
        return "\n".join([f"- {line}" for line in lines])

    def _summary(self, value: Any, is_person: bool) -> str:
        """People, labels and the like go by their names."""
        if isinstance(value, list):
            if all(isinstance(each, dict) and "plain_text" in each for each in value):  # One text, cut at each style.
                return "".join(text_of(each["plain_text"]) for each in value)
            return ", ".join(filter(None, (self._summary(each, is_person) for each in value)))
        if isinstance(value, dict):
            return text_of(next(filter(None, map(value.get, _LABELS)), value or None))
        text = text_of(value)
        return (is_person and self.names.get(text)) or text


def _moment(record: Record, config: Text) -> float:
    return time_of(pick(record, config.created)) or 0


def _quoted(text: str) -> str:
    return text and "> " + text.replace("\n", "\n> ")


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
