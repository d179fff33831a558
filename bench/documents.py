"""A walk of 10,000 documents of 2 KB, mirrored from Datasette."""

import random
import sqlite3
from contextlib import closing

from tests.support.datasette import datasette
from tests.support.trees import Mount, write_config

from .harness import Contender, bindfs, race
from .mirage import mirage

COUNT = 10_000
GREP = "grep -r --exclude='README*' NEEDLE {} | wc -l"


def make_issues(path, count, words_in_body, needle_at=7777):
    pick = random.Random(1)
    words = ["".join(pick.choices("etaoinshrdlucmfw", k=pick.randint(2, 9))) for _ in range(5000)]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("create table issues (id integer primary key, title, body)")
        for n in range(count):
            body = " ".join(pick.choices(words, k=words_in_body)) + (" NEEDLE" if n == needle_at else "")
            database.execute("insert into issues values (?, ?, ?)", (n, " ".join(pick.choices(words, k=5)), body))


def issues_source(url):
    endpoint = {"path": "issues.json", "params": {"_shape": "objects", "_size": 1000}, "data_selector": "rows"}
    resource = {"name": "issues", "primary_key": "id", "endpoint": endpoint}
    return {
        "type": "http",
        "client": {"base_url": f"{url.rstrip('/')}/api/", "paginator": {"type": "header_link"}},
        "resources": [resource | {"document": {"title": "title", "body": "body"}}],
    }


def run(folder):
    make_issues(folder / "api.db", COUNT, 280)
    with datasette(folder / "api.db") as url:
        mount = Mount(write_config(folder, {"api": issues_source(url)}))
        ours, theirs = mount.path / "untrusted/api/issues", folder / "bindfs"
        with mount:
            mount.sh(f"cat untrusted/api/.refresh && cp -r {ours} {folder}/ext4 && chmod -R u+w {folder}/ext4")
        with bindfs(folder / "ext4", theirs), mirage("disk", folder / "peer", folder / "ext4"):
            rival = Contender("bindfs", GREP.format(theirs))
            first_read = Contender("ctxfs", GREP.format(ours), lambda: mount)
            race("10,000 documents, first `grep -r` after a restart", first_read, (rival, 3), expected=1)
            with mount:
                mount.sh(GREP.format(ours))
                for work, command, expected, target in [
                    ("warm `grep -r`", GREP, 1, 1.2),
                    ("`find`", "find {} -type f ! -name 'README*' | wc -l", COUNT, 2.5),
                    ("`ls -lR`", "ls -lR {} | grep -v README | grep -c md$", COUNT, 2.5),
                ]:
                    race(
                        f"10,000 documents, {work}",
                        Contender("ctxfs", command.format(ours)),
                        (Contender("bindfs", command.format(theirs)), target),
                        (Contender("Mirage", command.format(folder / "peer"), rounds=1), 0.5),
                        expected=expected,
                    )
