"""Makes the fixture of each stored format that has none yet: `python -m tests.formats.make`.

A fixture stands for what users have on disk, so it is never made again. A new format gets a new one beside it.
"""

import json
import os
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

from overlay.work import directory
from overlay.work.store import Store
from overlay_adapters.sessions import store

from .transcripts import ORIGINALS, RelativeArchive, contents

FIXTURES = Path(__file__).parent / "fixtures"
TAR = ["tar", "--xattrs", "--xattrs-include=user.*"]


def make_work():
    work = Store(Path("work"), 2**20)
    for path, text, origins in [
        ("plan.md", "# First plan\n", []),
        ("plan.md", "# Second plan\n", []),
        ("memory/pool.md", "---\ndescription: The pool holds 4\nsupported_by: [work/plan.md]\n---\n", []),
        ("orders.csv", "id,kg\n1,2\n", ["postgresql://db.example/shop"]),
        ("orders.csv", "id,kg\n1,2\n2,5\n", ["postgresql://db.example/shop", "https://tracker.example/api/"]),
        ("inbox/café.txt", "downloaded\n", []),
    ]:
        work.write(directory.place_of(path), [text.encode()], origins.copy)


def make_sessions():
    archive = RelativeArchive()
    for name, records in ORIGINALS.items():
        os.utime(archive.append(*records, name=name), (0, 0))  # Or it would be live for the next five minutes.
    archive.source.forget("f0f0f0f0")
    Path("expected.json").write_text(json.dumps(contents(archive), indent=1))
    archive.source.close()
    subprocess.run(["rm", "-r", archive.folder, "data/writer.lock"], check=True)


if __name__ == "__main__":
    FIXTURES.mkdir(exist_ok=True)
    for name, make in {f"work-{directory.FORMAT}": make_work, f"sessions-{store.FORMAT}": make_sessions}.items():
        if not (fixture := FIXTURES / f"{name}.tar.gz").exists():
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                make()
                anonymous = ["--owner=0", "--group=0", "--numeric-owner", "--sort=name"]
                subprocess.run([*TAR, *anonymous, "-czf", fixture, *sorted(os.listdir())], check=True)
