import json
from itertools import pairwise

from overlay.contract import Scan


def text(table, **scan):
    return b"".join(table.rows(Scan(**scan))).decode()


def parts(table, cuts):
    return [text(table, low=low, high=high) for low, high in pairwise([None, *cuts, None])]


def records(lines):
    return [json.loads(line) for line in lines.split("\n")[:-1]]


def numbers(count):
    """A FROM item with the column i, for either dialect."""
    counting = f"select 1 union all select i + 1 from n where i < {count}"
    return f"(with recursive n(i) as ({counting}) select i from n) n"
