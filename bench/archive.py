"""A 1 GB archive of Claude Code sessions, whose text is cut from the source files of Python's own library."""

import json
import os
import random
import shlex
import sysconfig
import time
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from overlay.config import load_config
from tests.support.machine import TOOLS
from tests.support.trees import BIN, Mount, write_config

from .harness import Contender, race, report_stalls, without

MEGABYTES = int(os.environ.get("ARCHIVE_MB", 1000))
NEEDLE = "zebrafish"
AGENTSVIEW = (
    "AGENTSVIEW_TELEMETRY_ENABLED=0 DO_NOT_TRACK=1 AGENTSVIEW_DISABLE_UPDATE_CHECK=1 AGENTSVIEW_NO_DAEMON=1 "
    "AGENTSVIEW_HOST=127.0.0.1"
)


def make_archive(projects, sessions, mean_bytes):
    """Sessions of very different lengths, with the envelope and the second copy of results that real ones have."""
    pick = random.Random(5)
    library = sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py"))
    corpus = "\n".join(path.read_text(errors="replace") for path in library)

    def text(mean):
        start = pick.randrange(len(corpus))
        return f"{corpus[start : start + 20 + int(pick.expovariate(1 / mean))]} run-{pick.getrandbits(32):x}"

    def new_id():
        return str(uuid.UUID(int=pick.getrandbits(128)))

    weights = [pick.expovariate(1) for _ in range(sessions)]
    for number, weight in enumerate(weights):
        session, cwd, moment = new_id(), f"/srv/project{number % 12}", 1_767_225_600 + number * 25_000_000 / sessions
        (folder := projects / cwd.replace("/", "-")).mkdir(parents=True, exist_ok=True)
        envelope = {"sessionId": session, "cwd": cwd, "version": "2.1.0", "gitBranch": "main", "isSidechain": False}
        parent, turn = None, 0
        with open(path := folder / f"{session}.jsonl", "w") as file:
            while not turn or file.tell() < weight * mean_bytes * sessions / sum(weights):
                call, output = f"toolu_{new_id()}", text(2500) + (f" {NEEDLE}" if (number, turn) == (7, 0) else "")
                use = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": text(80)}}
                usage = {"input_tokens": 12, "output_tokens": 200, "cache_read_input_tokens": 40_000}
                reply = {"id": f"msg_{new_id()}", "model": "m", "usage": usage}
                result = {"type": "tool_result", "tool_use_id": call, "content": output}
                for role, message, extra in [
                    *[("user", {"content": f"Please look at {text(200)}"}, {})] * (turn % 8 == 0),
                    ("assistant", reply | {"content": [{"type": "text", "text": text(300)}]}, {}),
                    ("assistant", reply | {"content": [use]}, {}),
                    ("user", {"content": [result]}, {"toolUseResult": {"stdout": output, "stderr": ""}}),
                ]:
                    when = datetime.fromtimestamp(moment + turn, UTC).isoformat().replace("+00:00", "Z")
                    own = {"parentUuid": parent, "uuid": (parent := new_id()), "type": role, "timestamp": when}
                    file.write(json.dumps(envelope | own | {"message": {"role": role} | message} | extra) + "\n")
                turn += 1
        os.utime(path, (moment, moment))


@contextmanager
def after_a_pause(transcript=None):
    """Long enough that the transcripts must be looked at again. An agent's own has usually grown meanwhile."""
    if transcript:
        with open(transcript, "a") as file:
            own = {"sessionId": "live", "uuid": str(uuid.uuid4()), "parentUuid": None, "type": "user"}
            file.write(json.dumps(own | {"message": {"content": "Go on."}}) + "\n")
    time.sleep(1)
    yield


def run(folder):
    projects = folder / "home/.claude/projects"
    make_archive(projects, MEGABYTES, 1_000_000)
    mount = Mount(write_config(folder, {"history": {"type": "sessions", "paths": [str(projects)]}}))
    config, size = load_config(mount.config), f"{MEGABYTES / 1000:g} GB of sessions"
    search = f"{BIN}/ctxfs search -c {mount.config} {NEEDLE} | grep -c {NEEDLE}"
    rg = Contender("`rg` on the raw files", f"rg -l {NEEDLE} {projects} | wc -l")

    with mount:
        status = mount.sh("timeout 1 ls untrusted/history; cat .status")
        assert "indexing" in status, status
        report_stalls("a first index", mount, "cat untrusted/history/.refresh .search/word > /dev/null")

    data = folder / "home/.agentsview"
    peer = f"env -i HOME={folder}/home AGENTSVIEW_DATA_DIR={data} {AGENTSVIEW} {TOOLS}/agentsview/bin/agentsview"
    count = (
        "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute('select count(*) from sessions').fetchone())"
    )
    offline = shlex.quote(f"ip link set lo up; {peer} sync >&2")
    check = f"test $({BIN}/python -c {shlex.quote(count)} {data}/sessions.db) = {MEGABYTES} && echo 1"
    race(
        f"{size}, first index",
        Contender("ctxfs", search, lambda: without(config.cache_dir, config.data_dir)),
        (Contender("agentsview", f"unshare -n sh -c {offline} && {check}", lambda: without(data)), 0.2),
        expected=1,
        rounds=3,
    )
    mounted = f"grep -c {NEEDLE} {mount.path}/.search/{NEEDLE}"
    race(f"{size}, first search after a restart", Contender("ctxfs", mounted, lambda: mount), (rg, None), expected=1)
    race(f"{size}, `ctxfs search`", Contender("ctxfs", search), (rg, None), expected=1)
    with mount:
        (folder / "page").write_text(f"{NEEDLE}\n")
        floor = Contender("`grep` on a one-line file", f"grep -c {NEEDLE} {folder}/page")
        race(f"{size}, `.search/`", Contender("ctxfs", mounted), (floor, None), (rg, 0.1), expected=1, rounds=25)
        for when, transcript in [("after a pause", None), ("after a write", projects / "live.jsonl")]:
            ours = Contender("ctxfs", mounted, partial(after_a_pause, transcript))
            race(f"{size}, `.search/` {when}", ours, (rg, None), expected=1, rounds=11)
