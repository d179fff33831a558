"""PostgreSQL. The driver is imported with `session`, at the first connection."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from overlay.contract import Column, ConfigError, Filter, Key, Secrets, SourceError

from ..dialect import Bind, Dialect, Selection, Session
from ..relation import Order
from .confinement import GRAMMAR
from .values import filter_cast, match_test

# Every commit in the cluster changes the snapshot, except on a standby, where it moves the replay position.
STAMP = """
select concat_ws(' ', pg_postmaster_start_time(), current_database(), current_user, current_schema(),
                 txid_current_snapshot(), case when pg_is_in_recovery() then pg_last_wal_replay_lsn() end)
"""


class Postgres(Dialect):
    kind = "PostgreSQL database"
    ttl = 30
    count_limit = 100_000
    language = "PostgreSQL"
    grammar = GRAMMAR

    def __init__(self, url: str, secrets: Secrets) -> None:
        self.url, self.secrets = url, secrets
        # Not urlsplit: libpq allows `?` and `#` in a password, and several hosts.
        login, place = re.findall(r"(?s)://(?:([^/]*)@)?([^?]*)", url)[0]
        if "@" in place or "@" in login:  # libpq would take part of the password for a host, and print it.
            raise ConfigError("in a user name or password, write @ as %40 and / as %2F", ("url",))
        for password in [login.partition(":")[2], *re.findall(r"[?&](?:ssl)?password=([^&]*)", url)]:
            secrets.add(password)
            secrets.add(unquote(password))
        self.origin = f"postgresql://{place}"

    def connect(self) -> Session:
        try:
            from .session import PostgresSession
        except ImportError as error:
            raise SourceError(f"no PostgreSQL driver: {error}", "Install ctxfs[postgres].") from error
        return PostgresSession(self.url, self.secrets)

    def stamp(self, session: Session) -> str:
        return str(session.query(STAMP)[0][0])

    def placeholder(self, position: int) -> str:
        return f"${position}"

    def key_at(self, session: Session, order: Order, selection: Selection) -> Sequence[str | None] | None:
        columns = [self.column(name) for name in order.columns]
        as_text = ", ".join(f"{column}::text" for column in columns)
        sql = f"select {as_text} from (select {', '.join(columns)} {selection.clauses}) t"
        return next(iter(session.query(sql, selection.values)), None)

    def key_values(self, order: Order, key: Key) -> Sequence[object]:
        return [f"({key[0]},0)"] if order.paged else key  # The server reads each as its column's type.

    def match_test(self, column: Column, value: str, bind: Bind) -> str:
        return match_test(self.column(column.name), column, value, bind)

    def filter_test(self, column: Column, filter: Filter, bind: Bind) -> str | None:
        cast = filter_cast(column, filter)
        return cast and self.comparison(column, filter.operator, [f"{bind(value)}::{cast}" for value in filter.values])
