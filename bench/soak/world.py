"""Sources that keep changing. Every value can be checked by itself, and each change is noted with its time."""

import hashlib
import json
import random
import sqlite3
import time
from collections import defaultdict, deque

import psycopg

from tests.http.support import reply

STABLE_ROWS, CHURNING_ROWS = 20_000, 500  # Even keys are never touched, and odd ones come and go.
DOCUMENTS, FILES, SESSIONS = 300, 40, 6
TTL = 2
SESSION_ID = "{:08x}-0000-4000-8000-000000000000".format


def seal(*parts):
    return hashlib.md5("-".join(map(str, parts)).encode()).hexdigest()


def file_bytes(number, revision):
    return f"{revision} {seal(number, revision)}\n".encode() * (1 + revision * 7919 % 9000)


class World:
    def __init__(self, folder, postgres, api):
        self.folder, self.api, self.pick = folder, api, random.Random(0)
        self.revisions = defaultdict(lambda: deque([(0.0, 0)], maxlen=200))
        self.url = postgres.url(postgres.create("soak"))
        self.databases = [
            psycopg.connect(self.url, autocommit=True),
            sqlite3.connect(folder / "lite.db", isolation_level=None, check_same_thread=False),
        ]
        self.databases[1].execute("pragma journal_mode = wal")
        for db in self.databases:
            db.execute("create table t (id integer primary key, v text)")
            db.execute(
                "insert into t values " + ",".join(f"({n}, '{seal(n) * 3}')" for n in range(0, 2 * STABLE_ROWS, 2))
            )
            db.execute("analyze")
        for name in ("files", "sessions"):
            (folder / name).mkdir()
        self.documents = [{}] * DOCUMENTS
        api.routes["/items"] = lambda handler: reply(self.documents)(handler)
        for change, count in [(self.edit_document, DOCUMENTS), (self.replace_file, FILES), (self.say, SESSIONS)]:
            for number in range(count):
                change(number)

    def sources(self):
        return {
            "pg": {"type": "database", "url": self.url, "ttl": TTL},
            "lite": {"type": "database", "url": "lite.db"},
            "api": self.api.config({"name": "items", "document": {}}) | {"ttl": TTL},
            "files": {"type": "files", "path": "files"},
            "history": {"type": "sessions", "paths": ["sessions"]},
        }

    def revision_at(self, thing, moment):
        """The latest that was complete by then."""
        return max((revision for when, revision in list(self.revisions[thing]) if when <= moment), default=0)

    def churn(self, ends):
        while time.monotonic() < ends:
            key = self.pick.randrange(CHURNING_ROWS) * (2 * STABLE_ROWS // CHURNING_ROWS) + 1
            for db in self.databases:
                if not db.execute(f"delete from t where id = {key}").rowcount:
                    db.execute(f"insert into t values ({key}, '{seal(key) * 3}')")
            self.edit_document(self.pick.randrange(DOCUMENTS))
            self.replace_file(self.pick.randrange(FILES))
            self.say(self.pick.randrange(SESSIONS))
            self.api.requests.clear()
            time.sleep(0.3)

    def edit_document(self, number):
        def change(revision):
            self.documents[number] = {
                "id": number,
                "title": f"take {revision}",
                "body": f"r{revision} {seal(number, revision)}",
            }

        self._revise(("document", number), change)

    def replace_file(self, number):
        def change(revision):
            (draft := self.folder / "draft").write_bytes(file_bytes(number, revision))
            draft.replace(self.folder / f"files/{number}.txt")

        self._revise(("file", number), change)

    def say(self, number):
        def change(revision):
            record = {
                "type": "user",
                "sessionId": SESSION_ID(number),
                "cwd": "/soak",
                "timestamp": "2026-01-01T00:00:00Z",
            }
            record |= {
                "uuid": seal(number, revision),
                "parentUuid": seal(number, revision - 1) if revision > 1 else None,
            }
            with open(self.folder / f"sessions/{SESSION_ID(number)}.jsonl", "a") as file:
                print(
                    json.dumps(record | {"message": {"role": "user", "content": f"said {record['uuid']}"}}), file=file
                )

        self._revise(("session", number), change)

    def _revise(self, thing, change):
        change(revision := self.revisions[thing][-1][1] + 1)
        self.revisions[thing].append((time.monotonic(), revision))
