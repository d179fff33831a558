"""The archive as nodes: project, month, session, and in a session its pages, outputs and subagents."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from overlay.contract import Detail, Directory, Document, Example, Node, lazy, plural, visible

from .names import day, month
from .store import Store, StoredText, Transcript

_NAMED_PROBLEMS = 10


class Folder(Directory):
    def __init__(self, name: str, members: Sequence[Node], noun: str) -> None:
        self.name = name
        self.members = members
        self.facts = plural(len(members), noun)
        self.mtime = max((member.mtime for member in members if member.mtime), default=None)

    def children(self) -> Sequence[Node]:
        return self.members


class Rendered(Document):
    """A page or an output."""

    def __init__(self, store: Store, stored: StoredText) -> None:
        self.store = store
        self.stored = stored
        self.name, self.title, self.mtime = stored.name, stored.title, stored.time
        self.size, self.version = stored.size, stored.digest
        single = stored.first == stored.last
        self.facts = f"message {stored.first}" if single else f"messages {stored.first}-{stored.last}"

    def text(self) -> str:
        return self.store.read(self.stored)


class Session(Directory):
    about = (
        "One session, in pages of numbered messages. Only a `user` message was typed by a person. "
        "Our headings start a line; the transcript's own text is always quoted or indented."
    )
    examples = (Example("grep -n '^## ' {path}/[0-9]*.md | sed -n 1,40p", "list the first messages"),)

    def __init__(self, store: Store, transcript: Transcript, subagents: Sequence["Session"] = ()) -> None:
        self.store = store
        self.transcript = transcript
        self.subagents = subagents
        self.summary = summary = transcript.summary
        self.id = transcript.id
        self.title = summary.title or summary.request or summary.answer
        self.origin = visible(transcript.path)
        self.mtime = summary.ended
        self.problem = summary.problem and _describe_problem(transcript)
        facts = [
            summary.started and day(summary.started),
            plural(summary.messages, "message"),
            summary.parent and "subagent",
            subagents and plural(len(subagents), "subagent"),
            summary.damaged and plural(summary.damaged, "damaged record"),
            summary.unfinished and "ends in an unfinished record",
        ]
        self.facts = ", ".join(str(fact) for fact in facts if fact)

    @lazy
    def details(self) -> Sequence[Detail]:
        summary = self.summary
        details = [
            Detail("Request", summary.request),
            Detail("Final answer", summary.answer),
            Detail("Working directory", summary.cwd),
            *(Detail("Changed", path.removeprefix(f"{summary.cwd}/")) for path in summary.files_changed),
            Detail("Changed", "more files than these" if summary.more_files else ""),
            *(Detail(f"Failed, message {number}", command) for number, command in summary.failed_commands),
        ]
        if earlier := summary.failures - len(summary.failed_commands):
            details.append(Detail("Failed earlier", plural(earlier, "command")))
        return [detail for detail in details if detail.text]

    def children(self) -> Iterator[Node]:
        yield from self._texts(is_output=False)
        if outputs := self._texts(is_output=True):
            folder = Folder("outputs", outputs, "file")
            folder.about = "Long tool results and injected text, whole. A name starts with its message's number."
            yield folder
        if self.subagents:
            folder = Folder("subagents", self.subagents, "subagent")
            folder.about = "The sessions of the agents that this session started."
            yield folder

    def _texts(self, is_output: bool) -> list[Rendered]:
        return [Rendered(self.store, text) for text in self.store.texts(self.transcript.key, is_output)]


def archive(store: Store, problems: Sequence[str]) -> Directory:
    everything = store.transcripts()
    shown = sorted((one for one in everything if one.summary.messages), key=_chronology)
    parents = {visible(one.path) for one in shown if not one.summary.parent}
    subagents = _group((Session(store, one) for one in shown if one.summary.parent in parents), _parent)
    sessions = [
        Session(store, one, subagents.get(visible(one.path), ())) for one in shown if one.summary.parent not in parents
    ]
    projects = _group(reversed(sessions), lambda session: session.transcript.project)
    root = Folder("", [_project(name, projects[name]) for name in sorted(projects)], "project")
    root.facts = f"{plural(len(sessions), 'session')} in {root.facts}"
    root.about = "Agent sessions, by project and month. Times are UTC, and credentials are redacted."
    if empty := sum(not (one.summary.messages or one.summary.problem) for one in everything):
        root.about += f" Not listed: {plural(empty, 'transcript')} with no messages."
    if any(session.summary.request and not session.summary.parent for session in sessions):
        command = "grep -rh --include='[0-9]*.md' -A2 '^## .*] user' {path} | sed -n 1,40p"
        root.examples = [Example(command, "the first lines of what people asked")]
    problems = [*problems, *(_describe_problem(one) for one in everything if one.summary.problem)]
    root.problem = visible("; ".join(problems[:_NAMED_PROBLEMS]))
    if len(problems) > _NAMED_PROBLEMS:
        root.problem += f"; and {len(problems) - _NAMED_PROBLEMS:,} more"
    return root


def _project(name: str, sessions: Sequence[Session]) -> Directory:
    months = []
    for label, members in _group(sessions, lambda session: month(session.summary.started)).items():
        months.append(bucket := Folder(label, members, "session"))
        bucket.bucket_size = len(members)
    project = Folder(name, months, "month")
    span = dict.fromkeys([months[-1].name, months[0].name])
    project.facts = f"{plural(len(sessions), 'session')}, {' to '.join(span)}"
    project.title = sessions[0].title
    project.about = "One project's sessions, newest first."
    if cwd := sessions[0].summary.cwd:
        project.details = [Detail("Working directory", cwd)]
    return project


def _describe_problem(transcript: Transcript) -> str:
    return f"{visible(transcript.path)} {transcript.summary.problem}"


def _chronology(transcript: Transcript) -> tuple[float, str]:
    return transcript.summary.started or 0, transcript.id


def _parent(session: Session) -> str:
    return session.summary.parent


def _group(sessions: Iterable[Session], key: Callable[[Session], str]) -> dict[str, list[Session]]:
    groups = defaultdict(list)
    for session in sessions:
        groups[key(session)].append(session)
    return groups
