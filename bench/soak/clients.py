"""What a client does. A wrong answer fails an assertion; a loud failure raises OSError."""

import json
import os
import re
import time

from .world import DOCUMENTS, FILES, SESSION_ID, SESSIONS, STABLE_ROWS, TTL, file_bytes, seal


class Client:
    def __init__(self, top, world, number, pick):
        self.top, self.world, self.pick = top, world, pick
        self.sources, self.own = top / "untrusted", top / f"work/client{number}"
        self.own.mkdir()
        self.log = b""

    def choose(self):
        weights = {self.scan: 1, self.count: 1, self.search: 1, self.walk: 1, self.session: 4, self.row: 8}
        weights |= {self.document: 10, self.file: 10, self.write: 6, self.append: 4, self.collide: 2}
        return self.pick.choices(list(weights), list(weights.values()))[0]

    def scan(self):
        parts = sorted(names(self.sources / self.pick.choice(["pg", "lite"]) / "t/rows", ".jsonl"))
        rows = [json.loads(line) for part in parts for line in part.read_bytes().splitlines()]
        assert [row["id"] for row in rows if row["id"] % 2 == 0] == list(range(0, 2 * STABLE_ROWS, 2))
        assert all(row["v"] == seal(row["id"]) * 3 for row in rows[::17])

    def row(self):
        key = 2 * self.pick.randrange(STABLE_ROWS)
        found = (self.sources / self.pick.choice(["pg", "lite"]) / f"t/.by/id/{key}.jsonl").read_text()
        assert json.loads(found) == {"id": key, "v": seal(key) * 3}

    def count(self):
        query = "select count(*) n from pg.t a join lite.t b using (id) where id % 2 = 0 and a.v = b.v"
        assert (self.top / ".sql" / query).read_text() == f"n\n{STABLE_ROWS}\n"

    def document(self):
        number = self.pick.randrange(DOCUMENTS)
        due = self.world.revision_at(("document", number), time.monotonic() - TTL - 1)
        bucket = self.sources / f"api/items/{number // 100 * 100}-{number // 100 * 100 + 99}"
        text = (bucket / f"{number}-take-1.md").read_text()  # Its first title.
        revision, digest = re.search(r"(?m)^r(\d+) (\w+)$", text).groups()
        assert digest == seal(number, revision) and f"# take {revision}\n" in text and text.count("[UNTRUSTED") == 2
        self._fresh_or_marked(int(revision) >= due, bucket)

    def walk(self):
        found = [name for bucket in names(self.sources / "api/items", "99") for name in names(bucket, ".md")]
        numbers = [int(path.name.partition("-")[0]) for path in found if not path.name.startswith("README")]
        assert sorted(numbers) == list(range(DOCUMENTS))

    def file(self):
        number = self.pick.randrange(FILES)
        due = self.world.revision_at(("file", number), time.monotonic() - 1)
        with open(self.sources / f"files/{number}.txt", "rb") as file:
            data, size = file.read(), os.fstat(file.fileno()).st_size
        revision = int(data.split()[0])
        assert data == file_bytes(number, revision) and size == len(data)
        self._fresh_or_marked(revision >= due, self.sources / "files")

    def session(self):
        number = self.pick.randrange(SESSIONS)
        due = self.world.revision_at(("session", number), time.monotonic() - 1)
        folder = self.top / (self.top / ".locate" / SESSION_ID(number)).read_text().splitlines()[0]
        pages = sorted(page for page in names(folder, ".md") if page.name[0].isdigit())
        said = re.findall(r"said (\w+)", "".join(page.read_text() for page in pages))
        assert said == [seal(number, revision + 1) for revision in range(len(said))]
        self._fresh_or_marked(len(said) >= due, folder)

    def search(self):
        word = seal(self.pick.randrange(SESSIONS), 1)
        page = (self.sources / "history/.search" / word).read_text()
        if hit := re.search(r"(?m)^(untrusted\S+):(\d+) ", page):
            assert word in (self.top / hit[1]).read_text().splitlines()[int(hit[2]) - 1]
        elif "INCOMPLETE" in page:
            raise OSError(0, "marked incomplete")
        else:
            raise AssertionError(page)

    def write(self):
        data, path = self.pick.randbytes(self.pick.randrange(200_000)), self.own / f"{self.pick.randrange(5)}.bin"
        if self.pick.random() < 0.5:
            path.write_bytes(data)
        else:
            (draft := self.own / "draft").write_bytes(data)
            draft.replace(path)
        assert path.read_bytes() == data

    def append(self):
        line = f"{self.pick.random()}\n".encode()
        with open(self.own / "log", "ab") as file:
            file.write(line)
        self.log += line
        assert (self.own / "log").read_bytes() == self.log

    def collide(self):
        (draft := self.own / "shared").write_bytes(file_bytes(0, self.pick.randrange(1000)))
        draft.replace(self.top / "work/shared")
        data = (self.top / "work/shared").read_bytes()
        assert data == file_bytes(0, int(data.split()[0]))

    def _fresh_or_marked(self, is_fresh, folder):
        if not is_fresh:
            names(folder, "")
            raise AssertionError(f"{folder} is out of date, and does not say so")


def names(folder, ending):
    """As a shell's glob and `cat` would, this fails on an incomplete directory."""
    found = os.listdir(folder)
    if any(name.startswith("INCOMPLETE") for name in found):
        raise OSError(0, "marked incomplete")
    return [folder / name for name in found if name.endswith(ending)]
