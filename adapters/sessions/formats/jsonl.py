"""Decodes the JSON that agents really write."""

import json
from typing import TypeVar

import msgspec

T = TypeVar("T")

MALFORMED = (ValueError, RecursionError, msgspec.MsgspecError)


def decode(line: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return decoder.decode(line)
    except MALFORMED:  # msgspec refuses the half surrogate pairs that JavaScript writes.
        value: T = msgspec.convert(json.loads(line.decode("utf-8-sig", "replace")), decoder.type)
        return value


_ANY = msgspec.json.Decoder()


def decode_any(line: bytes) -> object:
    return decode(line, _ANY)
