"""What the Trino client would do by itself with a server's links and waits."""

from contextlib import closing

import pytest

from overlay.contract import Secrets, SourceError
from overlay_adapters.database.address import Address
from overlay_adapters.database.trino.catalog import Catalog
from overlay_adapters.database.trino.session import TrinoSession
from tests.http.support import fault_server, reply

PAGE = {"id": "q", "stats": {}, "infoUri": ""}


def ask(server):
    address = Address.parse(f"trino://ann@127.0.0.1:{server.server_port}/shop?token=hushTrino", Secrets(), ["token"])
    with closing(TrinoSession(address, False, Catalog("shop"), Secrets())) as session:
        return session.query("select 1")


def test_credentials_follow_no_link_to_another_origin():
    with fault_server() as server, fault_server() as other:
        server.routes["/next"] = other.routes["/next"] = reply(PAGE | {"data": [[1]]})
        server.routes["/v1/statement"] = reply(PAGE | {"nextUri": f"{server.url}/next"})
        assert ask(server) == [[1]] and server.requests[-1] == ("/next", "Bearer hushTrino")
        server.routes["/v1/statement"] = reply(PAGE | {"nextUri": f"{other.url}/next"})
        with pytest.raises(SourceError, match="must not get the credentials"):
            ask(server)
        assert other.requests == []


def test_a_long_wait_fails_at_once():
    with fault_server() as server, pytest.raises(SourceError, match="slow down"):
        server.routes["/v1/statement"] = reply(b"", 429, **{"Retry-After": "3600"})
        ask(server)
