"""Follows a session's records: which are new, which were abandoned, and what they say of the session."""

from bisect import bisect_right

import msgspec

from .entry import Entry
from .journal import Tokens
from .model import Call, Image, Part, Record, Result, Usage
from .names import excerpt
from .places import Place, Places
from .redact import clean
from .render import Renderer, RenderState, word
from .store import digest, hashed

_UNIQUE_ID = 32  # Characters. A shorter id may be in two sessions by chance.


class State(msgspec.Struct):
    render: RenderState = msgspec.field(default_factory=RenderState)
    reached: int = 0  # The last message that this reading has passed. It lags while a file is read again.
    reply: int = 0  # The latest reply up to there.
    is_copying: bool = False  # So far the records were those of the session in `shares_with`.
    copied: int = 0  # How many messages they made. Their tokens are that session's.


def _content(part: Part) -> str:
    """Its hash is stored. A `repr` would change with the names of fields, and with Python's version of Unicode."""
    match part:
        case Call():
            return f"{part.id}\0{part.tool}\0{part.arguments}"
        case Result():
            return f"{part.call_id}\0{part.text}"
        case Image():
            return digest(part.data)
    return part.text


class History:
    def __init__(self, entry: Entry, places: Places, file: int, *, is_resumed: bool) -> None:
        self.entry, self.file, self.summary = entry, file, entry.summary
        self.places, self.key = places, entry.key
        self.state = msgspec.msgpack.decode(entry.state, type=State) if entry.state else State()
        self.renderer = Renderer(self.state.render, entry)
        self.messages_before = self.summary.messages
        self.summary.problem, self.summary.unfinished = "", False
        if not is_resumed:
            self.state.reached = self.state.reply = 0
            entry.reset_occurrences(file)

    def add(self, record: Record) -> None:
        state = self.state
        self._describe(record)
        if record.rewinds_to and (start := self.places.find(self.key, hashed(record.rewinds_to))):
            self._abandon(start.first, state.reached)
        if record.messages:
            self._add_messages(record)
        elif record.id and not self.places.find(self.key, key := hashed(record.id)):  # A prompt may follow it.
            self.places.add(self.key, key, Place(state.reached + 1, state.reached, state.reply))
        if record.usage and not 0 < state.reply <= state.copied:
            self.entry.journal.append(Tokens(state.reply, self.summary.model, record.usage))

    def flush(self) -> bytes:
        self.renderer.flush()
        return msgspec.msgpack.encode(self.state)

    def _describe(self, record: Record) -> None:
        summary = self.summary
        if record.cwd and not summary.cwd:
            summary.cwd = clean(record.cwd)[:4096]
        if record.session and not summary.session:
            summary.session = clean(record.session)[:4096]
        if record.parent and not summary.parent:
            summary.parent = clean(record.parent)[:4096]
        if record.forked_from and not summary.forked_from:
            summary.forked_from = clean(record.forked_from)[:4096]
        if record.model:
            summary.model = word(record.model)
        if record.title and record.title_rank >= summary.title_rank:
            summary.title, summary.title_rank = excerpt(clean(record.title)), record.title_rank

    def _add_messages(self, record: Record) -> None:
        key = hashed(record.id) if record.id else self._key_by_content(record)
        place = self.places.find(self.key, key)
        if not place or place.first > place.last:
            place = self._add_new(record, key)
        if place.last >= self.state.reached:
            self.state.reached = place.last
        self.state.reply = place.reply
        if record.is_abandoned:
            self._abandon(place.first, place.last)

    def _add_new(self, record: Record, key: int) -> Place:
        summary, state, render = self.summary, self.state, self.state.render
        if not summary.messages and len(record.id) >= _UNIQUE_ID:
            summary.shares_with = self.places.other_holder(self.key, key)
            state.is_copying = summary.shares_with > 0
        elif state.is_copying and record.id and not self.places.find(summary.shares_with, key):
            state.is_copying, render.awaits_request = False, True
        if record.follows:
            self._branch_from(record.follows)
        replies = render.last_reply_number
        place = Place(self.renderer.add(record), summary.messages, render.last_reply_number)
        self.places.add(self.key, key, place)
        if state.is_copying:
            state.copied = summary.messages
        if place.reply != replies and summary.model and not record.usage:
            self.entry.journal.append(Tokens(place.reply, summary.model, Usage()))
        return place

    def _key_by_content(self, record: Record) -> int:
        """The third "continue" is the same record whenever the file is read."""
        content = hashed("\0".join([record.time, *(_content(message.part) for message in record.messages)]))
        return hashed(f"{content} {self.entry.count_occurrence(self.file, content)}")

    def _branch_from(self, record_id: str) -> None:
        """Parallel calls and hooks fork the tree of records too. Only a prompt that is passed over shows a rewind."""
        place = self.places.find(self.key, hashed(record_id))
        if not place or place.last >= self.summary.messages:
            return
        prompts = self.state.render.prompts
        if (after := bisect_right(prompts, place.last)) < len(prompts):
            resumed = place.last  # It may be on a branch that was abandoned, and now goes on.
            ranges = [(resumed + 1 if low <= resumed <= high else low, high) for low, high in self.summary.abandoned]
            self.summary.abandoned = [(low, high) for low, high in ranges if low <= high]
            self._abandon(prompts[after], self.summary.messages)

    def _abandon(self, first: int, last: int) -> None:
        if first > last:
            return
        apart = []
        for low, high in self.summary.abandoned:
            if high < first - 1 or low > last + 1:
                apart.append((low, high))
            else:
                first, last = min(first, low), max(last, high)
        self.summary.abandoned = sorted([*apart, (first, last)])
