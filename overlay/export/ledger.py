"""What an export has written. It lies outside the copy, so that `grep -r` does not meet it."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Record(NamedTuple):
    content: str  # A digest, or one of the kinds in `disk`.
    earlier: str = ""  # What it replaces, which is still there if the export was killed in between.
    marks: str = ""  # Trust and origin.
    version: str | None = None
    stamp: str = ""  # The inode, size and mtime.


class Ledger:
    """Lines of JSON, in which the last for a path wins. A line goes in before its file does."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folders: defaultdict[str, dict[str, Record]] = defaultdict(dict)
        self._is_untidy = False
        with suppress(FileNotFoundError), path.open() as lines:
            for line in lines:
                with suppress(ValueError, TypeError):  # A line that was cut short.
                    folder, name, *record = json.loads(line)
                    self.folders[folder][name] = Record(*record)
        self._file = path.open("ab", buffering=0)

    def add(self, folder: str, name: str, record: Record) -> None:
        self._file.write(_line(folder, name, record))
        self.folders[folder][name] = record
        self._is_untidy = True

    def drop(self, folder: str, name: str) -> None:
        del self.folders[folder][name]
        self._is_untidy = True

    def tidy(self) -> None:
        if self._is_untidy:
            draft = self.path.with_suffix(".draft")
            with draft.open("wb") as file:
                for folder, records in self.folders.items():
                    file.writelines(_line(folder, *each) for each in records.items())
            self._file.close()
            self._file = draft.replace(self.path).open("ab", buffering=0)
            self._is_untidy = False

    def close(self) -> None:
        self._file.close()


def _line(folder: str, name: str, record: Record) -> bytes:
    return f"\n{json.dumps([folder, name, *record])}".encode()
