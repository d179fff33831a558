"""Checks of the machine, the stores and the sources. Each failure comes with its remedy."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from overlay.config import BadConfig, Config, load_config
from overlay.contract import SourceError, visible
from overlay.fuse import mounts
from overlay.tree import Tree
from overlay.tree.feed import Feed
from overlay.work.directory import Directory
from overlay.work.marks import ATTRIBUTE

from .background import Attempt

DEVICE = Path("/dev/fuse")
FILESYSTEMS = Path("/proc/filesystems")
MIN_FREE_BYTES = 256 * 2**20
MOUNT_SECONDS = 2
TRIAL_SECONDS = 30
EXTRAS = {"postgres": "psycopg", "mysql": "pymysql", "trino": "trino", "xlsx": "python_calamine", "mcp": "mcp"}

_IN_A_CONTAINER = "Start a container with `--device /dev/fuse --cap-add SYS_ADMIN --security-opt apparmor=unconfined`."


class Finding(NamedTuple):
    state: Literal["ok", "note", "FAIL"]
    subject: str
    text: str
    remedy: str = ""

    def __str__(self) -> str:
        return visible(f"{self.state:<5}{self.subject}: {self.text}" + (self.remedy and f"\n     Fix: {self.remedy}"))


def examine(path: Path, seconds: float) -> Iterator[Finding]:
    yield from check_fuse()
    yield from check_extras()
    yield from check_mounts()
    try:
        config = load_config(path)
    except BadConfig as error:
        yield Finding("FAIL", "config", str(error))  # The message holds the remedy.
        return
    yield Finding("ok", "config", str(path))
    yield from check_stores(config)
    try:
        yield from check_sources(config, seconds)
    except OSError as error:
        yield Finding("FAIL", "sources", f"not checked: {error}", "Mend the stores first.")


def check_fuse() -> Iterator[Finding]:
    if faults := [Finding("FAIL", "FUSE", *fault) for fault in list(_missing_parts()) or _trial_mount()]:
        yield from faults
        yield Finding("note", "FUSE", "only `mount` and `run` need it; the other commands work without")
    else:
        yield Finding("ok", "FUSE", "module, device, fusermount3 and pyfuse3 are there, and a trial mount worked")


def _missing_parts() -> Iterator[tuple[str, str]]:
    if sys.platform != "linux":
        yield "mounting needs Linux", "Use `ctxfs export DIR` or `ctxfs mcp`."
        return
    if FILESYSTEMS.exists() and "fuse" not in FILESYSTEMS.read_text().split():
        yield "the kernel module is not loaded", "Run `sudo modprobe fuse` on the host."
    if not DEVICE.exists():
        yield f"{DEVICE} is missing", f"Run `sudo modprobe fuse`. {_IN_A_CONTAINER}"
    elif not os.access(DEVICE, os.R_OK | os.W_OK):
        yield f"you may not open {DEVICE}", f"Run `sudo chmod 666 {DEVICE}`."
    if not shutil.which("fusermount3"):
        yield "fusermount3 is not on the PATH", "Run `sudo apt install fuse3` or `sudo dnf install fuse3`."
    try:
        import_module("pyfuse3")
    except ImportError as error:
        headers = "sudo apt install fuse3 libfuse3-dev pkg-config gcc python3-dev"
        yield (
            f"pyfuse3 cannot be loaded ({error})",
            f"Run `{headers}`, then `pip install '.[fuse]'` in ctxfs's checkout.",
        )


def _trial_mount() -> list[tuple[str, str]]:
    """Only a real mount shows whether capabilities, seccomp and AppArmor allow one."""
    with tempfile.NamedTemporaryFile("w", prefix="ctxfs-doctor-") as empty:
        print("sources: {}", file=empty, flush=True)
        run = [sys.executable, "-Pc", "from overlay.cli import main; main()", "run", "--ephemeral", "-c", empty.name]
        try:
            done = subprocess.run([*run, "/bin/sh", "-c", ":"], capture_output=True, text=True, timeout=TRIAL_SECONDS)
        except subprocess.TimeoutExpired:
            return [(f"a trial mount took over {TRIAL_SECONDS} s", "Look for FUSE errors with `sudo dmesg`.")]
    if not done.returncode:
        return []
    helper = shutil.which("fusermount3") or ""
    lacks_setuid = os.geteuid() and not os.stat(helper).st_mode & 0o4000
    remedy = f"Run `sudo chmod u+s {helper}`." if lacks_setuid else _IN_A_CONTAINER
    return [(f"a trial mount failed: {' '.join(done.stderr.split())}", remedy)]


def check_mounts() -> Iterator[Finding]:
    probes = {directory: Attempt(partial(mounts.is_stale, directory)) for directory in mounts.our_mounts()}
    deadline = time.monotonic() + MOUNT_SECONDS
    for directory, probe in probes.items():
        quoted = shlex.quote(str(directory))
        try:
            if probe.result(deadline - time.monotonic()):
                yield Finding("FAIL", "mount", f"the daemon of {directory} has gone", f"Run `ctxfs unmount {quoted}`.")
            else:
                yield Finding("ok", "mount", str(directory))
        except TimeoutError:
            yield Finding("FAIL", "mount", f"{directory} does not answer", f"Run `fusermount3 -uz {quoted}`.")


def check_extras() -> Iterator[Finding]:
    """One that a source needs also fails that source."""
    if missing := [extra for extra, module in EXTRAS.items() if not find_spec(module)]:
        remedy = f"If you need them, run `pip install '.[{','.join(missing)}]'` in ctxfs's checkout."
        yield Finding("note", "extras", f"not installed: {', '.join(missing)}", remedy)
    else:
        yield Finding("ok", "extras", "all are installed")


def check_stores(config: Config) -> Iterator[Finding]:
    yield _check_store("cache", config.cache_dir, "XDG_CACHE_HOME")
    yield _check_store("data", config.data_dir, "XDG_DATA_HOME")
    yield (work := _check_store("work", config.work_dir, "`work` in the config"))
    if work.state != "ok":
        return
    try:
        Directory(config.work_dir).check_format()
        with tempfile.TemporaryFile(dir=_nearest(config.work_dir)) as probe:
            os.setxattr(probe.fileno(), ATTRIBUTE, b"probe")
    except SourceError as error:
        yield Finding("FAIL", "work", str(error), error.remedy)
    except OSError:
        remedy = "Set `work` in the config to a folder on ext4, XFS or Btrfs."
        yield Finding("FAIL", "work", "no extended attributes, so every file there counts as untrusted", remedy)
    except AttributeError:
        yield Finding("note", "work", "origins are recorded only on Linux, so every file there counts as untrusted")


def _check_store(subject: str, folder: Path, setting: str) -> Finding:
    existing, elsewhere = _nearest(folder), f"or set {setting} to another folder."
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        mend = f"Run `sudo chown $USER {(quoted := shlex.quote(str(existing)))} && chmod u+rwx {quoted}`"
        mend = mend if isinstance(error, PermissionError) else f"Make {existing} a writable folder"
        return Finding("FAIL", subject, f"cannot write in {existing}: {error.strerror}", f"{mend}, {elsewhere}")
    if (free := shutil.disk_usage(existing).free) < MIN_FREE_BYTES:
        remedy = f"Free at least {MIN_FREE_BYTES >> 20} MiB there, {elsewhere}"
        return Finding("FAIL", subject, f"{folder} has only {free >> 20} MiB free", remedy)
    return Finding("ok", subject, f"{folder}, {free / 2**30:,.1f} GiB free")


def _nearest(folder: Path) -> Path:
    return next(each for each in [folder, *folder.parents] if os.path.exists(each))


def check_sources(config: Config, seconds: float) -> Iterator[Finding]:
    """All at once. The tree is left open, because closing a source that hangs may hang too."""
    attempts = {feed: Attempt(partial(_problem_of, feed)) for feed in Tree(config, patient=True).feeds}
    deadline = time.monotonic() + seconds
    for feed, attempt in attempts.items():
        subject, scrub = f"source {feed.name}", config.secrets.scrub
        try:
            if problem := attempt.result(deadline - time.monotonic()):
                yield Finding("FAIL", subject, scrub(f"incomplete: {problem}"))
            else:
                yield Finding("ok", subject, feed.source.kind)
        except SourceError as error:
            remedy = error.remedy or f"Check `sources.{feed.name}` in the config."
            yield Finding("FAIL", subject, scrub(str(error)), scrub(remedy))
        except TimeoutError:
            if re.search(r"\b[1-9]", progress := feed.progress()):  # It has counted something.
                remedy = f"Let it finish with `ctxfs cat {feed.path}/.refresh`."
                yield Finding("note", subject, scrub(f"it answers, and is still syncing ({progress})"), remedy)
            else:
                remedy = f"Check that {feed.source.origin} can be reached from here, or raise --timeout."
                yield Finding("FAIL", subject, f"no answer within {seconds:g} s", scrub(remedy))


def _problem_of(feed: Feed) -> str:
    feed.refresh()
    return feed.view().node.problem
