"""Generated READMEs: a few hundred bytes of introduction, then one line for each entry, in pages."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from overlay.contract import Detail, Example, lazy, plural

from .names import percent
from .trust import one_line, quote

MAX_ENTRIES = 30
GROUP = 25
MAX_BYTES = 6000
_BARE = 11  # A width at which the examples give way, so that the links need not.

_UNSAFE_IN_LINK = re.compile(r"[^\w.+@=,~/-]")
_KEYWORD = re.compile(r"[^\W\d_]{3,24}")
_COMMON_WORDS = frozenset(
    "the and for with from that this not are was when into you your can has have should after its all".split()  # noqa: SIM905
)


@dataclass
class Line:
    label: str  # Outside text, unless it is a safe name.
    target: str = ""  # Relative to the README.
    title: str = ""  # Outside text.
    facts: Callable[[], str] = str  # Our own words. Asked only when the line's page is read.
    note: str = ""  # The owner's words.

    count = 1

    def ends(self) -> tuple[str, str]:
        return self.label, self.label

    def sample(self) -> Iterator["Line"]:
        yield self


@dataclass
class Group:
    """A line that points to another page."""

    target: str
    count: int
    load: Callable[[], Sequence["Line | Group"]]

    @lazy
    def items(self) -> Sequence["Line | Group"]:
        return self.load()

    def ends(self) -> tuple[str, str]:
        return (self.items[0].ends()[0], self.items[-1].ends()[1]) if self.items else ("", "")

    def sample(self) -> Iterator[Line]:
        for item in self.items[:: 1 + self.count // 1000]:
            yield from item.sample()


Item = Line | Group


@dataclass
class Intro:
    paragraphs: list[str] = field(default_factory=list)  # Our own words, or the owner's.
    details: Sequence[Detail] = ()
    examples: Sequence[Example] = ()


def page_name(number: int) -> str:
    return "README.md" if number == 1 else f"README.{number}.md"


def first_level_pages(count: int) -> Iterator[tuple[str, slice]]:
    """The pages that hold the lines of a directory of `count` entries."""
    if count <= MAX_ENTRIES:
        yield page_name(1), slice(0, count)
    else:
        for number, start in enumerate(range(0, count, GROUP), 2):
            yield page_name(number), slice(start, min(count, start + GROUP))


def paginate(items: Sequence[Item], page_name: Callable[[int], str] = page_name) -> dict[str, Sequence[Item]]:
    """Pages by name. Their number follows from the count alone, so that a listing never builds an index."""
    pages: dict[str, Sequence[Item]] = {page_name(1): items}
    while len(items) > MAX_ENTRIES:
        groups = []
        for start in range(0, len(items), GROUP):
            name, part = page_name(len(pages) + 1), items[start : start + GROUP]
            pages[name] = part
            groups.append(Group(name, sum(item.count for item in part), _given(part)))
        pages[page_name(1)] = items = groups
    return pages


def _given(items: Sequence[Item]) -> Callable[[], Sequence[Item]]:
    return lambda: items


def link(label: str, target: str) -> str:
    text = label if not _UNSAFE_IN_LINK.search(label.replace("%", "")) else quote(label, 255)
    return f"[{text}]({_UNSAFE_IN_LINK.sub(lambda match: percent(match[0]), target)})"


def render_page(heading: str, intro: Intro, items: Sequence[Item], limit: int = MAX_BYTES) -> str:
    """Outside text is shortened until the page is within `limit` bytes."""
    lines = _as_lines(items)
    facts = [line.facts() for line in lines]
    for width in (240, 160, 120, 90, 60, 40, 24, 12, _BARE, 0):
        blocks = [f"# {heading}", *intro.paragraphs]
        blocks.append("\n".join(f"{d.label}: {quote(d.text, 2 * width + 20)}  " for d in intro.details).rstrip())
        blocks.append("\n".join(_render_line(line, own, width) for line, own in zip(lines, facts, strict=True)))
        if intro.examples and width > _BARE:
            commands = "\n".join(f"{example.command}  # {example.purpose}" for example in intro.examples)
            blocks.append(f"```sh\n{commands}\n```")
        page = "\n\n".join(filter(None, blocks)) + "\n"
        if len(page.encode(errors="replace")) <= limit:
            break
    return page


def _render_line(line: Line, facts: str, width: int) -> str:
    if not width:  # The names alone overflow the page. `ls` has them whole.
        return f"- {quote(line.label, 32)}"
    head = link(line.label, line.target) if line.target else quote(line.label, max(width, 64))
    note, title = one_line(line.note, width), line.title and quote(line.title, min(width, 160))
    return " ".join(filter(None, ["-", head, note, title, facts and f"({facts})"]))


def _as_lines(items: Sequence[Item]) -> list[Line]:
    """Describe each group by its range, and by the words that set it apart from the others."""
    words = {
        id(item): Counter(
            word
            for line in item.sample()
            for word in dict.fromkeys(_KEYWORD.findall(line.title[:200].lower()))
            if word not in _COMMON_WORDS
        )
        for item in items
        if isinstance(item, Group)
    }
    spread = Counter(word for counts in words.values() for word in counts)

    def describe(group: Group) -> Line:
        counts = words[id(group)]
        ranked = sorted(counts, key=lambda word: -counts[word] * math.log((len(words) + 0.1) / spread[word]))
        first, last = (one_line(end, 40) for end in group.ends())
        title = f"{first} to {last}" + (": " + ", ".join(ranked[:10]) if ranked else "")
        label = group.target.removesuffix("README.md") or group.target
        return Line(label, group.target, title, lambda: plural(group.count, "entry", "entries"))

    return [describe(item) if isinstance(item, Group) else item for item in items]
