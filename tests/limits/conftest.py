import resource
import time
from pathlib import Path

import pytest

from tests.http.conftest import api, make_source
from tests.sessions.conftest import archive

__all__ = ["api", "archive", "make_source"]

MEMORY, SECONDS = 2 * 2**30, 30


@pytest.fixture(autouse=True)
def caps():
    """A limit that refuses only after it has used up the machine is none."""
    before, started = resource.getrlimit(resource.RLIMIT_DATA), time.monotonic()
    in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + MEMORY, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)
    assert time.monotonic() - started < SECONDS
