"""`./scripts/bench [SUITE]...` runs each contender side by side, checks its output, and prints the ratios."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

SUITES = ["tables", "documents", "sync", "archive", "writes", "startup"]

with tempfile.TemporaryDirectory(prefix="ctxfs-bench-") as scratch:
    os.environ.update(HOME=scratch, XDG_CACHE_HOME=f"{scratch}/cache", XDG_DATA_HOME=f"{scratch}/data")
    print("| Work | ctxfs | Against | Its figure | Ratio | Target |\n|---|---|---|---|---|---|")
    for suite in sys.argv[1:] or SUITES:
        (folder := Path(scratch, suite)).mkdir()
        importlib.import_module(f"bench.{suite}").run(folder)
