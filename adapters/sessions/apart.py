"""Runs a long sync in a process of its own, which leaves this interpreter to readers and to the search index."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from overlay.contract import SourceError

from .syncing import Sync


def run_apart(sync: Sync, advance: Callable[[int], None]) -> set[str]:
    """As `Sync.run`. The child holds the writer's lock itself, and an orphan ends at its next report."""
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
        except (EOFError, pickle.UnpicklingError):
            raise SourceError(f"the process that reads the transcripts ended with status {child.wait()}") from None
        finally:
            child.kill()
    if isinstance(report, Exception):
        raise report
    return set(report)


def _report(value: object) -> None:
    pickle.dump(value, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    gc.set_threshold(100_000)
    try:
        _report(pickle.load(sys.stdin.buffer).run(_report))
    except Exception as error:
        _report(error)
