"""Folders for what other users must not read."""

from pathlib import Path


def make_private(folder: Path) -> None:
    """Make a folder and its missing parents for this user alone. `mkdir(parents=True)` leaves the parents open."""
    for level in [*reversed(folder.parents), folder]:
        if not level.is_dir():
            level.mkdir(mode=0o700, exist_ok=True)
