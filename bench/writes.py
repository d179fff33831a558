"""Writing to `work/`."""

import itertools

from tests.support.trees import Mount, write_config

from .harness import Contender, bindfs, race
from .mirage import mirage

SMALL = "for n in {1..1000}; do echo note $n > $n.md; done; ls | wc -l"
LARGE = "dd if=/dev/zero of=big bs=1M count=1000 status=none; stat -c %s big; rm big"


def run(folder):
    (folder / "ext4").mkdir()
    numbers = itertools.count()

    def contender(name, top, script, **options):
        return Contender(name, lambda: f"mkdir {top}/{(n := next(numbers))}; cd {top}/{n}; {script}", **options)

    with (
        Mount(write_config(folder, {})) as mount,
        bindfs(folder / "ext4", folder / "bindfs"),
        mirage("disk", folder / "peer", folder / "ext4"),
    ):
        race(
            "1,000 small writes",
            contender("ctxfs", mount.path / "work", SMALL),
            (contender("bindfs", folder / "bindfs", SMALL), 4),
            (contender("Mirage", folder / "peer", SMALL, rounds=1), 0.5),
            expected=1000,
        )
        rival = contender("bindfs", folder / "bindfs", LARGE)
        race(
            "A 1 GB write", contender("ctxfs", mount.path / "work", LARGE), (rival, 2), expected=1000 * 2**20, rounds=3
        )
