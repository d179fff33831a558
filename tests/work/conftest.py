import sqlite3
from contextlib import closing

import pytest

from tests.support.trees import Mount, write_config


class Shells(Mount):
    """Each script runs in a Unix session of its own, as an agent's commands do."""

    def run(self, script, timeout=60):
        return super().run(f"setsid -w bash -o pipefail <<'END_OF_SCRIPT'\n{script}\nEND_OF_SCRIPT", timeout)

    def trust(self, path):
        return self.sh(f"getfattr --only-values -n user.ctxfs.trust {path}")

    def origin(self, path):
        return self.sh(f"getfattr --only-values -n user.ctxfs.origin {path}")


def shop_config(folder, **top):
    with closing(sqlite3.connect(folder / "shop.db")) as db:
        db.executescript("create table orders (id integer primary key, note); insert into orders values (1, 'a/b')")
    (folder / "docs").mkdir()
    (folder / "docs/guide.txt").write_text("the owner's words\n")
    sources = {
        "shop": {"type": "database", "url": "shop.db"},
        "docs": {"type": "files", "path": "docs", "trust": "trusted"},
    }
    return write_config(folder, sources, work="work", **top)


@pytest.fixture
def mount(tmp_path):
    with Shells(shop_config(tmp_path)) as mount:
        yield mount


@pytest.fixture(scope="module")
def shared_mount(tmp_path_factory):
    with Shells(shop_config(tmp_path_factory.mktemp("work"))) as mount:
        yield mount
