"""Writing to `work/`."""

import itertools

from tests.support.trees import Mount, write_config

from .harness import Contender, bindfs, race

SMALL = "for n in {1..1000}; do echo note $n > $n.md; done; ls | wc -l"
LARGE = "dd if=/dev/zero of=big bs=1M count=1000 status=none; stat -c %s big; rm big"


def run(folder):
    (folder / "ext4").mkdir()
    numbers = itertools.count()

    def contender(name, top, script):
        return Contender(name, lambda: f"cd $(mktemp -d {top}/{next(numbers)}.XXX); {script}")

    with Mount(write_config(folder, {})) as mount, bindfs(folder / "ext4", folder / "bindfs"):
        for work, script, expected, target in [
            ("1,000 small writes", SMALL, 1000, 4),
            ("A 1 GB write", LARGE, 1000 * 2**20, 2),
        ]:
            rival = contender("bindfs", folder / "bindfs", script)
            race(work, contender("ctxfs", mount.path / "work", script), (rival, target), expected=expected)
