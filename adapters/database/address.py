"""The URL of a server whose driver does not read URLs."""

from collections.abc import Collection
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from overlay.contract import ConfigError, Secrets

SECRET_OPTIONS = ("password", "token")  # How their names end.


@dataclass(frozen=True)
class Address:
    origin: str  # With no credential.
    host: str
    port: int | None
    user: str
    path: tuple[str, ...]
    password: str = field(repr=False)
    options: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str, secrets: Secrets, known_options: Collection[str]) -> "Address":
        escaping = "in a user name or password, write @ as %40, / as %2F, ? as %3F and # as %23"
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError:  # Its message may hold a piece of the password.
            raise bad_url(f"the host or port is malformed; {escaping}") from None
        if "@" in parts.path + parts.query or "#" in url:
            raise bad_url(escaping)
        pairs = (pair.partition("=") for pair in parts.query.split("&") if pair)
        options = {name.lower().replace("-", "_"): unquote(value) for name, _, value in pairs}
        password = options.pop("password", unquote(parts.password or ""))
        for secret in [password, *(value for name, value in options.items() if name.endswith(SECRET_OPTIONS))]:
            secrets.add(secret)
        if not options.keys() <= set(known_options):
            raise bad_url(f"an option is unknown; the options are {', '.join(known_options)} and password")
        if not parts.hostname:
            raise bad_url("the host is missing")
        origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        path = tuple(unquote(step) for step in parts.path.split("/") if step)
        return cls(origin, parts.hostname, port, unquote(parts.username or ""), path, password, options)


def bad_url(problem: str) -> ConfigError:
    return ConfigError(problem, ("url",))
