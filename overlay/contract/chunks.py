"""Handling streams of bytes that may hold a connection open."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager

from .errors import QueryError


@contextmanager
def closing_chunks(chunks: Iterable[bytes]) -> Iterator[Iterable[bytes]]:
    """A generator's clean-up must not wait for the garbage collector."""
    try:
        yield chunks
    finally:
        if isinstance(chunks, Generator):
            chunks.close()


def within(chunks: Iterable[bytes], limit: float, complaint: str, remedy: str = "") -> Iterator[bytes]:
    """Pass chunks on, and fail once they exceed `limit` bytes."""
    size = 0
    with closing_chunks(chunks):
        for chunk in chunks:
            if (size := size + len(chunk)) > limit:
                raise QueryError(f"{complaint} of {limit / 2**20:,.4g} MiB", remedy)
            yield chunk
