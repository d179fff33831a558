"""Answers a reader's SQL in the database's own dialect."""

from collections.abc import Iterator

from overlay.contract import QueryError, lazy

from .dialect import Dialect, UnknownColumn
from .exclude import Visible
from .guard import Guard
from .pool import Pool
from .relation import listed


class NativeSql:
    def __init__(self, visible: Visible, dialect: Dialect, pool: Pool) -> None:
        self.visible, self.dialect, self.pool = visible, dialect, pool

    @lazy
    def guard(self) -> Guard:
        return Guard(self.dialect.grammar, self.visible.relations)

    def answer(self, sql: str) -> Iterator[bytes]:
        statement = self.guard.check(sql)
        try:
            with self.pool.session() as session:
                if self.visible.hidden and not session.withholds(self.visible.hidden):
                    raise QueryError(
                        "this source has exclusions that the server's grants do not enforce, so it takes no SQL",
                        "Use .sql/ at the root, or connect as a role that may not read what is excluded.",
                    )
                yield from session.answer(statement)
        except UnknownColumn as error:
            columns = {r.name: listed([column.name for column in r.columns]) for r in statement.relations}
            known = "".join(f". The columns of {name!r} are: {names}" for name, names in columns.items())
            raise QueryError(f"{error}{known}") from None
