"""Looks for excluded data by every route. Its names and values begin with `hush`, and their neighbours with `plain`."""

import os
import re

from tests.leaks.looking import everything_in
from tests.support.trees import Mount, ctxfs, write_config

EXCLUDE = {"tables": ["*_log"], "columns": ["people.*_pin"]}

# Each question, with what its answer must hold. An answer may repeat only the secrets in its question.
QUESTIONS = {
    "grep -ra '' . && find .": "plainRow",
    "cat untrusted/db/people/.by/name/plainRow.jsonl": '"plainRow"',
    "cat untrusted/db/people/.by/pin/1.jsonl": "There are: name",
    "cat untrusted/db/people/.by/hush_pin/null.jsonl": "no column",
    "cat untrusted/db/hush_log/README.md untrusted/db/copy/README.md": "No such file",
    "cat untrusted/db/.index.md untrusted/db/people/.index.md": "name",
    "cat '.sql/select *, p from db.people p'": "plainRow",
    "cat '.sql/select hush_pin from db.people'": "Binder Error",
    "cat '.sql/from db.hush_log'": "people",
    "cat '.sql/from db.copy'": "people",
    "cat '.sql/describe db.people'": "name",
    "cat 'untrusted/db/.sql/select * from people'": "do not enforce",
    "cat 'untrusted/db/.sql/select * from hush_log'": "no table",
    "cat 'untrusted/db/.sql/select * from information_schema.columns'": "no table",
    "echo $'-- source: db\\nselect * from people' > work/q.sql; cat work/q.sql.csv": "do not enforce",
    "cat .search/plainRow .locate/1 .status": "db",
}


def secrets(text):
    return set(re.findall(r"hush\w*", text.lower()))


def check_every_route(url, folder, monkeypatch):
    """For a database with `people (name, hush_pin)`, a table `hush_log`, and a view `copy` that reads either."""
    for kind in ("CACHE", "DATA"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(folder / "kept" / kind))
    config = write_config(folder, {"db": {"type": "database", "url": url, "exclude": EXCLUDE}})
    with Mount(config) as mount:
        mount.sh("cat untrusted/db/.refresh")
        for question, control in QUESTIONS.items():
            answer = mount.run(f"({question}) 2>&1").stdout
            assert control in answer and secrets(answer) <= secrets(question), f"{question}\n{answer}"
        marks = [os.getxattr(path, name) for path in mount.path.rglob("*") for name in os.listxattr(path)]
        assert marks and not secrets(repr(marks))
        assert secrets(mount.sh("cat .errors")) <= secrets(" ".join(QUESTIONS))
    assert ctxfs("export", "-c", config, folder / "copy").returncode == 0
    for place, allowed in [("copy", set()), ("kept", secrets(" ".join(QUESTIONS)))]:
        found = everything_in(folder / place)
        assert "plainRow" in found and secrets(found) <= allowed
