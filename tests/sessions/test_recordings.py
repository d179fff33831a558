"""Real recordings, checked by a reader that shares no code with the parser."""

import json
import re

from overlay.contract import visible
from tests.support.machine import eventually, shared

from .support import SESSION, calls, result, user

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


def test_grep_finds_a_live_session_through_a_mount(make_mount, archive):
    archive.append(user("fix retry timeouts"))
    mount = make_mount(history={"type": "sessions", "paths": [str(archive.folder)]})
    session = f"untrusted/history/{SESSION}-fix-retry-timeouts"
    assert "fix retry timeouts" in mount.sh(f"cat {session}/001.md")
    archive.append(calls("a", "Bash", command="make"), result("a", "noise\n" * 1000 + "a needle"))
    found = eventually(lambda: mount.run("grep -rl --exclude='README*' 'a needle' untrusted").stdout)
    assert found == f"{session}/outputs/0003-bash.txt\n"
