"""How text and queries break into words, and where in a text a query matches best."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from overlay.contract import QueryError

MAX_WORD = 65_530  # Bytes. tantivy passes over a longer one.
MAX_TERMS = 32
_MATCHES_WEIGHED = 300

# Scripts written without spaces. Each character is a word, so a word of theirs is a phrase.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f])")
_ASCII = bytes(range(128))
_PIECE = re.compile(r'["“]([^"“”]+)["”]|(\S+)')
_REWRITTEN = re.compile("(?<=..)(?:[ie]|(?<=b)le?)$")  # The end of a stem that its forms may spell otherwise.

ANALYZER = TextAnalyzerBuilder(Tokenizer.simple()).build()
_STEMMER = TextAnalyzerBuilder(Tokenizer.whitespace()).filter(Filter.stemmer("english")).build()


def folded(text: str) -> str:
    """One spelling for every letter case, and for both ways to write an accent. Lines stay where they are."""
    return unicodedata.normalize("NFC", text.casefold().replace("i\u0307", "i"))  # That dot is all that is left of İ.


def prepared(text: str) -> str:
    """For the analyzer."""
    if text.isascii():
        return text.lower()
    others = (data := text.encode()).translate(None, _ASCII).decode()
    if all(unicodedata.category(each)[0] in "PSZ" for each in set(others)):  # Only punctuation, as is most common.
        return data.lower().decode()
    return " ".join(_UNSPACED.split(folded(text))) if _UNSPACED.search(others) else folded(text)


class Term(NamedTuple):
    """A word, a phrase in quotes, or something such as `src/a_b.py`, whose words must be in that order.

    The index holds words as they were written: to stem them all would double tantivy's work.
    """

    literal: str  # Folded.
    words: list[str]
    stem: str  # Empty if only the very words match.

    @property
    def start(self) -> str:
        """What all forms of the word open with: `retr` for retry and retries."""
        start = _REWRITTEN.sub("", self.stem)
        return start if self.words[0].startswith(start) else self.words[0]

    def forms_among(self, words: Collection[str]) -> list[str]:
        return [word for word, stem in zip(words, _STEMMER.analyze(" ".join(words)), strict=True) if stem == self.stem]

    def places_in(self, lower: str) -> Iterator[int]:
        pattern = f"{re.escape(self.start)}[a-z]*" if self.stem else r"[\W_]{0,20}".join(map(re.escape, self.words))
        for match in re.finditer(pattern, lower):
            is_whole = not _is_inside_word(lower, match.start()) and not _is_inside_word(lower, match.end())
            if is_whole and (not self.stem or self.forms_among([match[0]])):
                yield match.start()

    @property
    def has_symbols(self) -> bool:
        """The index cannot tell `c++` from `c`."""
        return bool(re.search(r"^[^\w\s]|[^\w\s.,?!]$", self.literal))


def terms_of(query: str) -> list[Term]:
    terms = []
    for phrase, word in _PIECE.findall(query.encode(errors="replace").decode()):
        if words := ANALYZER.analyze(prepared(phrase or word)):
            has_forms = not phrase and len(words) == 1 and len(words[0]) > 1 and words[0][-1].isalpha()
            terms.append(Term(folded(phrase or word), words, _STEMMER.analyze(words[0])[0] if has_forms else ""))
    if any(len(word.encode()) > MAX_WORD for term in terms for word in term.words):
        raise QueryError(f"words of over {MAX_WORD:,} bytes are not indexed", "Use grep -rF.")
    if not terms:
        raise QueryError("there is no word to search for", "For symbols alone, use grep -rF.")
    if len(terms) > MAX_TERMS:
        raise QueryError(f"a search takes at most {MAX_TERMS} words or phrases")
    return terms


def best_match(text: str, terms: list[Term]) -> tuple[int, str, int]:
    """The number of the line that holds the most and rarest terms, that line, and where its rarest one starts."""
    lower = folded(text)
    scores: defaultdict[int, dict[int, tuple[float, int]]] = defaultdict(dict)  # By the start of the line.
    for index, term in enumerate(terms):
        found = list(islice(term.places_in(lower), _MATCHES_WEIGHED))
        for at in found:
            is_literal = term.literal in lower[max(0, at - 8) : at + len(term.literal)]
            weight = 1 + 1 / len(found) + is_literal
            line = scores[lower.rfind("\n", 0, at) + 1]
            line[index] = max(line.get(index, (0, 0)), (weight, -at))
    start = max(scores, key=lambda start: (sum(weight for weight, _ in scores[start].values()), -start), default=0)
    number = lower.count("\n", 0, start)
    column = -max(scores[start].values(), default=(0, -start))[1] - start
    return number + 1, text.split("\n", number + 1)[number].removesuffix("\r"), column


def _is_inside_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and text[at - 1 : at + 1].isalnum() and not _UNSPACED.search(text, at - 1, at + 1)
