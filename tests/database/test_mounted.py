from tests.support.machine import shared
from tests.support.postgres import load_chinook


def test_chinook_through_a_mount(postgres, make_mount):
    mount = make_mount(
        lite={"type": "database", "url": str(shared("data/chinook/Chinook_Sqlite.sqlite"))},
        pg={"type": "database", "url": postgres.url(load_chinook(postgres)), "exclude": {"tables": ["emp*"]}},
    )
    for table in ["lite/Track", "pg/track"]:
        assert mount.sh(f"cat untrusted/{table}/rows/*.jsonl | wc -l") == "3503\n"
    assert mount.run("grep -rw employee untrusted/pg").returncode == 1
