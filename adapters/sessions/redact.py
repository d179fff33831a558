"""Removes credentials from transcript text.

Each pattern opens with a literal and looks behind for the rest, because `re` scans for a literal many
times faster than for alternatives. A token keeps its prefix, so a reader can tell what stood there.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from overlay.contract import Secrets, visible

from .signs import Signs

_DISTINCTIVE = 12  # Characters. A shorter password may be a word, which the archive would lose for good.
_known: ContextVar[tuple[str, ...]] = ContextVar("known", default=())

_TOKEN = r"[\w-]{20,}"
_BASE64 = r"[A-Za-z0-9+/=]"
_VALUE = r"""(\\?["']? ?[:=] ?\\?["']?)(?=[\w.~+/-]{0,60}\d)[\w.~+/=-]{20,}"""  # Of a field in a login file.
_IN_VALUE = r"""(?:[^\s"'\\&`]|`(?=\w))"""  # A backtick that closes a span of code is not.
_STARTS_WORD = r"(?:(?<![A-Za-z0-9]{0})|(?<=\\[nrt]{0}))"  # Also after an escape in raw JSON.


def _after(*prefixes: str) -> str:
    return "(?:" + "|".join(f"(?<={prefix}){_STARTS_WORD.format(prefix)}" for prefix in prefixes) + ")"


class _Rule:
    def __init__(self, signs: str, pattern: str, replacement: str) -> None:
        """The text of every match, with its prefix, holds one of the `signs`, which `|` separates."""
        self.signs, self.replacement = Signs(*signs.split("|")), replacement
        self.pattern = re.compile(pattern, re.ASCII | re.DOTALL)


_RULES = [
    _Rule(
        "PRIVATE KEY",
        rf"-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----(?=.{{0,300}}?{_BASE64}{{40}})"
        rf"(?:.{{0,16000}}?-----END [A-Z ]{{0,40}}-----|(?:.{{0,300}}?{_BASE64}{{40,}})"
        rf"(?:[^A-Za-z]{{1,16}}?n?{_BASE64}{{16,}})*)",
        "[redacted private key]",
    ),
    _Rule("://", r"://([^/\s:@\"']{0,256}):[^/\s\"]{1,256}@", r"://\1:[redacted]@"),
    _Rule(
        "sk-|xox|glpat-",
        rf"-(?<=[ktabprs]-)(?=[\w-]{{20}}){_after('sk-', 'xox[abprs]-', 'glpat-')}{_TOKEN}",
        "-[redacted]",
    ),
    _Rule(
        "ghp_|gho_|ghu_|ghs_|ghr_|npm_|hf_|k_live_|k_test_|github_pat_",
        rf"_(?=\w{{20}})(?:{_after('gh[pousr]_', 'npm_', 'hf_', '[sr]k_live_', '[sr]k_test_')}"
        rf"[A-Za-z0-9]{{20,}}|{_after('github_pat_')}\w+)",
        "_[redacted]",
    ),
    _Rule("AKIA|ASIA|AIza", r"A(?:[KS]IA[A-Z0-9]{16}\b|Iza[\w-]{35})", "[redacted key]"),
    _Rule(".eyJ", r"eyJ(?<![A-Za-mo-z0-9_-]eyJ)[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]*", "[redacted token]"),
    _Rule(
        "Bearer |Basic ",
        r"B(earer|asic(?<=ation: Basic)) (?=[A-Za-z._~+/-]{0,200}[0-9=])[\w.~+/=-]{12,}",
        r"B\1 [redacted]",
    ),
    _Rule(
        "ccess_token|efresh_token|ccessToken|efreshToken",
        rf"oken(?:(?<=ccess_token)|(?<=efresh_token)|(?<=ccessToken)|(?<=efreshToken)){_VALUE}",
        r"oken\1[redacted]",
    ),
    _Rule(
        "ecret",
        rf"ecret(_access_key|AccessKey|(?<=lient_secret)|(?<=lientSecret)){_VALUE}",
        r"ecret\1\2[redacted]",
    ),
    _Rule(
        "_KEY=|TOKEN=|SECRET=|PASSWORD=|password=|token=|api_key=",
        r"=(?<=[YNTDyntd]=)(?:(?<=_KEY=)|(?<=TOKEN=)|(?<=SECRET=)|(?<=PASSWORD=)|(?<=[?&]password=)"
        r"|(?<=[?&_]token=)(?=[\w.-]{0,40}\d)|(?<=[?&]api_key=))([\"']?)"
        rf"(?=[\w+/]{_IN_VALUE}{{7}}){_IN_VALUE}+(?<![)\]}}>,;.])",
        r"=\1[redacted]",
    ),
]
_SIGNS = Signs(*(sign for rule in _RULES for sign in rule.signs.each))


@contextmanager
def also_redacting(secrets: Secrets) -> Iterator[None]:
    """The config's own credentials, whatever their shape."""
    spellings = (secrets.of_all_sources or secrets).spellings
    token = _known.set(tuple(spelling for spelling in spellings if len(spelling) >= _DISTINCTIVE))
    try:
        yield
    finally:
        _known.reset(token)


def redact(text: str) -> str:
    for secret in _known.get():
        text = text.replace(secret, "[redacted]")
    if _SIGNS.occur_in(text):
        for rule in _RULES:
            text = rule.pattern.sub(rule.replacement, text) if rule.signs.occur_in(text) else text
    return text


def clean(text: str) -> str:
    """The only way by which a transcript's text reaches the store."""
    return visible(redact(text))
