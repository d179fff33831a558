"""What five tasks cost a reader, in bytes divided by four, beside reading the raw data. Indexes on the way count."""

import shutil

from tests.support.datasette import datasette
from tests.support.machine import shared
from tests.support.trees import Mount, write_config

from .archive import NEEDLE, make_archive
from .documents import issues_source, make_issues
from .harness import report


def run(folder):
    make_issues(folder / "api.db", 2000, 280, needle_at=777)
    make_archive(folder / "projects", 200, 200_000)
    shutil.copy(shared("data/chinook/Chinook_Sqlite.sqlite"), folder / "music.db")
    (folder / "work").mkdir()
    (folder / "work/orders.csv").write_text("id,status,total\n" + "".join(f"{n},paid,{n}.50\n" for n in range(8412)))
    with datasette(folder / "api.db") as url:
        sources = {
            "music": {"type": "database", "url": "music.db"},
            "tracker": issues_source(url),
            "history": {"type": "sessions", "paths": ["projects"]},
        }
        with Mount(write_config(folder, sources, work="work")) as mount:
            mount.sh("cat untrusted/*/.refresh; until ! grep -q INCOMPLETE .search/x; do sleep 1; done")
            music, hits = "untrusted/music", "untrusted/tracker/.search/NEEDLE"
            tasks = [
                (
                    "Sum a table by country",
                    f"cat README.md {music}/README.md {music}/Invoice/README.md "
                    "'.sql/select BillingCountry, sum(Total) from music.Invoice group by 1'",
                    "USA",
                    f"cat {music}/Invoice/rows/*.jsonl",
                ),
                (
                    "Fetch one of 3,503 rows",
                    f"cat README.md {music}/README.md {music}/Track/README.md {music}/Track/.by/TrackId/77.jsonl",
                    '"TrackId":77,',
                    f"cat {music}/Track/rows/*.jsonl",
                ),
                (
                    "Find and read one of 2,000 issues",
                    f"cat README.md {hits} $(grep -m1 -o '^untrusted[^:]*' {hits})",
                    "NEEDLE",
                    "cat '.sql/jsonl/from tracker.issues'",
                ),
                (
                    "Recover a tool result from 200 sessions",
                    f"cat README.md .search/{NEEDLE}",
                    NEEDLE,
                    f"cat {folder}/projects/*/*.jsonl",
                ),
                ("Learn what an 8,412-row CSV holds", "cat work/.manifest", "8,412 rows", "cat work/orders.csv"),
            ]
            for task, script, answer, raw in tasks:
                output = mount.sh(script)
                assert answer in output, output
                ours, theirs = len(output.encode()) // 4, int(mount.sh(f"{raw} | wc -c")) // 4
                report(task, f"{ours:,} tokens", "the raw data", f"{theirs:,} tokens", ours / theirs, None)
