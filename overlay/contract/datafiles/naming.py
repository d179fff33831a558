"""SQL names for the data files of one folder."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from .catalog import FileTable, is_data, parts_of
from .file import LocalFile

K = TypeVar("K", bound=Hashable)


def _identifier(name: str) -> str:
    """`Q1 sales-2024` becomes `Q1_sales_2024`. It holds no dot, so dots can stand for folders."""
    return re.sub(r"\W+", "_", unicodedata.normalize("NFC", name)).strip("_") or "_"


def unique_names(choices: Mapping[K, Sequence[str]]) -> dict[K, str]:
    """For each key the first of its choices that no other shares, in any letter case, or else one with a hash.

    All parties to a clash give way, so a new file never takes over a name that meant another.
    """
    names = {key: _identifier(options[0]) for key, options in choices.items()}
    for attempt in (1, 2, 2):
        uses = Counter(name.lower() for name in names.values())
        for key in [key for key, name in names.items() if uses[name.lower()] > 1]:
            fullest = choices[key][-1]
            mark = f"_{hashlib.sha256(os.fsencode(fullest)).hexdigest()[:8]}" if attempt > 1 else ""
            names[key] = _identifier(fullest) + mark
    return names


def tables_in(files: Iterable[LocalFile], prefix: str = "") -> list[FileTable]:
    """The tables in one folder's files: `orders`, or `orders_csv` beside an `orders.json`, or `book_Sheet2`."""
    choices = {
        (file, part): [f"{name}/{part}" for name in (file.inner_name.stem, file.path.name)]
        for file in files
        if is_data(file.path.name)
        for part in parts_of(file)
    }
    return [FileTable(prefix + name, file, part) for (file, part), name in unique_names(choices).items()]
