"""Sources that change at random, each with a plain account of what it holds. Tiny alphabets make names collide.

`state()` is a value. `at(state, path)` is what a path then holds: bytes, a set of names, or None.
"""

import json
import re
import shutil
import sqlite3
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

_versions = count()


class Modelled:
    def seen(self, path, found):
        """The part of an answer that the model predicts."""
        return found


class Folder(Modelled):
    """Each change is made in `plain`, which is the model, and in any `twins`."""

    def __init__(self, path, plain, twins=()):
        self.path, self.plain, self.twins = path, plain, twins
        plain.mkdir()

    def some_path(self, pick):
        return "/".join(pick.choices(["a", "b", "c d"], k=pick.choice([0, 1, 1, 1, 2, 2, 3])))

    def change(self, pick):
        a, b = (self.some_path(pick) or "a" for _ in range(2))
        data = f"word {next(_versions):06}\n".encode() * pick.choice([0, 1, 1, 1, 700, 30_000])

        def replace(top):
            (top / ".draft").write_bytes(data)
            (top / ".draft").rename(top / a)

        def overwrite(top):
            (top / a).write_bytes(data)

        def make_folder(top):
            (top / a).mkdir()

        def rename(top):
            (top / a).rename(top / b)

        def remove(top):
            shutil.rmtree(top / a) if (top / a).is_dir() else (top / a).unlink()

        # In work/, as on a disk, an open file would see an overwrite.
        change = pick.choice([replace, replace if self.twins else overwrite, make_folder, rename, rename, remove])
        outcomes = {_errno_of(change, top) for top in (self.plain, *self.twins)}
        assert len(outcomes) == 1, (change.__name__, a, b, outcomes)
        return change.__name__, a, b, len(data), *outcomes

    def state(self):
        return {
            "/".join(path.relative_to(self.plain).parts): (
                path.read_bytes() if path.is_file() else frozenset(each.name for each in path.glob("[!.]*"))
            )
            for path in [self.plain, *self.plain.rglob("[!.]*")]
        }

    def at(self, state, path):
        return state.get(path)


def _errno_of(change, top):
    try:
        return change(top)
    except OSError as error:
        return error.errno


class Tracker(Modelled):
    """An API whose issues are edited, retitled and deleted."""

    path = "untrusted/tracker"
    IDS, TITLES = (1, 2, 11, 100), ("red", "green", "red green")

    def __init__(self):
        self.issues = issues = {}

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                records = [{"id": id, "title": title, "body": body} for id, (title, body) in issues.copy().items()]
                self.send_response(200)
                self.end_headers()
                with suppress(OSError):
                    self.wfile.write(json.dumps(records).encode())

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.config = {
            "type": "http",
            "client": {"base_url": f"http://127.0.0.1:{self.server.server_port}/", "rate": {"limit": 10**6}},
            "resources": [{"name": "issues", "document": {"title": "title"}}],
        }

    def some_path(self, pick):
        id = pick.choice(self.IDS)
        file = f"issues/{_bucket(id)}/{_name(id, pick.choice(self.TITLES))}"
        return pick.choice(["issues", f"issues/{_bucket(id)}", file, file, file])

    def change(self, pick):
        id, title = pick.choice(self.IDS), pick.choice(self.TITLES)
        body = f"word {next(_versions)}\n" * pick.choice([1, 900])
        if pick.random() < 0.25:
            return "delete", id, bool(self.issues.pop(id, None))
        self.issues[id] = title, pick.choice([body, self.issues.get(id, ("", body))[1]])
        return "edit", id, title

    def state(self):
        return dict(self.issues)

    def at(self, state, path):
        match path.split("/"):
            case [_]:
                return frozenset(map(_bucket, state))
            case [_, bucket]:
                return frozenset(_name(id, title) for id, (title, _) in state.items() if _bucket(id) == bucket) or None
            case [_, _, name] if issue := state.get(int(name.split("-")[0])):
                return "\n".join(issue).encode()

    def seen(self, path, found):
        if not isinstance(found, bytes):
            return found
        assert re.fullmatch(rb"(?s)\[UNTRUSTED (\w+) begin\].*\n\[UNTRUSTED \1 end\][^\n]*\n", found)
        return b"".join(re.findall(rb"(?m)^(?:# |> )?((?:red|green|word).*\n)", found))


def _bucket(id):
    return f"{id // 100 * 100}-{id // 100 * 100 + 99}"


def _name(id, title):
    return f"{id}-{title.replace(' ', '-')}.md"


class Shop(Modelled):
    """A table, read by parts of any range and through `.by/`."""

    path = "untrusted/shop"

    def __init__(self, file):
        self.file, self.rows = file, {}
        self._run("create table t (id integer primary key, v text)")

    def some_path(self, pick):
        low, high = pick.choice(["start", 2]), pick.choice([4, "end"])
        return pick.choice([f"t/rows/0001-{low}..{high}.jsonl"] * 2 + [f"t/.by/id/{pick.randrange(2)}.jsonl", "t"])

    def change(self, pick):
        id, value = pick.randrange(6), f"{next(_versions):06}" * pick.choice([1, 1, 20_000])
        if pick.random() < 0.3:
            self._run("delete from t where id = ?", id)
            return "delete", id, bool(self.rows.pop(id, None))
        self._run("replace into t values (?, ?)", id, value)
        self.rows[id] = value
        return "replace", id, value[:6], len(value)

    def state(self):
        return dict(self.rows)

    def at(self, state, path):
        if path == "t":
            return frozenset(["rows", "schema.sql"])
        if part := re.search(r"-(\w+)\.\.(\w+)", path.replace("start", "0").replace("end", "9")):
            ids = range(int(part[1]), int(part[2]))
        else:
            ids = [int(re.search(r"\d", path)[0])]
        return "".join(f'{{"id":{id},"v":"{state[id]}"}}\n' for id in ids if id in state).encode()

    def _run(self, sql, *values):
        with closing(sqlite3.connect(self.file, isolation_level=None, timeout=30)) as database:
            database.execute("pragma synchronous = off")
            database.execute(sql, values)
