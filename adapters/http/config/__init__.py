"""The keys of an `http` source. Where dlt's `rest_api` has a name for something, we use it."""

import hashlib
import re
from collections.abc import Iterator
from urllib.parse import parse_qsl

import msgspec

from overlay.contract import Duration, SourceConfig
from overlay.contract.secrets import looks_like_a_key

from .client import ClientConfig
from .resources import Resource

_SECRET_NAME = re.compile(r"authorization|cookie|password|secret|token$|api.?key|^key$", re.IGNORECASE)


class HttpConfig(SourceConfig, kw_only=True):
    client: ClientConfig
    resources: list[Resource]
    full_sync_every: Duration = Duration(3600)

    def credentials(self) -> Iterator[str]:
        if self.client.auth:
            yield from self.client.auth.credentials()
        sent: list[tuple[str, object]] = [*self.client.headers.items()]
        for endpoint in (resource.endpoint for resource in self.resources):
            sent += parse_qsl(endpoint.path.partition("?")[2])
            sent += [*endpoint.params.items(), *(endpoint.form or endpoint.json or {}).items()]
        for name, value in sent:
            if isinstance(value, str) and (_SECRET_NAME.search(name) or looks_like_a_key(name, value)):
                yield re.sub(r"(?i)^(bearer|basic|token) ", "", value)

    def fingerprint(self) -> str:
        """Changes with anything that decides what the mirror holds. Another token may see other records."""
        client = self.client
        deciding = [client.base_url, client.auth, client.headers, client.paginator, self.resources]
        return hashlib.sha256(msgspec.json.encode(deciding, enc_hook=float)).hexdigest()[:16]
