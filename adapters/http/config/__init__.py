"""The keys of an `http` source. Where dlt's `rest_api` has a name for something, we use it."""

import hashlib
import re
from collections.abc import Iterator

import msgspec

from overlay.contract import Duration, SourceConfig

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
        endpoints = [resource.endpoint for resource in self.resources]
        for fields in [self.client.headers, *(f for e in endpoints for f in (e.params, e.form or {}, e.json or {}))]:
            for name, value in fields.items():
                if _SECRET_NAME.search(name) and isinstance(value, str):
                    yield re.sub(r"(?i)^(bearer|basic|token) ", "", value)

    def fingerprint(self) -> str:
        """Changes with anything that decides what the mirror holds. Another token may see other records."""
        client = self.client
        deciding = [client.base_url, client.auth, client.headers, client.paginator, self.resources]
        return hashlib.sha256(msgspec.json.encode(deciding, enc_hook=float)).hexdigest()[:16]
