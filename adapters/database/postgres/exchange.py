"""Several statements in one round trip, with rows streamed. psycopg's own pipeline would hold each result whole."""

import select
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGconn, PGresult

from overlay.contract import QueryError


class Run(NamedTuple):
    """Gives the first value of each row."""

    sql: str
    values: Sequence[object] = ()


class Describe(NamedTuple):
    """Gives the names of the columns, and runs nothing."""

    sql: str


def exchange(line: PGconn, steps: Sequence[Run | Describe]) -> Iterator[bytes | None]:
    """A failed step skips the rest. After an error or an early close, the connection is good only for closing."""
    line.enter_pipeline_mode()
    for step in steps:
        if isinstance(step, Describe):
            line.send_prepare(b"", step.sql.encode())
            line.send_describe_prepared(b"")
        else:
            line.send_query_params(step.sql.encode(), list(map(_text, step.values)), result_format=Format.BINARY)
    line.pipeline_sync()
    while line.flush():
        _wait(line, select.POLLIN | select.POLLOUT)
    for step in steps:
        if isinstance(step, Describe):
            [_prepared], [described] = list(_results(line)), list(_results(line))
            yield from map(described.fname, range(described.nfields))
        else:
            line.set_single_row_mode()
            yield from (result.get_value(0, 0) for result in _results(line) if result.ntuples)
    next(_results(line))  # The end of the pipeline.
    line.exit_pipeline_mode()


def _text(value: object) -> bytes:
    text = str(value).encode()
    if b"\0" in text:  # libpq would cut it there.
        raise QueryError("no value in PostgreSQL holds a NUL")
    return text


def _results(line: PGconn) -> Iterator[PGresult]:
    """Those of one command."""
    failed = int(ExecStatus.FATAL_ERROR)
    while True:
        while line.is_busy():
            _wait(line, select.POLLIN)
        if (result := line.get_result()) is None:
            return
        if result.status == failed:
            raise error_from_result(result)
        yield result


def has_hung_up(line: PGconn) -> bool:
    """For an idle connection, to which a server writes only to say goodbye."""
    return _is_ready(line, select.POLLIN, 0)


def _wait(line: PGconn, events: int) -> None:
    _is_ready(line, events, None)
    line.consume_input()


def _is_ready(line: PGconn, events: int, milliseconds: int | None) -> bool:
    poll = select.poll()
    poll.register(line.socket, events)
    return bool(poll.poll(milliseconds))
