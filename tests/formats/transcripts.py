"""The transcripts that the archive's fixture was made from. Between them they fill every table and stored field."""

from pathlib import Path

from overlay.contract import Document, File
from tests.sessions.support import Archive

TIME = "2026-05-23T10:00:00.000Z"
CLAUDE, CODEX, GEMINI, PLAIN, FORGOTTEN = (
    f"{digits * 4}-0000-4000-8000-000000000000" for digits in ["a1", "b2", "c3", "d4", "f0"]
)
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw=="}}
THINKING = {"type": "thinking", "thinking": "The pool may be too small."}


def call(id, tool, **arguments):
    return {"type": "tool_use", "id": id, "name": tool, "input": arguments}


def result(id, text, failed=False):
    return {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": failed}


def claude(number, role, content, after=None, session=CLAUDE):
    message = {"id": f"reply-{number}", "content": content, "model": "model-1", "usage": {"output_tokens": number}}
    ids = {"uuid": f"u{number}", "parentUuid": f"u{after or number - 1}", "sessionId": session}
    return {"type": role, "timestamp": TIME, "cwd": "/srv/teashop", "message": message, **ids}


def codex(kind, **payload):
    return {"type": kind, "timestamp": TIME, "payload": payload}


ORIGINALS = {
    f"{CLAUDE}.jsonl": [
        claude(1, "user", [{"type": "text", "text": "Why do retries time out? ☕"}, IMAGE]),
        claude(2, "assistant", [THINKING, call("a", "Bash", command="make test")]),
        claude(3, "user", [result("a", "a long line of output\n" * 200, failed=True)]),
        claude(4, "user", "Never mind."),
        claude(5, "user", "Raise the pool's size.", after=3),
        claude(6, "assistant", [call("b", "Write", file_path="/srv/teashop/pool.py", content="SIZE = 8")]),
        claude(7, "user", [result("b", "written")]),
        b'{"torn": \n',
        claude(8, "assistant", "This reply fills more than one page.\n" * 1000),
        {"type": "ai-title", "aiTitle": "Fix retry timeouts"},
        claude(9, "assistant", [{"type": "text", "text": "Checking."}, call("open", "Bash", command="make check")]),
    ],
    f"{CLAUDE}/subagents/agent-0123456789abcdef.jsonl": [claude(20, "user", "Find the pool.")],
    f"rollout-{CODEX}.jsonl": [
        codex("session_meta", id=CODEX, cwd="/srv/teashop"),
        codex(
            "response_item", type="message", role="user", content=[{"type": "input_text", "text": "Count the tins."}]
        ),
        codex("response_item", type="function_call", call_id="c", name="shell", arguments='{"command": ["ls"]}'),
        codex("response_item", type="function_call_output", call_id="c", output="tins.csv"),
    ],
    f"session-{GEMINI}.jsonl": [
        {"sessionId": GEMINI, "projectHash": "h", "startTime": TIME},
        {"id": "1", "type": "user", "timestamp": TIME, "content": "Name the teas."},
        {"id": "2", "type": "gemini", "timestamp": TIME, "content": "Assam and sencha."},
    ],
    f"{PLAIN}.jsonl": [  # These have no ids, so the archive knows them by their content.
        {"role": "user", "content": [{"type": "text", "text": "Go on. 🫖"}, IMAGE]},
        {"role": "assistant", "content": [THINKING, call("d", "Bash", command="ls")]},
        {"role": "user", "content": [result("d", "pool.py")]},
    ],
    f"{FORGOTTEN}.jsonl": [claude(30, "user", "Forget this.", session=FORGOTTEN)],
}


class RelativeArchive(Archive):
    """In the working directory, and by relative paths, so that it stores none of the machine's."""

    def __init__(self):
        super().__init__(Path())


def contents(archive):
    """All that a reader can have of it."""
    nodes = archive.nodes()
    return {
        "texts": {path: node.text() for path, node in nodes.items() if isinstance(node, Document)},
        "files": {path: b"".join(node.read()).hex() for path, node in nodes.items() if isinstance(node, File)},
        "titles": {path: node.title for path, node in nodes.items()},
        "tables": {name: archive.rows(name) for name in ("sessions", "messages", "tool_calls")},
    }
