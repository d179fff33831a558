"""Other shapes of data, each at two sizes, cold, through the mount, the CLI, `export` and MCP."""

import json
import os
import shlex
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import openpyxl

from overlay.config import load_config
from tests.support.datasette import datasette
from tests.support.mariadb import mariadb_server
from tests.support.postgres import postgres_server
from tests.support.trees import BIN, Mount, write_config

from .archive import make_archive
from .documents import issues_source, make_issues
from .harness import Contender, peak_megabytes, report, without

ROWS = "cat untrusted/s/t/rows/*.jsonl | wc -l"
COUNT = "select count(*) from s.t"
WIDE = ", ".join(f"i * {n} as c{n}" for n in range(299))
IN_POSTGRES = {
    "300 columns, {:,} rows": (
        2000,
        f"create table t as select i as id, {WIDE} from ROWS; alter table t add primary key (id)",
    ),
    "1 MB cells, {:,} rows": (
        10,
        "create table t (id int primary key, v text); insert into t select i, repeat(md5(i::text), 32768) from ROWS",
    ),
    "UUID keys, {:,} rows": (
        30_000,
        "create table t (id uuid primary key, v text); insert into t select md5(i::text)::uuid, md5(i::text) from ROWS",
    ),
    "No key, {:,} rows": (30_000, "create table t as select i, md5(i::text) as v from ROWS"),
}


class Case(NamedTuple):
    """The script and the query must each give the case's size."""

    sources: dict
    script: str = ROWS
    query: str = COUNT


