"""A server that misbehaves on request, and short ways to read a snapshot."""

import hashlib
import json
import threading
from contextlib import contextmanager, suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from overlay.contract import Scan
from overlay_adapters.http.records import iso

TOKEN = "s3cret/token+value"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        url, routes = urlsplit(self.path), self.server.routes
        self.query = dict(parse_qsl(url.query))
        with suppress(OSError):
            (routes.get(self.path) or routes.get(f"{url.path}?*") or reply(b"", status=404))(self)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class FaultServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes, self.requests, self.ended = {}, [], threading.Event()

    def serve(self, name, *pages):
        """Serve these pages at /name, joined by Link headers."""
        paths = [f"/{name}", *(f"/{name}?page={n}" for n in range(2, len(pages) + 1))]
        for path, page, following in zip(paths, pages, [*paths[1:], None], strict=True):
            links = {"Link": f'<{following}>; rel="next"'} if following else {}
            self.routes[path] = page if callable(page) else reply(page, **links)

    def config(self, *resources, **client):
        return {
            "type": "http",
            "client": {"base_url": self.url, "auth": {"type": "bearer", "token": TOKEN}, **client},
            "resources": list(resources or [{"name": "items"}]),
        }

    def handle_error(self, *_):
        pass  # Clients hang up on purpose.


@contextmanager
def fault_server():
    with FaultServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()


def reply(body, status=200, **headers):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()

    def send(handler):
        handler.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(data)

    return send


def in_turn(*replies):
    """The last one repeats."""
    left = list(replies)
    return lambda handler: (left.pop(0) if len(left) > 1 else left[0])(handler)


class Listing:
    """A changing collection in pages: with ETags, `since`, a server's clock, and a fault on request."""

    def __init__(self, records=(), size=3, newest_first=False):
        self.records = {record["id"]: record for record in records}
        self.size, self.newest_first = size, newest_first
        self.now, self.faults, self.statuses = 1_700_000_000, {}, []

    def write(self, id, **fields):
        self.now += 100
        self.records[id] = {"id": id, "updated_at": iso(self.now), **fields}

    def all(self):
        return [self.records[id] for id in sorted(self.records)]

    def __call__(self, handler):
        number = int(handler.query.get("page", 1))
        if fault := self.faults.get(number):
            return fault(handler)
        found = [record for record in self.all() if record.get("updated_at", "") >= handler.query.get("since", "")]
        if self.newest_first:
            found.sort(key=lambda record: record["updated_at"], reverse=True)
        body = json.dumps(found[(number - 1) * self.size : number * self.size]).encode()
        headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()}"'}
        if number * self.size < len(found):
            headers["Link"] = f'<?{urlencode(handler.query | {"page": number + 1})}>; rel="next"'
        is_same = handler.headers["If-None-Match"] == headers["ETag"]
        self.statuses.append(304 if is_same else 200)
        handler.date_time_string = lambda: formatdate(self.now, usegmt=True)
        return reply(b"" if is_same else body, self.statuses[-1], **headers)(handler)


def hang(handler):
    handler.server.ended.wait()


def cut(handler):
    handler.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n[{"id":2}]')
    handler.close_connection = True


def drip(opening):
    def send(handler):
        handler.wfile.write(opening)
        while not handler.server.ended.wait(0.02):
            handler.wfile.write(b" ")

    return send


def resource(snapshot, name="items"):
    return {node.name: node for node in snapshot.root.children()}[name]


def lines(table, scan=None):
    return b"".join(table.rows(scan or Scan())).splitlines()


def records(snapshot, name="items"):
    return [json.loads(line) for line in lines(resource(snapshot, name))]


def documents(snapshot, name="items"):
    return {node.id: node for bucket in resource(snapshot, name).children() for node in bucket.children()}
