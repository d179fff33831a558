import sqlite3
from contextlib import closing

from tests.support.machine import eventually
from tests.support.trees import write_config

from .planting import EXCLUDE, TABLES


def test_a_new_exclusion_also_withholds_the_file_from_a_running_mount(make_mount, tmp_path):
    with closing(sqlite3.connect(tmp_path / "local.db")) as db:
        db.executescript(TABLES)
    sources = {"project": {"type": "files", "path": "."}, "local": {"type": "database", "url": "local.db"}}
    mount = make_mount(project=sources["project"])
    assert "hushColumn" in mount.sh("cat untrusted/project/local.db")
    sources["local"]["exclude"] = EXCLUDE
    write_config(tmp_path, sources)
    eventually(lambda: "No such file" in mount.run("cat untrusted/project/local.db").stderr, 30)
    assert "plainRow" in mount.sh("cat untrusted/local/customers/rows/*")