def cases(postgres, mariadb):
    """Each is a label, the smaller size, and a context manager that makes it in a folder."""

    def in_postgres(script):
        @contextmanager
        def make(folder, size):
            name = postgres.create(folder.name)
            postgres.psql(name, script.replace("ROWS", f"generate_series(1, {size}) i") + "; analyze")
            yield Case({"s": {"type": "database", "url": postgres.url(name)}})

        return make

    @contextmanager
    def many_tables(folder, size):
        name = postgres.create(folder.name)
        postgres.psql(name, "".join(f"create table t{n} as select 1 as id;" for n in range(size)) + "analyze")
        source = {"type": "database", "url": postgres.url(name)}
        yield Case({"s": source}, "cat untrusted/s/*/rows/*.jsonl | wc -l", f"select count(*) * {size} from s.t7")

    @contextmanager
    def in_mariadb(folder, size):
        rows = f"select seq as id, md5(seq) as v from seq_1_to_{size}"
        mariadb.sql(mariadb.create(folder.name), f"create table t (primary key (id)) {rows}; analyze table t")
        yield Case({"s": {"type": "database", "url": mariadb.url(folder.name)}})

    @contextmanager
    def in_sqlite(folder, size):
        with closing(sqlite3.connect(folder / "s.db")) as db, db:
            db.execute("create table t (id integer primary key, v)")
            db.executemany("insert into t values (?, ?)", ((n, f"{n * 2654435761:032x}") for n in range(size)))
        yield Case({"s": {"type": "database", "url": "s.db"}})

    def in_file(write):
        @contextmanager
        def make(folder, size):
            (folder / "files").mkdir()
            write(folder / "files", [("id", "town", "total"), *((n, f"town {n % 99}", n / 4) for n in range(size))])
            yield Case({"s": {"type": "files", "path": "files"}}, f"tail -1 '.sql/{COUNT}'")

        return make

    def as_csv(folder, rows):
        (folder / "t.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))

    def as_xlsx(folder, rows):
        sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
        for row in rows:
            sheet.append(row)
        book.save(folder / "t.xlsx")

    @contextmanager
    def in_api(folder, size):
        make_issues(folder / "api.db", size, 40)
        with datasette(folder / "api.db") as url:
            script = "cat untrusted/s/.refresh >&2; grep -r --exclude='README*' '^# ' untrusted/s | wc -l"
            yield Case({"s": issues_source(url)}, script, "select count(*) from s.issues")

    @contextmanager
    def in_sessions(folder, size):
        make_archive(folder / "projects", size, 1)
        script = "cat untrusted/s/.refresh >&2; grep -r --include=001.md '^## .1. user' untrusted/s | wc -l"
        yield Case({"s": {"type": "sessions", "paths": ["projects"]}}, script, "select count(*) from s.sessions")

    @contextmanager
    def in_work(folder, size):
        for n in range(size):
            (below := folder / f"work/{n // 500}").mkdir(parents=True, exist_ok=True)
            (below / f"{n}.md").write_text(f"note {n}\n")
        (folder / "work/t.csv").write_text(f"n\n{size}\n")
        yield Case({}, "cat work/.manifest work/README.md >&2; grep -r '^note' work | wc -l", "from work.t")

    yield from ((label, size, in_postgres(script)) for label, (size, script) in IN_POSTGRES.items())
    yield "{:,} tables", 500, many_tables
    yield "MariaDB, {:,} rows", 30_000, in_mariadb
    yield "SQLite, {:,} rows", 30_000, in_sqlite
    yield "CSV, {:,} rows", 100_000, in_file(as_csv)
    yield "xlsx, {:,} rows", 5000, in_file(as_xlsx)
    yield "{:,} API records", 10_000, in_api
    yield "{:,} sessions", 1000, in_sessions
    yield "{:,} files in `work/`", 5000, in_work


def measure(folder, case, size):
    """Seconds for each interface, and the mount's peak memory."""
    mount = Mount(write_config(folder, case.sources, work="work"))
    config = load_config(mount.config)

    def cold():
        return without(config.cache_dir, config.data_dir)

    with cold(), mount:
        times = {"mount": Contender("mount", f"cd {mount.path}; {case.script}").time(str(size))}
        memory = peak_megabytes(mount)
    command = f"{BIN}/ctxfs sql -c {mount.config} {shlex.quote(case.query)} | tail -1"
    times["CLI"] = Contender("CLI", command, cold).time(str(size))
    same_files = f"cmp ../files/t.* untrusted/s/t.* && echo {size}"
    check = f"cd {folder}/out; {same_files if '.sql/' in case.script else case.script.rpartition('>&2; ')[2]}"
    times["export"] = Contender("export", f"{BIN}/ctxfs export -c {mount.config} {folder}/out >&2; {check}", cold).time(
        str(size)
    )
    with cold():
        times["MCP"] = ask_mcp(mount.config, case.query, size)
    return times, memory


def ask_mcp(config, query, expected):
    """From the call to its answer. A source that is still syncing says so, and is asked again."""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([BIN / "ctxfs", "mcp", "-c", config], **pipes) as server:

        def send(method, params, **id):
            print(json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **id}), file=server.stdin)
            return json.loads(server.stdout.readline())["result"] if id else None

        send("initialize", hello, id=0)
        send("notifications/initialized", {})
        started = time.perf_counter()
        for number in range(1, 500):
            if not (result := send("tools/call", {"name": "sql", "arguments": {"query": query}}, id=number)).get(
                "isError"
            ):
                break
            time.sleep(0.1)
        assert f"\n{expected}\n" in result["content"][0]["text"] + "\n", result
        return time.perf_counter() - started


def run(folder):
    with postgres_server() as postgres, mariadb_server() as mariadb:
        for number, (label, small, make) in enumerate(cases(postgres, mariadb)):
            if os.environ.get("ONLY", "") not in label:
                continue
            results = []
            for size in (small, small * 10):
                with ExitStack() as stack:
                    (place := folder / f"case{number}_{size}").mkdir()
                    results.append(measure(place, stack.enter_context(make(place, size)), size))
            (before, _), (after, memory) = results
            growth = max(after[way] / before[way] for way in after)
            spelled = [", ".join(f"{seconds:.2f}" for seconds in times.values()) + " s" for times in (after, before)]
            report(label.format(small * 10), f"{spelled[0]}; {memory:.0f} MB", "a tenth of it", spelled[1], growth, 12)
