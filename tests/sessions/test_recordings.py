"""Real recordings, checked by a reader that shares no code with the parser."""

import json
import re

from overlay.contract import visible
from tests.support.machine import shared

RECORDINGS = "data/sessions/claude-code"


def said(transcript):
    """Each prompt, reply and tool result."""

    def texts(content):
        if isinstance(content, str):
            yield content
        for block in content if isinstance(content, list) else ():
            yield from texts(block.get("text") or block.get("thinking") or block.get("content"))

    for line in transcript.read_bytes().split(b"\n"):
        if line and (entry := json.loads(line))["type"] in ("user", "assistant"):
            yield from texts(entry["message"]["content"])


def squeezed(text):
    """Without layout: the margins, and the breaks between injected tags."""
    return re.sub(r"[\s>]+", "", text)


def test_everything_said_is_in_its_session(make_tree):
    tree = make_tree(history={"type": "sessions", "paths": [str(shared(RECORDINGS))]})
    paths = [path for path in tree.walk("untrusted/history") if "/README" not in path]
    checked = 0
    for transcript in shared(RECORDINGS).rglob("*.jsonl"):
        short = transcript.stem.removeprefix("agent-")[:8]
        own = [path for path in paths if re.search(rf"/\d\d-{short}[^/]*/(outputs/)?[^/]+$", path)]
        shown = squeezed(re.sub(r"(?m)^## \[.*", "", "\n".join(map(tree.cat, own))))
        for text in said(transcript):
            assert squeezed(visible(text)) in shown, (transcript.name, text[:200])
            checked += 1
    assert checked > 200
    assert all(len(tree.bytes(path)) <= 32_000 for path in paths if path.endswith(".md"))
