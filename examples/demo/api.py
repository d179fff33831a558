"""The demo's issue tracker: `python3 api.py PORT` serves tracker.json on 127.0.0.1.

GET /api/issues and /api/labels take a bearer token, and give pages joined by Link headers.
"""

import json
import os
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

DATA = Path(__file__).with_name("tracker.json")
TOKEN = os.environ.get("DEMO_TOKEN") or "demo-tracker-token"
PAGE_SIZE = 15


class Tracker(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        page = parse_qs(url.query).get("page", ["1"])[0]
        # Read for each request, so that an edit to the file shows in the tree.
        records = json.loads(DATA.read_bytes()).get(url.path.removeprefix("/api/"))
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.answer(401, {"error": "send the bearer token"})
        elif records is None:
            self.answer(404, {"error": "try /api/issues or /api/labels"})
        elif not page.isdecimal() or int(page) < 1:
            self.answer(400, {"error": "pages count from 1"})
        else:
            end = int(page) * PAGE_SIZE
            following = f"{url.path}?page={int(page) + 1}" if end < len(records) else ""
            self.answer(200, {"items": records[end - PAGE_SIZE : end]}, following)

    def answer(self, status: int, body: object, following: str = "") -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        if following:
            self.send_header("Link", f'<{following}>; rel="next"')
        self.end_headers()
        self.wfile.write(data)


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8765
    with ThreadingHTTPServer(("127.0.0.1", port), Tracker) as server, suppress(KeyboardInterrupt):
        server.serve_forever()
