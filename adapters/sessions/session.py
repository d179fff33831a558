"""One session as nodes: its pages, outputs, images, subagents and single messages."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from overlay.contract import Detail, Directory, Document, Example, File, Node, lazy, plural

from .echoes import without_echoes
from .names import day
from .pages import CODE, label_abandoned, without_routine_headings
from .store import Archived, Kind, Store, StoredText

_LINKS = 4  # Of each sort in a README.


@dataclass(frozen=True)
class Shelf:
    """What all nodes of one source share."""

    store: Store
    path: str  # Of the source, from the tree's root.
    salt: str  # For versions.
    projects: frozenset[str]  # The names of those that are shown.

    def sessions(self, condition: str, *values: object) -> list[Archived]:
        return [one for one in self.store.sessions(condition, *values) if one.project in self.projects]

    def path_of(self, session: Archived) -> str:
        return "/".join([self.path, *self.store.address(session)])


class Folder(Directory):
    def __init__(self, name: str, facts: str, version: str, members: Callable[[], Iterable[Node]]) -> None:
        self.name, self.facts, self.version, self.members = name, facts, version, members

    def children(self) -> Iterable[Node]:
        return self.members()


class Stored(Node):
    def __init__(self, store: Store, stored: StoredText) -> None:
        self.store, self.stored = store, stored
        self.name, self.title, self.mtime, self.version = stored.name, stored.title, stored.time, stored.digest
        self.size: int | None = stored.size
        self.facts = f"message{'s' * (stored.first < stored.last)} {_range(stored.first, stored.last)}"

    def data(self) -> bytes:
        """As it was when listed: a page that has grown since still starts with it."""
        return self.store.read(self.stored.session, self.stored.kind, self.name)[: self.stored.size]


class Picture(Stored, File):
    def read(self) -> Iterable[bytes]:
        return [self.data()]


class Rendered(Stored, Document):
    """A page or an output."""

    def __init__(self, store: Store, stored: StoredText, abandoned: Sequence[tuple[int, int]]) -> None:
        super().__init__(store, stored)
        first, last = stored.first, stored.last
        self.abandoned = [
            (max(low, first), min(high, last)) for low, high in abandoned if low <= last and first <= high
        ]
        if self.abandoned:
            self.version = f"{stored.digest}{self.abandoned}"
            self.facts += ", abandoned" if self.abandoned == [(first, last)] else ", some abandoned"

    def text(self) -> str:
        text = self.data().decode()
        return label_abandoned(text, self.abandoned) if self.stored.kind == Kind.PAGE else text

    def searched_text(self) -> str:
        text = "" if self.stored.is_echo else without_echoes(self.text())
        return without_routine_headings(text) if self.stored.kind == Kind.PAGE else text


class OneMessage(Document):
    def __init__(self, session: "Session", number: int) -> None:
        self.session, self.number, self.name = session, number, f"{number}.md"
        self.mtime = session.mtime

    def text(self) -> str:
        pages, outputs = (
            [one.text() for one in self.session.rendered(kind) if one.stored.first <= self.number <= one.stored.last]
            for kind in (Kind.PAGE, Kind.OUTPUT)
        )
        own = re.compile(rf"^## \[{self.number}\] .*?(?=^## \[|\Z)", re.MULTILINE | re.DOTALL)
        text = "".join(part for page in pages for part in own.findall(page))
        for output in outputs:
            whole = CODE + output.removesuffix("\n").replace("\n", f"\n{CODE}")
            text = whole.join(re.split(r"(?m)^Whole text in .*", text))
        return re.sub(r"(?m)^(Attached: \[[^]]*\]\()", r"\1../", text)


class Messages(Directory):
    name = ".messages"

    def __init__(self, session: "Session") -> None:
        self.session, self.count = session, session.summary.messages
        self.about = f"Each of 1.md to {self.count}.md here is one message, whole. They are not listed."

    def children(self) -> Sequence[Node]:
        return ()

    def child(self, name: str) -> Node | None:
        match = re.fullmatch(r"([1-9][0-9]{0,9})\.md", name)
        return OneMessage(self.session, int(match[1])) if match and int(match[1]) <= self.count else None


class Session(Directory):
    about = (
        "One session, in pages of numbered messages. Only a `user` message was typed by a person. "
        "Our headings start a line; the transcript's own text is always quoted or indented."
    )
    examples = (
        Example("grep -n '^## ' {path}/[0-9]*.md | sed -n 1,40p", "list the first messages"),
        Example("cat {path}/.messages/1.md", "one message, whole"),
    )

    def __init__(self, shelf: Shelf, archived: Archived) -> None:
        self.shelf, self.store, self.archived = shelf, shelf.store, archived
        self.summary = summary = archived.summary
        self.id, self.origin, self.live_until = archived.id, archived.origin, archived.live_until
        self.title, self.mtime = summary.headline(), summary.ended
        self.version = f"{shelf.salt}-{archived.revision}"
        self.problem = summary.problem and f"{archived.origin} {summary.problem}"
        facts = [
            summary.started and day(summary.started),
            plural(summary.messages, "message"),
            summary.parent and "subagent",
            summary.forked_from and "fork",
            summary.damaged and plural(summary.damaged, "damaged record"),
            summary.unfinished and "ends in an unfinished record",
            archived.live_until and "live",
        ]
        self.facts = ", ".join(str(fact) for fact in facts if fact)

    @property
    def unlisted(self) -> Mapping[str, Node]:  # type: ignore[override]
        return {Messages.name: Messages(self)}

    @lazy
    def details(self) -> Sequence[Detail]:
        summary = self.summary
        details = [
            Detail("Request", summary.request),
            Detail("Final answer", summary.answer),
            Detail("Working directory", summary.cwd),
            Detail("Session id", summary.session),
            *self._links(),
            Detail("Abandoned messages", ", ".join(_range(*each) for each in summary.abandoned)),
            *(Detail("Changed", path.removeprefix(f"{summary.cwd}/")) for path in summary.files_changed),
            Detail("Changed", "more files than these" if summary.more_files else ""),
            *(Detail(f"Failed, message {number}", command) for number, command in summary.failed_commands),
        ]
        if earlier := summary.failures - len(summary.failed_commands):
            details.append(Detail("Failed earlier", plural(earlier, "command")))
        return [detail for detail in details if detail.text]

    def rendered(self, kind: Kind) -> list[Rendered]:
        texts = self.store.texts(self.archived.key, kind)
        return [Rendered(self.store, text, self.summary.abandoned) for text in texts]

    def children(self) -> Iterator[Node]:
        key = self.archived.key
        yield from self.rendered(Kind.PAGE)
        about = "Long tool results and injected text, whole. A name starts with its message's number."
        yield from self._folder("outputs", "file", about, self.rendered(Kind.OUTPUT))
        images = [Picture(self.store, image) for image in self.store.texts(key, Kind.IMAGE)]
        yield from self._folder("images", "file", "A name starts with its message's number.", images)
        subagents = [Session(self.shelf, one) for one in sorted(self.store.sessions("under = ?", key), key=chronology)]
        yield from self._folder("subagents", "subagent", "The sessions of the agents that this one started.", subagents)

    def _folder(self, name: str, noun: str, about: str, members: Sequence[Node]) -> Iterator[Folder]:
        if members:
            folder = Folder(name, plural(len(members), noun), str(self.version), lambda: members)
            folder.about, folder.mtime = about, max((one.mtime for one in members if one.mtime), default=None)
            yield folder

    def _links(self) -> Iterator[Detail]:
        summary, key = self.summary, self.archived.key
        for label, condition, value in [
            ("Started by", "key = ?", self.archived.under),
            ("Started by", "own_id = ?", "" if self.archived.under else summary.parent),
            ("Subagent", "parent != '' AND parent = ? AND +under = 0", summary.session),
            ("Forked from", "own_id = ?", summary.forked_from),
            ("Fork", "forked_from != '' AND forked_from = ?", summary.session),
            ("Opens with the same messages as", "key = ?", 0 if summary.forked_from else summary.shares_with),
            ("Opens with the same messages as", "shares_with > 0 AND shares_with = ? AND forked_from = ''", key),
        ]:
            found = self.shelf.sessions(f"{condition} AND key != ? LIMIT {_LINKS}", value, key) if value else []
            yield from (Detail(label, self.shelf.path_of(one)) for one in found)
            if value and not found and condition.startswith("own_id"):
                yield Detail(f"{label} a session that is not here", str(value))


def chronology(session: Archived) -> tuple[float, str]:
    return session.summary.started or 0, session.id


def _range(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"
