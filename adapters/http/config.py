"""The keys of an `http` source. Where dlt's `rest_api` has a name for something, we use it."""

import hashlib
import re
from collections.abc import Iterator
from typing import Literal
from urllib.parse import urlsplit

import msgspec

from overlay.contract import Duration, Options, Size, SourceConfig

Scalar = str | int | float | bool

_SECRET_NAME = re.compile(r"authorization|cookie|password|secret|token$|api.?key|^key$", re.IGNORECASE)


class Auth(Options, kw_only=True):
    type: Literal["bearer"]
    token: str

    def __post_init__(self) -> None:
        self.token = self.token.strip()
        if not re.fullmatch(r"[!-~]+", self.token):
            raise ValueError("the token is empty, or holds a space or a character that is not ASCII")


class Paginator(Options, kw_only=True):
    type: Literal["header_link", "single_page"]
    links_next_key: str = "next"


class ClientConfig(Options, kw_only=True):
    base_url: str
    auth: Auth | None = None
    headers: dict[str, str] = msgspec.field(default_factory=dict)
    paginator: Paginator = msgspec.field(default_factory=lambda: Paginator(type="header_link"))
    timeout: Duration = Duration(30)
    max_response_size: Size = Size(64 * 2**20)
    max_pages: int = 100_000

    def __post_init__(self) -> None:
        url = urlsplit(self.base_url)
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("base_url must be a URL such as https://tracker.example/api/")
        if "@" in url.netloc or url.query or url.fragment:
            raise ValueError("base_url cannot hold a login or a query: use auth, or an endpoint's params")
        for name, value in self.headers.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value):
                raise ValueError(f"the header {name!r} needs a plain name and one line of ASCII as its value")
        if min(self.timeout, self.max_response_size, self.max_pages) <= 0:
            raise ValueError("timeout, max_response_size and max_pages must be above zero")


class Endpoint(Options, kw_only=True):
    path: str = ""
    params: dict[str, Scalar | list[Scalar]] = msgspec.field(default_factory=dict)
    data_selector: str = "$"
    paginator: Paginator | None = None


class DocumentConfig(Options, kw_only=True):
    """The fields of a record that make its document."""

    title: str = "title"
    body: str = "body"
    fields: list[str] | None = None
    created: str = "created_at"
    updated: str = "updated_at"
    url: str = "html_url"


class Resource(Options, kw_only=True):
    name: str
    description: str = ""
    primary_key: str | list[str] = "id"
    endpoint: Endpoint = msgspec.field(default_factory=Endpoint)
    document: DocumentConfig | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w-]{0,99}", self.name):
            raise ValueError("a resource's name takes up to 100 letters, digits, _ and -")
        if not self.key:
            raise ValueError("primary_key needs at least one field")
        if self.document and len(self.key) > 1:
            raise ValueError("a document is named for its key, so primary_key must be one field")

    @property
    def key(self) -> list[str]:
        return [self.primary_key] if isinstance(self.primary_key, str) else self.primary_key


class HttpConfig(SourceConfig, kw_only=True):
    client: ClientConfig
    resources: list[Resource]

    def url_of(self, resource: Resource) -> str:
        return f"{self.client.base_url.rstrip('/')}/{(resource.endpoint.path or resource.name).lstrip('/')}"

    def credentials(self) -> Iterator[str]:
        if self.client.auth:
            yield self.client.auth.token
        params = [pair for resource in self.resources for pair in resource.endpoint.params.items()]
        for name, value in [*self.client.headers.items(), *params]:
            if _SECRET_NAME.search(name):
                yield re.sub(r"(?i)^(bearer|basic|token) ", "", str(value))

    def fingerprint(self) -> str:
        """Changes with anything that decides what the mirror holds. Another token may see other records."""
        client = self.client
        deciding = [client.base_url, client.auth, client.headers, client.paginator, self.resources]
        return hashlib.sha256(msgspec.json.encode(deciding)).hexdigest()[:16]
