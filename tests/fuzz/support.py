"""Ways to damage a good input, and the one thing asked of every parser."""

import copy
import logging
from contextlib import contextmanager

from hypothesis import strategies as st

from overlay.contract import SourceError
from overlay.tree import NotFound

AWKWARD = [
    *"\0\t\n\r \"'`\\%$#&*!?:;,.-~@|=<>()[]{}0é😀İß²٣\u2028\u202e\ufeff\udcff",
    *("..", "%2F", "%00", "%FF", "%ED%A0%80", "-1", "1e999", "9" * 20, "9" * 5000, "a" * 300, "(" * 200, "[" * 2000),
]
ODD_VALUES = [
    *(None, True, False, 0, -1, 1.5, 2**63, 10**30, 1e13, 9.9e13, 1e308, float("nan")),
    *("", " ", "x", "\0", "\ud83d", "a\nb", "../..", "README.md", "x" * 5000, "0001-01-01T00:00:00+14:00"),
    *([], {}, [None], [[]], [{}], ["x"], [1], {"type": None}, {"type": []}, {"type": "text"}, {"text": 1}),
]


@st.composite
def damaged_text(draw, seeds, words=()):
    """A seed with a few pieces put in, cut out, repeated or taken from another."""
    text = draw(st.sampled_from(seeds))
    pieces = st.sampled_from(AWKWARD) | st.sampled_from(words or [""]) | st.text(max_size=3) | st.just("")
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(text)))
        end = start + draw(st.sampled_from([0, 0, 1, 2, 5, 20]))
        borrowed = draw(st.sampled_from(seeds))[draw(st.integers(0, 60)) :][:20]
        text = text[:start] + draw(pieces | st.sampled_from([text[start:end] * 2, borrowed])) + text[end:]
    return text


def damage_value(value, pick, times, odd=ODD_VALUES):
    """A copy of a JSON value with some of its parts dropped, swapped or replaced. `pick` is a Random."""
    value = copy.deepcopy(value)
    slots = list(_slots(value))
    for holder, key in pick.sample(slots, min(times, len(slots))):
        other, other_key = pick.choice(slots)
        if isinstance(holder, dict) and pick.random() < 0.15:
            holder.pop(key, None)
        elif pick.random() < 0.2 and (isinstance(other, list) or other_key in other):
            holder[key] = copy.deepcopy(other[other_key])
        else:
            holder[key] = copy.deepcopy(pick.choice(odd))
    return value


def _slots(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(item)


def as_bytes(text):
    return text.encode(errors="surrogateescape")


def as_name(text):
    """What a kernel could pass as one name."""
    name = as_bytes(text.replace("/", "%2F").replace("\0", ""))[:1024].decode(errors="surrogateescape")
    return name if name.strip(".") else "x"


def answer(tree, path):
    """A file's text, or None after a clear error."""
    with no_faults():
        try:
            entry = tree.tree.resolve(path)
            return tree.bytes(f"{path}/README.md" if entry.is_folder else path).decode()
        except (NotFound, SourceError) as error:
            assert str(error).strip() and not str(error).startswith("unexpected "), path
            return None


@contextmanager
def no_faults():
    """The tree logs each exception that nobody foresaw, also where it then carries on."""
    faults, log = [], logging.getLogger("overlay")
    handler = logging.Handler(logging.ERROR)
    handler.emit = lambda record: faults.append(record.getMessage())
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        assert not faults, faults[0][-1500:]
