"""Compressed files."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

CHUNK = 2**20
DAMAGE = (OSError, EOFError, lzma.LZMAError, zlib.error)


def unpack(name: str, stream: IO[bytes]) -> Iterator[bytes]:
    return _UNPACKERS.get(os.path.splitext(name)[1].lower(), _read)(stream)


def unpacked_name(name: str) -> Path:
    """`orders.csv` for `orders.csv.gz`."""
    stem, suffix = os.path.splitext(name)
    return Path(stem if suffix.lower() in _UNPACKERS else name)


def _read(stream: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
    return iter(partial(stream.read, CHUNK), b"")


def _unpack_zstd(packed: IO[bytes]) -> Iterator[bytes]:
    """Frame by frame, because the library's own reader takes a file that was cut short for a whole one."""
    import zstandard

    frame = None
    try:
        while data := packed.read(1024):  # Small, as each piece is unpacked whole.
            while data:
                frame = frame or zstandard.ZstdDecompressor().decompressobj()
                if unpacked := frame.decompress(data):
                    yield unpacked
                data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    except zstandard.ZstdError as error:
        raise OSError(error) from None
    if frame:
        raise EOFError("the last frame has no end")


_UNPACKERS: dict[str, Callable[[IO[bytes]], Iterator[bytes]]] = {
    ".gz": lambda packed: _read(gzip.open(packed)),  # noqa: SIM115 (it owns no descriptor)
    ".bz2": lambda packed: _read(bz2.open(packed)),  # noqa: SIM115
    ".xz": lambda packed: _read(lzma.open(packed)),  # noqa: SIM115
    ".zst": _unpack_zstd,
}
