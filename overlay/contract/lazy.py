"""A property that is worked out once."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """Use in place of `cached_property`, whose one lock (before Python 3.12) lets a slow source stall the rest."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        value: T = vars(instance).setdefault(self.compute.__name__, self.compute(instance))
        return value
