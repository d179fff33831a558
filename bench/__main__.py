"""`./scripts/bench [SUITE]...` runs each contender side by side, checks its output, and prints the ratios."""

import importlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from .chart import chart
from .harness import RESULTS

SUITES = ["tables", "documents", "writes", "launch", "startup", "sync", "archive", "strain", "wide", "tokens"]

with tempfile.TemporaryDirectory(prefix="ctxfs-bench-") as scratch:
    os.environ.update(HOME=scratch, XDG_CACHE_HOME=f"{scratch}/cache", XDG_DATA_HOME=f"{scratch}/data")
    if sys.argv[1:] != ["soak"]:
        print("| Work | ctxfs | Against | Its figure | Ratio | Target |\n|---|---|---|---|---|---|")
    for suite in sys.argv[1:] or SUITES:
        (folder := Path(scratch, suite)).mkdir()
        importlib.import_module(f"bench.{suite}").run(folder)
        shutil.rmtree(folder)
if not sys.argv[1:]:
    Path("docs/images/performance.svg").write_text(chart(RESULTS))
