"""How text and queries break into words, and where in a text a query matches best."""

import re
from collections import defaultdict
from itertools import islice
from typing import NamedTuple

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from overlay.contract import QueryError

MAX_WORD = 130  # Bytes: a SHA-512 in hex.
MAX_TERMS = 32
_MATCHES_WEIGHED = 300

# Scripts written without spaces. Each character is a word, so a word of theirs is a phrase.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f])")
_ASCII = bytes(range(128))
_PIECE = re.compile(r'["“]([^"“”]+)["”]|(\S+)')

_plain = TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.remove_long(MAX_WORD)).filter(Filter.lowercase()).build()
ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.remove_long(MAX_WORD))
    .filter(Filter.lowercase())
    .filter(Filter.stemmer("english"))
    .build()
)


def spaced(text: str) -> str:
    if text.isascii() or not _UNSPACED.search(text.encode().translate(None, _ASCII).decode()):
        return text
    return " ".join(_UNSPACED.split(text))


class Term(NamedTuple):
    """A word, a phrase in quotes, or something such as `src/a_b.py`, whose words must be in that order."""

    literal: str  # In lower case.
    stems: list[str]
    pattern: re.Pattern[str]

    @property
    def has_symbols(self) -> bool:
        """The index cannot tell `c++` from `c`."""
        return bool(re.search(r"^[^\w\s]|[^\w\s.,?!]$", self.literal))


def terms_of(query: str) -> list[Term]:
    terms = []
    for phrase, word in _PIECE.findall(query.encode(errors="replace").decode()):
        text = spaced(phrase or word)
        if stems := ANALYZER.analyze(text):
            starts = (_shared_start(*pair) for pair in zip(_plain.analyze(text), stems, strict=True))
            terms.append(Term((phrase or word).lower(), stems, re.compile(r"[^\W_]{0,12}?[\W_]{0,20}".join(starts))))
        elif any(map(str.isalnum, text)):
            raise QueryError(f"words of {MAX_WORD} bytes or more are not indexed", "Use grep -rF.")
    if not terms:
        raise QueryError("there is no word to search for", "For symbols alone, use grep -rF.")
    if len(terms) > MAX_TERMS:
        raise QueryError(f"a search takes at most {MAX_TERMS} words or phrases")
    return terms


def _shared_start(word: str, stem: str) -> str:
    """What the forms of a word have in common: `retr` for retry and retries."""
    start = next(stem[:length] for length in range(len(stem), -1, -1) if word.startswith(stem[:length]))
    return re.escape(start[:-1] if len(start) > 3 and start[-1] in "ie" else start)


def best_match(text: str, terms: list[Term]) -> tuple[int, str, int]:
    """The number of the line that holds the most and rarest terms, that line, and where its rarest one starts."""
    lower = text.lower()
    scores: defaultdict[int, dict[int, tuple[float, int]]] = defaultdict(dict)  # By the start of the line.
    for index, term in enumerate(terms):
        starts = (match.start() for match in term.pattern.finditer(lower))
        whole = (at for at in starts if not _is_inside_word(lower, at))
        found = list(islice(whole, _MATCHES_WEIGHED))
        for at in found:
            is_literal = term.literal in lower[max(0, at - 8) : at + len(term.literal)]
            weight = 1 + 1 / len(found) + is_literal
            line = scores[lower.rfind("\n", 0, at) + 1]
            line[index] = max(line.get(index, (0, 0)), (weight, -at))
    start = max(scores, key=lambda start: (sum(weight for weight, _ in scores[start].values()), -start), default=0)
    number = lower.count("\n", 0, start)
    column = -max(scores[start].values(), default=(0, -start))[1] - start
    return number + 1, text.split("\n", number + 1)[number], column


def _is_inside_word(text: str, at: int) -> bool:
    return at > 0 and text[at - 1].isalnum() and not _UNSPACED.search(text, at - 1, at + 1)
