"""Building blocks for an adapter's part of `mounts.yaml`."""

import re
from typing import ClassVar, Literal, Self

import msgspec


class _Quantity(float):
    units: ClassVar[dict[str, float]]
    example: ClassVar[str]

    @classmethod
    def parse(cls, value: object) -> Self:
        match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?)\s*([a-z]*)", str(value).strip().lower())
        if not match or match[2] not in cls.units:
            raise ValueError(f"{value!r} is not {cls.example}")
        return cls(float(match[1]) * cls.units[match[2]])


class Duration(_Quantity):
    """Seconds."""

    example = "a duration such as 30s, 5m or 2h"
    units: ClassVar = {
        name: seconds
        for names, seconds in [
            (["ms"], 0.001),
            (["", "s", "sec", "second", "seconds"], 1),
            (["m", "min", "minute", "minutes"], 60),
            (["h", "hour", "hours"], 3600),
            (["d", "day", "days"], 86400),
        ]
        for name in names
    }


class Size(_Quantity):
    """Bytes."""

    example = "a size such as 500MB or 2GiB"
    units: ClassVar = {"": 1, "b": 1} | {
        prefix + suffix: base**power
        for power, prefix in enumerate("kmgt", 1)
        for suffix, base in [("b", 1000), ("ib", 1024), ("", 1024)]
    }


class Options(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A mapping in the config.

    Fields may be `Duration`, `Size`, `pathlib.Path` (made absolute from the config file) or any type that
    msgspec knows. Raise ValueError in `__post_init__` to refuse a value; the loader adds the line.
    """


class SourceConfig(Options, kw_only=True):
    """The keys that every source takes."""

    type: str
    description: str = ""
    trust: Literal["trusted", "untrusted"] = "untrusted"
    ttl: Duration | None = None
    walk_limit: Size = Size(2**30)
