"""The top of a source."""

from collections.abc import Mapping, Sequence

from overlay.contract import Directory, Node

from ..mirror import Mirror, State
from ..plan import Plan
from .documents import Collection
from .rendering import STYLE
from .tables import RecordTable


class Api(Directory):
    about = "A local copy of an HTTP API. Reading it sends no request for each file."

    def __init__(self, plans: Mapping[str, Plan], mirror: Mirror, states: Mapping[str, State]) -> None:
        self.mirror = mirror
        self.tables = {name: RecordTable(plan, mirror, states.get(name, State())) for name, plan in plans.items()}
        self.version = repr([STYLE, *((table.version, table.problem) for table in self.tables.values())])
        if unlisted := [name for name, plan in plans.items() if plan.is_embedded or plan.resource.document]:
            self.about += f" These are also SQL tables of whole records: {', '.join(unlisted)}."
        if failing := [name for name, state in states.items() if state.failure or state.flaw]:
            self.problem = f"not all of {', '.join(failing)} could be fetched: {self.tables[failing[0]].problem}"

    def children(self) -> Sequence[Node]:
        """A walk meets each record once, so what shows in another's documents is not listed again."""
        return [
            Collection(table, document, self.tables) if (document := table.plan.resource.document) else table
            for table in self.tables.values()
            if table.plan.resource.document or not table.plan.is_embedded
        ]
