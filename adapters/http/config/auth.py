"""`client.auth`."""

import base64
import re
from contextlib import suppress
from typing import Literal
from urllib.parse import urlsplit

from overlay.contract import Options


def check_url(url: str, key: str) -> None:
    parts = urlsplit(url)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError(f"{key} cannot hold a login or a query: use auth, or an endpoint's params")
    with suppress(ValueError):  # It would quote the port, which may be the start of a password.
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    raise ValueError(f"{key} must be a URL such as https://tracker.example/api/")


def check_header(name: str, value: str) -> None:
    if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value):
        raise ValueError(f"the header {name!r} needs a plain name and one line of ASCII as its value")


class Bearer(Options, kw_only=True, tag_field="type", tag="bearer"):
    token: str

    def __post_init__(self) -> None:
        self.token = self.token.strip()
        if not re.fullmatch(r"[!-~]+", self.token):
            raise ValueError("the token is empty, or holds a space or a character that is not ASCII")

    def credentials(self) -> list[str]:
        return [self.token]


class ApiKey(Options, kw_only=True, tag_field="type", tag="api_key"):
    api_key: str
    name: str = "Authorization"
    location: Literal["header", "query"] = "header"

    def __post_init__(self) -> None:
        self.api_key = self.api_key.strip()
        if self.location == "header":
            check_header(self.name, self.api_key)

    def credentials(self) -> list[str]:
        return [self.api_key, self.api_key.rpartition(" ")[2]]


class Basic(Options, kw_only=True, tag_field="type", tag="http_basic"):
    username: str
    password: str = ""

    def encoded(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode()).decode()

    def credentials(self) -> list[str]:
        is_filler = self.password.lower() in ("", "x", "x-oauth-basic", "api_token")  # The key is then the name.
        return [self.username if is_filler else self.password, self.encoded()]


class ClientCredentials(Options, kw_only=True, tag_field="type", tag="oauth2_client_credentials"):
    access_token_url: str
    client_id: str
    client_secret: str = ""
    access_token_request_data: dict[str, str] = {}  # Such as `scope`.

    def __post_init__(self) -> None:
        check_url(self.access_token_url, "access_token_url")

    def credentials(self) -> list[str]:
        return [self.client_secret]


class RefreshToken(ClientCredentials, kw_only=True, tag="oauth2_refresh_token"):
    refresh_token: str

    def credentials(self) -> list[str]:
        return [self.client_secret, self.refresh_token]


Auth = Bearer | ApiKey | Basic | ClientCredentials | RefreshToken
