"""Gives each new session its place in the tree, once and for good."""

import sqlite3
from pathlib import PurePath

from .names import month, project_name, session_id
from .store import SUMMARY, digest, mark_changed

_MAX_DEPTH = 8  # A deeper subagent is listed as a session of its own, which keeps paths short.


def place_sessions(db: sqlite3.Connection, *, is_last_call: bool) -> None:
    """A subagent waits for its parent until the last call of a pass, and then stands alone."""
    while waiting := db.execute(
        "SELECT key, origin, own_id, parent FROM sessions INDEXED BY unplaced"
        " WHERE id IS NULL AND messages > 0 ORDER BY key"
    ).fetchall():
        orphans = []
        for key, origin, _, parent in waiting:
            if (under := parent and _find_parent(db, parent, origin)) or not parent:
                _place(db, key, under or 0)
            else:
                orphans.append((key, parent))
        if not is_last_call:
            return
        if len(orphans) == len(waiting):
            own_ids = {own_id for _, _, own_id, _ in waiting}
            for key, _ in [orphan for orphan in orphans if orphan[1] not in own_ids] or orphans[:1]:  # Or a cycle.
                _place(db, key, 0)


def _find_parent(db: sqlite3.Connection, own_id: str, origin: str) -> int:
    """Of several with this id, the one whose file is nearest."""
    found = db.execute("SELECT key, origin FROM sessions WHERE own_id = ? AND +id IS NOT NULL", [own_id]).fetchall()
    near = set(PurePath(origin, "_").parents)
    return int(max(found, key=lambda row: len(set(PurePath(row[1], "_").parents) & near), default=[0])[0])


def _place(db: sqlite3.Connection, key: int, under: int) -> None:
    [(identity, packed)] = db.execute("SELECT identity, summary FROM sessions WHERE key = ?", [key])
    summary, suffix = SUMMARY.decode(packed), digest(str(identity).encode())
    project, above, depth = "", under, 0
    while above:
        [(project, above)] = db.execute("SELECT project, under FROM sessions WHERE key = ?", [above])
        depth += 1
    id = session_id(summary.session or suffix, summary.started)
    if db.execute("SELECT 1 FROM sessions WHERE id = ?", [id]).fetchone():
        id += suffix[:8]
    db.execute(
        "UPDATE sessions SET project = ?, month = ?, under = ?, id = ? WHERE key = ?",
        [project or _claim_project(db, summary.cwd), month(summary.started), under * (depth <= _MAX_DEPTH), id, key],
    )
    mark_changed(db, key)


def _claim_project(db: sqlite3.Connection, cwd: str) -> str:
    """The first to want a name keeps it. A later one gets a suffix from its directory."""
    name, suffix = project_name(cwd), digest(cwd.encode())
    for choice in (name, f"{name}-{suffix[:6]}", suffix):
        db.execute("INSERT OR IGNORE INTO projects VALUES (?, ?)", [cwd, choice])
    return str(db.execute("SELECT name FROM projects WHERE cwd = ?", [cwd]).fetchone()[0])
