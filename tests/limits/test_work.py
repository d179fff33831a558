import errno
import os

import pytest

from overlay.work.marks import add_origins, origins_of
from overlay.work.store import Store
from tests.faults.support import Daemon
from tests.support.trees import write_config

MIB = 2**20


@pytest.fixture(scope="module")
def mount(tmp_path_factory):
    config = write_config(tmp_path_factory.mktemp("work"), {}, work="work")
    with Daemon(config, before="from overlay.fuse import work_writing as w; w.OVERWRITER_PATIENCE = 0.2") as daemon:
        yield daemon


def test_an_edit_in_place_keeps_no_version_of_a_file_over_8_mib(mount):
    for name, size in {"fits": 8 * MIB, "over": 8 * MIB + 1}.items():
        mount.sh(f"head -c {size} /dev/zero > work/{name} && echo x | dd of=work/{name} conv=notrunc")
    assert os.listdir(mount.config.parent / "work/.history") == ["fits"]


def test_a_second_overwriter_gives_up_with_ebusy(mount):
    holder = mount.start("exec 3> work/held; echo open; read")
    assert holder.stdout.readline() == "open\n"
    with pytest.raises(OSError) as refusal:
        (mount.path / "work/held").write_text("second")
    assert refusal.value.errno == errno.EBUSY and "still overwriting" in mount.errors()


def test_a_log_of_over_16_mib_moves_to_the_history(tmp_path):
    store = Store(tmp_path, 2**30)
    (tmp_path / ".log").write_bytes(b"\n" * 16 * MIB)
    store.write(("a",), [b"a"], list)
    [moved] = (tmp_path / ".history/.log").iterdir()
    assert moved.stat().st_size > 16 * MIB and not (tmp_path / ".log").exists()


def test_a_thirteenth_origin_shows_as_others(tmp_path):
    with (tmp_path / "a").open("w") as file:
        add_origins(file.fileno(), twelve := [f"origin {n}" for n in range(12)])
        assert origins_of(file.fileno()) == twelve
        add_origins(file.fileno(), ["one more"])
        assert origins_of(file.fileno()) == [*twelve[:11], "others"]
