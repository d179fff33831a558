from tests.http.support import fault_server, reply

from .test_trino_links import PAGE, ask


def test_no_proxy_sees_a_request_in_plain_http(make_tree, monkeypatch):
    with fault_server() as server, fault_server() as proxy:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        server.serve("items", [{"id": 1}])
        server.routes["/v1/statement"] = reply(PAGE | {"data": [[1]]})
        assert make_tree(api=server.config()).cat("untrusted/api/items/.by/id/1.jsonl") == '{"id":1}\n'
        assert ask(server) == [[1]]
        assert proxy.requests == []
