"""Looks for any of many literals in one pass, some ten times faster than `re`. Most texts then need no pattern."""

from ahocorasick_rs import BytesAhoCorasick, MatchKind


class Signs:
    def __init__(self, *signs: str) -> None:
        self.each = signs
        self._automaton = BytesAhoCorasick([sign.encode() for sign in signs], MatchKind.LeftmostFirst)  # It has SIMD.

    def occur_in(self, text: str) -> bool:
        return bool(self._automaton.find_matches_as_indexes(text.encode(errors="surrogatepass")))
