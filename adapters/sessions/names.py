"""The names and titles that projects and sessions ask for. The store settles clashes, once."""

import re
from datetime import UTC, datetime
from pathlib import PureWindowsPath


def project_name(cwd: str) -> str:
    last = PureWindowsPath(cwd).name  # It knows both kinds of slash.
    return re.sub(r"[^\w.]+", "-", last).strip("-.")[:50] or ("root" if cwd else "unknown-project")


def session_id(own_id: str, started: float | None) -> str:
    short = re.sub(r"[^A-Za-z0-9]", "", own_id.removeprefix("ses_"))[:8] or "session"
    return f"{day(started)[-2:] if started else '00'}-{short}"


def month(started: float | None) -> str:
    return day(started)[:7] if started else "undated"


def day(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).date().isoformat()


def excerpt(text: str, length: int = 400) -> str:
    line = " ".join(text[: length * 2].split())
    return line if len(line) <= length and len(text) <= length * 2 else line[:length] + "…"
