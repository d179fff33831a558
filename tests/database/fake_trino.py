"""A Trino whose statistics are slow or fail, which no connector of the real one can be made to do."""

from contextlib import contextmanager

from tests.http.support import fault_server, reply

PAGE = {"id": "q", "stats": {}, "infoUri": ""}
SLOW = {}  # The server keeps saying that the statement runs.


def counted(rows):
    return {"data": [[None, None, None, None, float(rows)]]}


def failed(type, name):
    return {"error": {"errorType": type, "errorName": name, "message": name}}


@contextmanager
def fake_trino(statistics):
    """Gives its URL, and the tables whose statistics were asked for. `statistics` holds each table's reply."""
    asked = []

    def answer(handler):
        sql = handler.body.decode()
        if sql.startswith("show stats"):
            asked.append(sql.split('"')[-2])
            page = statistics[asked[-1]] or {"nextUri": f"{server.url}/running"}
        else:
            rest = ["id", "bigint", "YES", None] if "column_name" in sql else ["BASE TABLE", None, False]
            page = {"data": [["s", name, *rest] for name in statistics]}
        reply(PAGE | page)(handler)

    with fault_server() as server:
        server.routes["/v1/statement"] = answer
        server.routes["/running"] = reply(PAGE | {"nextUri": f"{server.url}/running"})
        yield f"trino://ann@127.0.0.1:{server.server_port}/c/s", asked
