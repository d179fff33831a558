"""Runs a long sync in a process of its own, which leaves this interpreter to readers and to the search index."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from overlay.contract import SourceError

from .discovery import Stamp
from .syncing import Sync

_AHEAD_BYTES = 32 * 2**20


def run_apart(sync: Sync, due: Sequence[tuple[str, Stamp]], advance: Callable[[int], None]) -> set[str]:
    """As `Sync.run`. The child holds the writer's lock itself, and an orphan ends at its next report."""
    ahead, fetched = _fetch_in_turn(due), 0
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUTF8": str(int(sys.getfilesystemencoding() == "utf-8"))},
        start_new_session=True,
    ) as child:
        assert child.stdin and child.stdout
        try:
            with suppress(BrokenPipeError), child.stdin:
                pickle.dump(sync, child.stdin)
            while isinstance(report := pickle.load(child.stdout), int):
                advance(report)
                while fetched < report + _AHEAD_BYTES and (size := next(ahead, None)) is not None:
                    fetched += size
        except (EOFError, pickle.UnpicklingError):
            raise SourceError(f"the process that reads the transcripts ended with status {child.wait()}") from None
        finally:
            child.kill()
    if isinstance(report, Exception):
        raise report
    return set(report)


def _fetch_in_turn(files: Sequence[tuple[str, Stamp]]) -> Iterator[int]:
    """Has the kernel read logs ahead, so that the child does not wait for the disk. Gives each file's size."""
    for path, (size, *_) in files:
        if path.endswith(".jsonl") and sys.platform == "linux":
            with suppress(OSError), open(path, "rb", buffering=0) as file:
                os.posix_fadvise(file.fileno(), 0, _AHEAD_BYTES, os.POSIX_FADV_WILLNEED)
        yield size


def _report(value: object) -> None:
    pickle.dump(value, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    gc.set_threshold(100_000)
    try:
        _report(pickle.load(sys.stdin.buffer).run(_report))
    except Exception as error:
        _report(error)
