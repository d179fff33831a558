"""One snapshot of a source, as a directory."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from overlay.contract import Directory, Node, Snapshot, Table, lazy

from .index import Intro
from .nodes import DirectoryFolder
from .scope import Scope
from .trust import one_line

if TYPE_CHECKING:
    from .feed import Feed


class Nothing(Directory):
    def children(self) -> Sequence[Node]:
        return ()


NO_COPY = Snapshot(Nothing(), 0)


class View(DirectoryFolder):
    def __init__(self, feed: "Feed", root: Directory, scope: Scope) -> None:
        super().__init__(feed, feed.name, root)
        self.path, self.folder_path, self.scope = feed.path, feed.folder_path, scope
        self.feed, self.trust = feed, scope.trust
        self.id = os.urandom(8).hex()

    @lazy
    def tables(self) -> Sequence[Table]:
        return () if self.node is NO_COPY.root else list(self.feed.source.tables(self.node))

    def intro(self) -> Intro:
        intro = super().intro()
        if description := self.feed.mounted.settings.description:
            intro.paragraphs.insert(0, one_line(description, 600))
        refresh = self.example("cat {path}/.refresh", "re-read the source now")
        if dialect := self.feed.source.dialect:
            native = self.example("cat {path}/.sql/'select 1 as n'", f"any {dialect} query, run by the database")
            intro.examples = [native, *intro.examples]
        intro.examples = [*intro.examples, refresh]
        return intro
