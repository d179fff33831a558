"""MySQL and MariaDB. The driver is imported with `session`, at the first connection."""

from collections.abc import Sequence

import msgspec

from overlay.contract import Column, Filter, Key, QueryError, Secrets, SourceError

from ..address import Address, bad_url
from ..dialect import Bind, Dialect, Selection, Session, not_a_value
from ..relation import Order
from ..wire import is_on_calendar, mark
from .catalog import KeyOrder, quote
from .grammar import GRAMMAR
from .types import EXACT_NUMBERS, MOMENTS, TEXT, TEXT_PREFIX, family, literal

SSL_MODES = ("preferred", "disabled", "required", "verify_identity")


class MySql(Dialect):
    kind = "MySQL database"
    language = "MySQL"
    grammar = GRAMMAR
    ttl = 30
    count_limit = 100_000

    def __init__(self, url: str, secrets: Secrets) -> None:
        self.address, self.secrets = Address.parse(url, secrets, ["ssl_mode", "ssl_ca"]), secrets
        self.origin, options = self.address.origin, self.address.options
        self.ssl_mode = options.get("ssl_mode", "verify_identity" if "ssl_ca" in options else "preferred").lower()
        if self.ssl_mode not in SSL_MODES or ("ssl_ca" in options and self.ssl_mode != "verify_identity"):
            raise bad_url(f"ssl_mode is one of {', '.join(SSL_MODES)}, and ssl_ca goes only with the last")
        if len(self.address.path) > 1:
            raise bad_url("expected mysql://user:password@host:port/database")

    def connect(self) -> Session:
        try:
            from .session import MySqlSession
        except ImportError as error:
            raise SourceError(f"no MySQL driver: {error}", "Install ctxfs[mysql].") from error
        return MySqlSession(self.address, self.ssl_mode, self.secrets)

    def stamp(self, session: Session) -> None:
        """No counter of the server's is sure to move with each commit."""

    def placeholder(self, position: int) -> str:
        return mark(position)

    def quote(self, name: str) -> str:
        return quote(name)

    def key_at(self, session: Session, order: Order, selection: Selection) -> Sequence[str | None] | None:
        sql = f"select {', '.join(map(self.column, order.columns))} {selection.clauses}"
        for row in session.query(sql, selection.values):
            key = [value if isinstance(value, str) else msgspec.json.encode(value).decode() for value in row]
            return [None if "\0" in value else value for value in key]
        return None

    def key_values(self, order: Order, key: Key) -> Sequence[object]:
        assert isinstance(order, KeyOrder)
        literals = list(map(literal, order.types, key))
        if None in literals:
            raise QueryError("that is not a key of this table", "List rows/ for the parts that exist.")
        return literals

    def compare_keys(self, columns: Sequence[str], operator: str, marks: Sequence[str]) -> str:
        """Column by column, since a comparison of rows would not use the index."""
        test = f"{columns[-1]} {operator} {marks[-1]}"
        for column, value in reversed(list(zip(columns, marks, strict=True))[:-1]):
            test = f"({column} {operator[0]} {value} or {column} = {value} and {test})"
        return test

    def match_test(self, column: Column, value: str, bind: Bind) -> str:
        kind, name = family(column.type), self.column(column.name)
        if kind == "json":
            raise QueryError(f"{column.name!r} holds JSON, which .by/ cannot match", "Use .sql/ instead.")
        if (spelled := literal(column.type, value)) is None:
            if value == "null":
                return f"{name} is null"
            raise not_a_value(column, value)
        if not spelled.startswith(TEXT_PREFIX):
            return f"{name}{' + 0e0' * (kind == 'float')} = {bind(spelled)}"
        exact = f"cast(convert({name} using utf8mb4) as binary) = cast({bind(spelled)} as binary)"
        narrowing = self.filter_test(column, Filter(column.name, "in", (value,)), bind)
        test = f"{narrowing} and {exact}" if narrowing else exact
        return f"({test} or {name} is null)" if value == "null" else test

    def filter_test(self, column: Column, filter: Filter, bind: Bind) -> str | None:
        kind, values = family(column.type), [str(value) for value in filter.values]
        literals = [literal(column.type, value) for value in values]
        is_text = kind in TEXT and filter.operator == "in" and all(isinstance(v, str) for v in filter.values)
        is_number = kind in EXACT_NUMBERS and column.sql_type != "VARCHAR"
        if None in literals or not (is_text or is_number or (kind in MOMENTS and all(map(is_on_calendar, values)))):
            return None
        marks = list(map(bind, literals))
        if all(map(str.isascii, values)):
            return self.comparison(column, filter.operator, marks)
        # The column's own character set may lack a character, which would be an error.
        return f"convert({self.column(column.name)} using utf8mb4) in ({', '.join(marks)})"
