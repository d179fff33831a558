"""The archive as nodes: projects, then months. A session's summary is read only when its month is listed."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from overlay.contract import Detail, Directory, Example, Node, plural, visible

from .names import excerpt
from .session import Folder, Session, Shelf, chronology

_NAMED_PROBLEMS = 10
_TOPICS = 3


class Month(NamedTuple):
    project: str
    name: str
    sessions: int
    ended: float | None
    revision: int
    live: int


class Archive(Directory):
    def __init__(self, shelf: Shelf, revision: int, problems: Sequence[str]) -> None:
        self.shelf, store = shelf, shelf.store
        rows = store.query(
            "SELECT project, month, count(*), max(ended), max(revision), sum(live_until > 0) FROM sessions"
            " WHERE under = 0 GROUP BY project, month"
        )
        self.months = months = [Month(*row) for row in rows if row[0] in shelf.projects]
        self.version, self.mtime = f"{shelf.salt}-{revision}-{len(problems)}", _ended(months)
        projects = plural(len({month.project for month in months}), "project")
        self.facts = f"{plural(sum(month.sessions for month in months), 'session')} in {projects}"
        self.about = "Agent sessions, by project and month. Times are UTC, and credentials are redacted."
        if empty := store.query("SELECT count(*) FROM sessions WHERE id IS NULL AND messages = 0")[0][0]:
            self.about += f" Not listed: {plural(empty, 'transcript')} with no messages."
        if months and (name := shelf.path.rpartition("/")[2]).isidentifier():
            query = f'select tool, count(*) from "{name}".tool_calls group by 1 order by 2 desc limit 9'
            self.examples = [
                Example("grep -rh --include='[0-9]*.md' -A2 '^## \\[1] ' {path} | sed -n 1,40p", "how sessions open"),
                Example(f"cat .sql/'{query}'", "SQL; also the tables sessions and messages"),
            ]
        problems = [
            *problems,
            *(row[0] for row in store.query("SELECT problem FROM files WHERE problem != '' ORDER BY 1")),
        ]
        self.problem = visible("; ".join(problems[:_NAMED_PROBLEMS]))
        if len(problems) > _NAMED_PROBLEMS:
            self.problem += f"; and {len(problems) - _NAMED_PROBLEMS:,} more"

    def children(self) -> Iterator[Node]:
        cwds = dict(self.shelf.store.query("SELECT name, cwd FROM projects"))
        for name, months in groupby(self.months, lambda month: month.project):
            yield self._project(name, cwds.get(name, ""), list(months)[::-1])

    def _project(self, name: str, cwd: str, months: Sequence[Month]) -> Directory:
        dated = [month.name for month in months if month.name[0].isdigit()]
        span = " to ".join(dict.fromkeys(dated[-1:] + dated[:1]))
        live = sum(month.live for month in months)
        facts = [plural(sum(month.sessions for month in months), "session"), span, f"{live:,} live" * bool(live)]
        project = Folder(name, ", ".join(filter(None, facts)), self._version(months), lambda: map(self._month, months))
        condition = f"under = 0 AND project = ? ORDER BY month DESC, ended DESC LIMIT {_TOPICS * 2}"
        topics = dict.fromkeys(excerpt(one.summary.headline(), 60) for one in self.shelf.sessions(condition, name))
        project.title, project.mtime = "; ".join([*filter(None, topics)][:_TOPICS]), _ended(months)
        project.details = [Detail("Working directory", cwd)] if cwd else []
        return project

    def _month(self, month: Month) -> Directory:
        facts = plural(month.sessions, "session")
        bucket = Folder(month.name, facts, self._version([month]), partial(self._sessions, month))
        bucket.bucket_size, bucket.mtime = month.sessions, month.ended
        return bucket

    def _sessions(self, month: Month) -> list[Session]:
        found = self.shelf.sessions("under = 0 AND project = ? AND month = ?", month.project, month.name)
        return [Session(self.shelf, one) for one in sorted(found, key=chronology, reverse=True)]

    def _version(self, months: Sequence[Month]) -> str:
        """A change raises the revision, and forgetting lowers the count."""
        return f"{self.shelf.salt}-{max(month.revision for month in months)}-{sum(month.sessions for month in months)}"


def _ended(months: Sequence[Month]) -> float | None:
    return max((month.ended for month in months if month.ended), default=None)
