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


def _unpack_streams(
    start: Callable[[], bz2.BZ2Decompressor | lzma.LZMADecompressor], packed: IO[bytes]
) -> Iterator[bytes]:
    """Stream by stream, because `bz2.open` and `lzma.open` end in silence at padding or at a damaged later stream."""
    stream = None
    for data in _read(packed):
        while stream or (data := data.lstrip(b"\0")):
            stream = stream or start()
            if unpacked := stream.decompress(data, CHUNK):
                yield unpacked
            data, stream = (stream.unused_data, None) if stream.eof else (b"", stream)
            if stream and stream.needs_input:
                break
    if stream:
        raise EOFError("the last stream has no end")


_UNPACKERS: dict[str, Callable[[IO[bytes]], Iterator[bytes]]] = {
    ".gz": lambda packed: _read(gzip.open(packed)),  # noqa: SIM115 (it owns no descriptor)
    ".bz2": partial(_unpack_streams, bz2.BZ2Decompressor),
    ".xz": partial(_unpack_streams, lzma.LZMADecompressor),
    ".zst": _unpack_zstd,
}
