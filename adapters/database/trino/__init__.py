"""Trino. Its tables may be vast, so nothing but a reader's question starts a scan."""

import re
from collections.abc import Sequence

from overlay.contract import Column, Filter, Key, QueryError, Secrets, SourceError

from .. import wire
from ..address import Address, bad_url
from ..dialect import Bind, Dialect, Selection, Session, not_a_value
from ..relation import Order
from .catalog import Catalog, string
from .grammar import GRAMMAR

EXACT_NUMBERS = {"tinyint", "smallint", "integer", "bigint", "decimal"}
PUSHED = {*EXACT_NUMBERS, "varchar", "date", "timestamp"}


class Trino(Dialect):
    kind = "Trino catalog"
    language = "Trino"
    grammar = GRAMMAR
    ttl = 30
    count_limit = 0
    may_scan = False

    def __init__(self, url: str, secrets: Secrets) -> None:
        self.address = address = Address.parse(url, secrets, ["ssl", "ssl_ca", "token"])
        if not address.user or len(address.path) not in (1, 2):
            raise bad_url("expected trino://user@host:port/catalog or trino://user@host:port/catalog/schema")
        needs_tls = bool(address.password or address.options.keys() & {"token", "ssl_ca"})
        ssl = address.options.get("ssl", "true" if needs_tls or address.port == 443 else "false").lower()
        if ssl != "true" and (needs_tls or ssl != "false"):
            raise bad_url("ssl is true or false, and a password, token or ssl_ca needs true")
        self.origin, self.secrets, self.is_secure = address.origin, secrets, ssl == "true"
        self.catalog = Catalog(*(name.lower() for name in address.path))

    def connect(self) -> Session:
        try:
            from .session import TrinoSession
        except ImportError as error:
            raise SourceError(f"no Trino client: {error}", "Install ctxfs[trino].") from error
        return TrinoSession(self.address, self.is_secure, self.catalog, self.secrets)

    def stamp(self, session: Session) -> None:
        """Trino cannot tell whether a connector's data changed."""

    def placeholder(self, position: int) -> str:
        return wire.mark(position)

    def key_at(self, session: Session, order: Order, selection: Selection) -> None:
        """Trino has no keys."""

    def key_values(self, order: Order, key: Key) -> Sequence[object]:
        return ()

    def match_test(self, column: Column, value: str, bind: Bind) -> str:
        kind, name = _family(column), self.column(column.name)
        if value == "null" and kind != "json":
            return f"({name} is null or {name} = 'null')" if kind in ("varchar", "char") else f"{name} is null"
        if kind in ("real", "double") and value == "NaN":
            return f"is_nan({name})"
        if (literal := _literal(column, value)) is None:
            raise not_a_value(column, value)
        return self.comparison(column, "=", [bind(literal)])

    def filter_test(self, column: Column, filter: Filter, bind: Bind) -> str | None:
        kind = _family(column)
        if kind not in PUSHED or (kind != "varchar" and column.sql_type == "VARCHAR"):
            return None
        literals = [_literal(column, str(value)) for value in filter.values]
        return None if None in literals else self.comparison(column, filter.operator, list(map(bind, literals)))


def _family(column: Column) -> str:
    return re.split(r"\W", column.type, maxsplit=1)[0]


def _literal(column: Column, text: str) -> str | None:
    """SQL for the value that a row spells so, if there is one."""
    kind = _family(column)
    if kind in EXACT_NUMBERS:
        if not wire.NUMBER.fullmatch(text) or len(text.lstrip("-0").replace(".", "")) > 38:
            return None
        return text if len(text) < 19 else f"decimal '{text}'"
    if kind in ("varchar", "char"):
        return string(text)
    if kind == "varbinary":
        return f"x'{text[2:]}'" if wire.BINARY.fullmatch(text) else None
    if kind in ("date", "timestamp"):
        if not (moment := wire.moment(text)) or not wire.is_on_calendar(moment):
            return None
        if kind == "date" and moment.endswith(" 00:00:00"):
            return f"date '{moment[:10]}'"
        return f"timestamp '{moment}{' UTC' * ('zone' in column.type)}'"
    if kind == "time" and re.search(r"[-+][0-9]{2}$", text):
        text += ":00"
    if kind in ("real", "double", "boolean", "uuid", "ipaddress", "time"):
        return f"{kind} {string(text)}"  # The server refuses what is not one.
    raise QueryError(f".by/ cannot match values of the type {column.type!r}", "Use .sql/ instead.")
