"""Where the next incremental pass starts."""

import re
from datetime import UTC, datetime
from typing import Any

from ..config.resources import Incremental
from ..records import iso, pick, text_of, time_of

Start = str | int | float | None
_HAS_ZONE = re.compile(r"\d\d:\d\d.*(Z|[+-]\d\d(:?\d\d)?)$")
_NUMBER = re.compile(r"[0-9]{1,18}(\.[0-9]+)?")


class Watermark:
    """A cursor that is a moment goes by the server's clock, so that a burst of edits is not fetched for ever.

    Any other goes by the highest value seen: a counter, or a time whose zone is unknown.
    """

    def __init__(self, config: Incremental, start: Start) -> None:
        self.config, self.start = config, start
        self.highest = ""
        self.is_ascending = config.row_order == "asc"  # So far.

    def reaches_back(self, records: list[Any]) -> bool:
        """Note a page. True if later pages can hold only what an earlier pass has seen."""
        values = [text for record in records if (text := text_of(pick(record, self.config.cursor_path)))]
        order = list(map(self._position, values))
        self.is_ascending = self.is_ascending and order == sorted(order)
        if values and (not self.highest or max(order) > self._position(self.highest)):
            self.highest = values[order.index(max(order))]
        is_descending = self.config.row_order == "desc" and order == sorted(order, reverse=True)
        return bool(is_descending and order and self.start and order[-1] < self._position(text_of(self.start)))

    def later_start(self) -> Start:
        """Where a new request can take over from the pages seen, if they came oldest first."""
        start = self.next_start(time_of(self.highest) or 0) if self.is_ascending else None
        if start is None or self._position(text_of(start)) <= self._position(text_of(self.start)):
            return None
        self.start = start
        return start

    def next_start(self, began_at: float) -> Start:
        config, highest = self.config, self.highest
        moment = max(0, began_at - config.lag)
        if config.start_format != "cursor":
            return int(moment * (1000 if config.start_format == "epoch_ms" else 1))
        if _HAS_ZONE.search(highest or text_of(self.start)):
            return iso(moment)
        if _NUMBER.fullmatch(highest):
            return max(0, int(highest.partition(".")[0]) - int(config.lag))
        if (seconds := time_of(highest)) is not None:
            earlier = datetime.fromtimestamp(seconds - config.lag, UTC).replace(tzinfo=None)
            return earlier.isoformat(highest[10:11] or "T")[: min(19, len(highest))]
        return self.start

    def _position(self, text: str) -> float:
        if self.config.start_format == "cursor" and _NUMBER.fullmatch(text):
            return float(text)
        return time_of(text) or 0
