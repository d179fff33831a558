"""Trino's protocol: post a statement, then follow its pages. A page comes at least once a second."""

import re
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
import requests
from trino import auth, client, constants, exceptions

from overlay.contract import QueryError, Secrets, SourceError

from ..address import Address
from ..dialect import STATEMENT_SECONDS, Selection, Session, TooSlow, UnknownColumn, chunked, quote
from ..grammar import Statement
from ..relation import Relation
from ..wire import filled
from .catalog import Catalog, Denied, Failed
from .values import in_utc, speller

HTTP_SECONDS = (5, 30)  # To connect, and to answer.
UNSPOOLED = {constants.HEADER_ENCODING: None}  # Rows come from the coordinator alone.
FAULTS = (exceptions.Error, exceptions.HttpError, OSError, ValueError, KeyError)
MISTAKES = {"COLUMN_NOT_FOUND": UnknownColumn, "PERMISSION_DENIED": Denied}


class Http(requests.Session):
    """The client would take credentials to any `nextUri`, and sleep through any Retry-After."""

    def __init__(self, ca_file: str | None) -> None:
        super().__init__()
        self.ca_file, self.origin = ca_file, ""

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        url = urlsplit(request.url or "")
        origin = f"{url.scheme}://{url.hostname}:{url.port or (443 if url.scheme == 'https' else 80)}"
        self.origin = self.origin or origin
        if origin != self.origin and "Authorization" in request.headers:
            remedy = "If a proxy is in front of it, set http-server.process-forwarded=true on the server."
            raise SourceError(f"Trino pointed to {origin[:100]!r}, which must not get the credentials", remedy)
        if self.ca_file:  # REQUESTS_CA_BUNDLE would win over the session's own `verify`.
            options["verify"] = self.ca_file
        if url.scheme != "https":  # HTTP_PROXY would see the credentials.
            options["proxies"] = {}
        response = super().send(request, **options)
        if response.status_code == 429 and not re.fullmatch("[0-5]", response.headers.get("Retry-After", "0")):
            raise SourceError("Trino asks us to slow down", "Try again later.")
        return response


class TrinoSession(Session):
    def __init__(self, address: Address, is_secure: bool, catalog: Catalog, secrets: Secrets) -> None:
        self._catalog, self._secrets, self._seconds = catalog, secrets, STATEMENT_SECONDS
        self._http = Http(address.options.get("ssl_ca"))
        login: auth.Authentication | None = None
        if token := address.options.get("token"):
            login = auth.JWTAuthentication(token)
        elif address.password:
            login = auth.BasicAuthentication(address.user, address.password)
        self._request = client.TrinoRequest(
            f"[{address.host}]" if ":" in address.host else address.host,
            address.port or (443 if is_secure else 8080),
            client.ClientSession(address.user, None, catalog.name, catalog.schema, "ctxfs", timezone="UTC"),
            self._http,
            "https" if is_secure else "http",
            login,
            request_timeout=HTTP_SECONDS,
        )

    @contextmanager
    def reading(self, seconds: float) -> Iterator[None]:
        self._seconds = seconds
        yield

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        return [row for page in self._pages(filled(sql, values)) for row in page.rows]

    def lines(self, relation: Relation, selection: Selection) -> Generator[bytes, None, None]:
        columns = ", ".join(in_utc(f"t.{quote(column.name)}", column.type) for column in relation.columns)
        names = [column.name for column in relation.columns]
        with closing(self._pages(filled(f"select {columns} {selection.clauses}", selection.values))) as pages:
            for page in pages:
                yield from chunked(msgspec.json.encode(dict(zip(names, row, strict=True))) for row in _spelled(page))

    def answer(self, statement: Statement) -> Generator[bytes, None, None]:
        is_named = False
        with closing(self._pages(statement.sql)) as pages:
            for page in pages:
                if page.columns and not is_named:
                    is_named = True
                    yield msgspec.json.encode([column["name"] for column in page.columns]) + b"\n"
                yield from chunked(map(msgspec.json.encode, _spelled(page)))

    def _pages(self, sql: str) -> Generator[client.TrinoStatus, None, None]:
        """Leaving before the last one cancels the statement."""
        request, deadline, next_uri = self._request, time.monotonic() + self._seconds, None
        try:
            response = request.post(sql, UNSPOOLED)
            while True:
                page = request.process(response)
                next_uri = page.next_uri
                yield page
                if not next_uri:
                    return
                if not self.reusable:
                    raise SourceError("the statement was stopped")
                if time.monotonic() > deadline:
                    raise TooSlow(self._seconds)
                response = request.get(next_uri)
        except exceptions.TrinoQueryError as error:
            kind = MISTAKES.get(error.error_name or "", QueryError)
            raise (kind if error.error_type in ("USER_ERROR", "INSUFFICIENT_RESOURCES") else Failed)(
                self._secrets.scrub(error.message)
            ) from None
        except FAULTS as error:
            message = self._secrets.scrub(f"Trino did not answer: {error}")[:500]
            raise SourceError(message, "Check the url, and that the server is running.") from None
        finally:
            if next_uri:
                with suppress(SourceError, *FAULTS):
                    request.delete(next_uri)

    def catalog(self) -> list[Relation]:
        return self._catalog.read(self)

    def ddl(self, relation: Relation) -> str:
        return f"{self.query(f'show create {relation.kind} {relation.sql}')[0][0]};\n"

    def estimate(self, relation: Relation) -> int:
        return relation.rows or 0

    def interrupt(self) -> None:
        self.reusable = False

    def close(self) -> None:
        self._http.close()


def _spelled(page: client.TrinoStatus) -> Any:
    rows: Any = page.rows
    for position, column in enumerate(page.columns if rows else ()):
        if spell := speller(column["typeSignature"]):
            for row in rows:
                if row[position] is not None:
                    row[position] = spell(row[position])
    return rows
