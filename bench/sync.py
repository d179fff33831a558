"""The first sync of 50,000 records from Datasette. Each time includes starting the program."""

import shlex
import sys

from overlay.config import load_config
from tests.support.datasette import datasette
from tests.support.machine import TOOLS
from tests.support.trees import write_config

from .documents import issues_source, make_issues
from .harness import Contender, race, without

COUNT = 50_000

CTXFS = """
import sys, pathlib
from overlay.config import load_config
from overlay.tree import Tree
with Tree(load_config(pathlib.Path(sys.argv[1]))) as tree:
    b"".join(tree.resolve("untrusted/api/.refresh").stream())
    print(sum(table.extent().rows for table in tree.resolve("untrusted/api").view().tables))
"""

BARE_LOOP = """
import sys, httpx
url, count = sys.argv[1] + "api/issues.json?_shape=objects&_size=1000", 0
with httpx.Client(verify=False) as client:  # Plain HTTP needs no certificates, and ctxfs loads none for it.
    while url:
        reply = client.get(url).raise_for_status()
        count += len(reply.json()["rows"])
        url = reply.links.get("next", {}).get("url")
print(count)
"""

DLT = """
import sys, dlt
from dlt.sources.rest_api import rest_api_source
url, folder = sys.argv[1:]
endpoint = {"path": "api/issues.json", "params": {"_shape": "objects", "_size": 1000}, "data_selector": "rows"}
client = {"base_url": url, "paginator": {"type": "header_link"}}
source = rest_api_source({"client": client, "resources": [{"name": "issues", "endpoint": endpoint}]})
pipeline = dlt.pipeline("bench", folder, destination=dlt.destinations.duckdb(f"{folder}/out.duckdb"))
pipeline.run(source)
with pipeline.sql_client() as sql:
    print(sql.execute_sql("select count(*) from issues")[0][0])
"""


def python(program, script, *arguments):
    return shlex.join(map(str, [program, "-c", script, *arguments]))


def run(folder):
    make_issues(folder / "api.db", COUNT, 60)
    with datasette(folder / "api.db") as url:
        config = write_config(folder, {"api": issues_source(url)})
        cache, loaded = load_config(config).cache_dir, folder / "dlt"
        dlt = "RUNTIME__DLTHUB_TELEMETRY=false " + python(TOOLS / "dlt/bin/python", DLT, url, loaded)
        race(
            f"First sync of {COUNT:,} records",
            Contender("ctxfs", python(sys.executable, CTXFS, config), lambda: without(cache)),
            (Contender("a bare httpx loop", python(sys.executable, BARE_LOOP, url)), 1.5),
            (Contender("dlt's `rest_api` into DuckDB", dlt, lambda: without(loaded), rounds=3), 0.5),
            expected=COUNT,
            rounds=11,
        )
