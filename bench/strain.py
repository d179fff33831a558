"""Many readers, a distant database, and a walk of a million entries."""

import socket
import threading
import time
from contextlib import contextmanager, suppress
from queue import SimpleQueue

from tests.support.datasette import datasette
from tests.support.machine import shared
from tests.support.postgres import postgres_server
from tests.support.trees import Mount, write_config

from .documents import issues_source, make_issues
from .harness import Contender, cold, peak_megabytes, race, report


@contextmanager
def distant(port, round_trip):
    """A relay that delays each direction by half the round trip, and does not limit bandwidth."""

    def carry(source, target):
        line = SimpleQueue()

        def deliver():
            with suppress(OSError):
                while (sent := line.get())[1]:
                    time.sleep(max(0, sent[0] - time.monotonic()))
                    target.sendall(sent[1])
                target.shutdown(socket.SHUT_WR)

        threading.Thread(target=deliver, daemon=True).start()
        with suppress(OSError):
            while data := source.recv(2**20):
                line.put((time.monotonic() + round_trip / 2, data))
        line.put((0, b""))

    def accept():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for pair in (ends, ends[::-1]):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=carry, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]


def run(folder):
    with postgres_server() as server, distant(server.port, 0.02) as far_port:
        server.psql(server.create("shop"), file=shared("bench/shop.sql"))
        near = server.url("shop")
        far = near.replace(f":{server.port}/", f":{far_port}/")
        mount = Mount(
            write_config(folder, {"near": {"type": "database", "url": near}, "far": {"type": "database", "url": far}})
        )
        psql, top = f"{server.programs}/psql -XAt {far} -c", mount.path / "untrusted"
        race(
            "1M rows 20 ms away, cold `cat`",
            Contender("ctxfs", f"cat {top}/far/orders/rows/*.jsonl | wc -l", lambda: cold(mount)),
            (
                Contender("`psql \\copy`", f"{psql} '\\copy (select row_to_json(t) from orders t) to stdout' | wc -l"),
                None,
            ),
            expected=1_000_000,
            rounds=3,
        )
        sixteen = "for n in {{1..16}}; do grep NEEDLE {}/*.jsonl & done | wc -l".format
        with mount:
            race(
                "A row by key, 20 ms away",
                Contender("ctxfs", f"cat {top}/far/orders/.by/id/7.jsonl | wc -l"),
                (Contender("`psql -c`", f"{psql} 'select * from orders where id = 7' | wc -l"), None),
                expected=1,
            )
            mount.sh(f"cp -r {top}/near/orders/rows {folder}/ext4 && chmod u+w {folder}/ext4")
            ours = Contender("ctxfs", sixteen(top / "near/orders/rows"))
            race("16 readers, warm `grep`", ours, (Contender("ext4", sixteen(folder / "ext4")), None), expected=16)

    make_issues(folder / "api.db", 1_000_000, 3)
    with (
        datasette(folder / "api.db") as url,
        Mount(write_config(folder, {"api": issues_source(url) | {"ttl": "1h"}})) as mount,
    ):
        script = "cat untrusted/api/.refresh >&2; find untrusted/api -type f ! -name 'README*'"
        peaks = []
        for command, expected in [
            (f"{script} | head -100000 | wc -l; true", 100_000),
            (f"{script} | wc -l", 1_000_000),
        ]:
            assert int(mount.sh(command, timeout=900)) == expected
            peaks.append(peak_megabytes(mount))
    report(
        "Peak memory, walking 1M documents",
        f"{peaks[1]:.0f} MB",
        "after 100,000",
        f"{peaks[0]:.0f} MB",
        peaks[1] / peaks[0],
        None,
    )
