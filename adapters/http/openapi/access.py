"""Where the API is, and how to sign in to it."""

import re
from collections import Counter
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

from ..config.auth import check_url
from .endpoints import PARAMETER, Endpoint
from .loading import BadSpec, is_url
from .spec import Node, Unusable, literal


class Login(NamedTuple):
    rank: int  # The lowest is preferred.
    auth: dict[str, Any]
    scheme: str


def base_url(spec: Node, location: str, given: str) -> str:
    """A relative address starts at the spec's own URL, less any login in it."""
    try:
        home = re.sub(r"//[^/]*@", "//", location.partition("?")[0], count=1) if is_url(location) else ""
        url = given or literal(urljoin(home, _stated_url(spec, urlsplit(home).scheme)))
        check_url(url, "--base-url")
    except (ValueError, Unusable) as error:
        unstated = "The spec gives no full address for the API. Add --base-url, such as https://api.example"
        raise BadSpec(f"{error}." if given else unstated) from None
    path = re.sub(r"^[^/]*//[^/]*", "", _stated_url(spec, ""))
    if not urlsplit(url).path and re.fullmatch(r"(/[\w.-]+)+/?", path):
        return url + path  # The user gave only the host.
    return url


def _stated_url(spec: Node, own_scheme: str) -> str:
    if server := next(iter(spec["servers"]), None):
        return PARAMETER.sub(
            lambda match: server["variables"][match[1]]["default"].text or match[0], server["url"].text
        )
    schemes = [scheme.text for scheme in spec["schemes"]] or [own_scheme]
    scheme = "http" if "http" in schemes and "https" not in schemes else "https"
    return (f"{scheme}://{spec['host'].text}" if spec["host"] else "") + (spec["basePath"].text or "/")


def login_for(spec: Node, endpoints: list[Endpoint], prefix: str, url: str) -> Login | None:
    """The way to sign in that opens the most endpoints. Its variables start with the prefix."""
    schemes = spec["components"]["securitySchemes"] or spec["securityDefinitions"]
    uses = Counter(name for endpoint in endpoints for name in _schemes(endpoint))
    logins = []
    for name in uses:
        try:
            scopes = [s.text for e in endpoints for way in e.security for s in way[name]]
            logins.append(Login(*_auth(schemes[name], prefix, url, " ".join(dict.fromkeys(scopes))), name))
        except (Unusable, ValueError):
            continue  # `admits` then turns away the endpoints that need it.
    return min(logins, key=lambda login: (-uses[login.scheme], login.rank), default=None)


def admits(endpoint: Endpoint, login: Login | None) -> bool:
    is_open = not endpoint.security or not all(endpoint.security)
    return is_open or (login is not None and login.scheme in _schemes(endpoint))


def _schemes(endpoint: Endpoint) -> list[str]:
    """Those that are enough by themselves."""
    return [way.names[0] for way in endpoint.security if len(way.names) == 1]


def _auth(scheme: Node, prefix: str, url: str, scope: str) -> tuple[int, dict[str, Any]]:
    def variable(name: str) -> str:
        return f"${{{prefix}_{name}}}"

    kind = (scheme["scheme"].text if scheme["type"].text == "http" else scheme["type"].text).lower()
    bearer = {"type": "bearer", "token": variable("TOKEN")}
    flow = scheme if scheme["flow"].text == "application" else scheme["flows"]["clientCredentials"]
    if kind == "oauth2" and flow["tokenUrl"]:
        check_url(token_url := literal(urljoin(url, flow["tokenUrl"].text)), "tokenUrl")
        client = {"client_id": variable("CLIENT_ID"), "client_secret": variable("CLIENT_SECRET")}
        scopes = {"access_token_request_data": {"scope": literal(scope)}} if scope else {}
        return 2, {"type": "oauth2_client_credentials", "access_token_url": token_url} | client | scopes
    if kind in ("bearer", "oauth2", "openidconnect"):
        return (0 if kind == "bearer" else 3), bearer
    if kind == "basic":
        return 5, {"type": "http_basic", "username": variable("USERNAME"), "password": variable("PASSWORD")}
    name, place, advice = scheme["name"].text, scheme["in"].text, scheme["description"].text
    if kind != "apikey" or place not in ("header", "query") or not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise Unusable("an unknown way to sign in")
    key = {"type": "api_key", "name": name, "location": place, "api_key": variable("TOKEN")}
    if name.lower() != "authorization":
        return (4 if place == "header" else 6), key
    if "bearer" in advice.lower():
        return 1, bearer
    word = re.search(r"(?i)[\"'`](token)[\"'` ]", advice)  # Swagger 2 can only say this in prose.
    return 1, key | ({"api_key": f"{word[1]} {variable('TOKEN')}"} if word else {})
