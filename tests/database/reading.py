import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from overlay.contract import Scan
from overlay.contract.cancel import Cancelled, Job
from tests.support.machine import eventually


def text(table, **scan):
    return b"".join(table.rows(Scan(**scan))).decode()


def parts(table, cuts):
    return [text(table, low=low, high=high) for low, high in pairwise([None, *cuts, None])]


def records(lines):
    return [json.loads(line) for line in lines.split("\n")[:-1]]


def answer(source, sql):
    return records(b"".join(source.query(sql)).decode())


def check_stops_when_left(source, silent_sql, endless_sql, is_running, seconds):
    """One reader cancels before the first row, and another leaves among the rows."""
    job = Job()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(job.run, lambda: answer(source, silent_sql))
        eventually(is_running)
        job.cancel()
        with pytest.raises(Cancelled):
            waiting.result(seconds)
    eventually(lambda: not is_running(), seconds)
    chunks = source.query(endless_sql)
    assert next(chunks) and next(chunks) and is_running()
    chunks.close()
    eventually(lambda: not is_running(), seconds)


def numbers(count):
    """A FROM item with the column i, for either dialect."""
    counting = f"select 1 union all select i + 1 from n where i < {count}"
    return f"(with recursive n(i) as ({counting}) select i from n) n"
