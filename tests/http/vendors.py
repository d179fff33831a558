"""Fakes of the vendors that cannot run here, written from their documentation. Each sends two records a page."""

import base64
import json
import re
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "vendor-test-token"
LONG_AGO = "2020-03-04T05:06:00.000Z"


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime())


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def page_of(records, cursor):
    start = int(cursor or 0)
    return records[start : start + 2], str(start + 2) if start + 2 < len(records) else None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        arguments = dict(parse_qsl(url.query)) | (json.loads(body) if body[:1] == "{" else dict(parse_qsl(body)))
        self.server.vendor.asked.append((url.path, arguments))
        status, answer, *headers = self.server.vendor.answer(url.path, arguments, self.headers)
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def running(vendor):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.vendor, vendor.url, vendor.asked = vendor, f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield vendor
        finally:
            server.shutdown()


class GitHub:
    """For pull requests, which the emulator leaves out of its issues."""

    def __init__(self, listings):
        self.listings, self.last_page = listings, 400

    def answer(self, path, arguments, headers):
        records = self.listings[path.removeprefix("/repos/acme/api/")]
        if path.endswith("/comments"):
            records = [record for record in records if record["updated_at"] > arguments.get("since", "")]
            if (arguments.get("sort"), arguments.get("direction")) == ("updated", "asc"):
                records.sort(key=lambda record: record["updated_at"])
        if int(arguments.get("page", 0)) >= 2 * self.last_page:
            return 422, {"message": "pagination is limited"}
        records, following = page_of(records, arguments.get("page"))
        link = f'<{path}?{urlencode(arguments | {"page": following})}>; rel="next"' if following else ""
        return 200, records, ("Link", link)


class Slack:
    """Unlike the emulator, it obeys `oldest`."""

    def __init__(self):
        self.messages, self.is_limited = [], False

    def answer(self, path, arguments, headers):
        if path == "/users.list":
            name, records = "members", [{"id": "U1", "name": "ann", "real_name": "Ann Lee"}]
        elif path == "/conversations.list":
            name, records = "channels", [{"id": f"C{n}", "name": f"room{n}", "is_member": n == 1} for n in (1, 2)]
        elif arguments["channel"] != "C1":
            return 200, {"ok": False, "error": "not_in_channel"}
        elif path == "/conversations.replies":
            name, records = "messages", [self.shown(m) for m in self.thread(arguments["ts"])]
        else:
            tops = [m for m in self.messages if "thread_ts" not in m or m.get("subtype") == "thread_broadcast"]
            recent = [m for m in reversed(tops) if float(m["ts"]) > float(arguments.get("oldest", 0))]
            name, records = "messages", [self.shown(m) for m in recent]
        records, following = page_of(records, arguments.get("cursor"))
        limited = (
            {"is_limited": True}
            if self.is_limited and "history" in path and arguments.get("oldest", "0") == "0"
            else {}
        )
        return 200, {"ok": True, name: records, "response_metadata": {"next_cursor": following or ""}} | limited

    def thread(self, ts):
        return [m for m in self.messages if ts in (m["ts"], m.get("thread_ts"))]

    def shown(self, message):
        if replies := self.thread(message["ts"])[1:]:
            message = message | {"thread_ts": message["ts"], "reply_count": len(replies)}
            message["latest_reply"] = replies[-1]["ts"]
        return {"type": "message", "user": "U1"} | message


class Linear:
    def __init__(self, issues, comments):
        self.records = {"issues": issues, "comments": comments}
        self.throttles = 0

    def answer(self, path, arguments, headers):
        if headers["Authorization"] != TOKEN:
            return 400, {"errors": [{"message": "Authentication required"}]}
        if self.throttles:
            self.throttles -= 1
            return 400, {"errors": [{"extensions": {"code": "RATELIMITED"}}]}, ("Retry-After", "0")
        variables, name = arguments["variables"], re.search(r"page: (\w+)", arguments["query"])[1]
        since = seconds(variables["filter"]["updatedAt"]["gte"])
        records = [record for record in self.records[name] if seconds(record["updatedAt"]) >= since]
        nodes, following = page_of(records, variables.get("after"))
        info = {"hasNextPage": bool(following), "endCursor": following or "end"}
        teams = [{"key": "ENG"}] * ("ENG" in variables.get("teams", {"key": {"in": ["ENG"]}})["key"]["in"])
        return 200, {"data": {"teams": {"nodes": teams}, "page": {"nodes": nodes, "pageInfo": info}}}


class Jira:
    def __init__(self, issues, comments):
        self.issues, self.comments, self.token = issues, comments, TOKEN

    def answer(self, path, arguments, headers):
        is_known = base64.b64decode(headers["Authorization"].split()[1]).decode() == f"a@example.com:{self.token}"
        match path.removeprefix("/rest/api/3/").split("/"):
            case ["project", "ENG"] if is_known:
                return 200, {"id": "100", "key": "ENG", "name": "Engineering"}
            case ["search", "jql"]:
                since = int(re.fullmatch(r"project = 100 AND updated >= (\d+) ORDER BY .*", arguments["jql"])[1])
                found = [i for i in self.issues if is_known and seconds(i["fields"]["updated"]) * 1000 >= since]
                for issue in found:
                    issue["fields"]["comment"] = {"total": len(self.comments.get(issue["id"], []))}
                issues, following = page_of(found, arguments.get("nextPageToken"))
                return 200, {"issues": issues} | ({"nextPageToken": following} if following else {})
            case ["issue", id, "comment"]:
                every = self.comments[id]
                return 200, {"comments": page_of(every, arguments["startAt"])[0], "total": len(every)}
        return 404, {"errorMessages": ["No project could be found"], "errors": {}}


class Notion:
    def __init__(self, pages, texts):
        self.pages, self.texts, self.is_truncated, self.transcript = pages, texts, False, ""

    def answer(self, path, arguments, headers):
        if headers["Notion-Version"] != "2026-03-11" or headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"object": "error", "code": "unauthorized"}
        match path.split("/")[1:]:
            case ["pages", id, "markdown"]:
                text = self.texts[id] + self.transcript * (arguments.get("include_transcript") == "true")
                return 200, {"id": id, "markdown": text, "truncated": self.is_truncated}
            case ["users"]:
                records = [{"id": "u-1", "name": "Ann Lee"}]
            case _:
                records = sorted(self.pages, key=lambda page: page["last_edited_time"], reverse=True)
        results, following = page_of(records, arguments.get("start_cursor"))
        return 200, {"object": "list", "results": results, "has_more": bool(following), "next_cursor": following}
