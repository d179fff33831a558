"""Real recordings, checked by readers that share no code with the parsers."""

import json
import re
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import PurePath

import pytest
import zstandard

from overlay.contract import visible
from overlay_adapters.sessions.redact import redact
from tests.support.machine import eventually, shared

from .support import SESSION, calls, result, user

# The harness wrote these, or part of them: they must be somewhere, under any heading.
HARNESS = re.compile(r"\s*(<[a-z]+[-_][\w-]+>|# AGENTS\.md|\[Request interrupted)")


class Aside(str):
    """Text that no person, model or tool said."""


def entries(path):
    with zstandard.open(path) if path.suffix == ".zst" else path.open("rb") as file:
        data = file.read()
    return [json.loads(line) for line in data.split(b"\n") if line] if ".jsonl" in path.name else [json.loads(data)]


def texts(content):
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        for block in content:
            yield from texts(block)
    elif isinstance(content, dict):
        yield from texts(content.get("text") or content.get("content") or [content.get("title"), content.get("url")])


def prompts(content, aside=False):
    for block in content if isinstance(content, list) else [content]:
        is_result = isinstance(block, dict) and "tool_use_id" in block
        yield from (Aside(text) if not is_result and (aside or HARNESS.match(text)) else text for text in texts(block))


def claude_code(folder):
    for path in folder.rglob("*.jsonl"):
        for entry in {entry.get("uuid"): entry for entry in entries(path)}.values():
            if entry["type"] == "assistant":
                yield from texts(entry["message"]["content"])
            elif entry["type"] == "user":
                yield from prompts(entry["message"]["content"], entry.get("isMeta") or entry.get("isCompactSummary"))
            elif (queued := entry.get("attachment", {})).get("type") == "queued_command":
                yield from prompts(queued["prompt"])


def codex(folder):
    owners = {}
    for path in sorted(folder.rglob("rollout-*")):
        turn = None
        for entry in entries(path):
            item = entry.get("payload", entry)
            turn = item.get("turn_id", turn)
            if entry.get("type") == "event_msg" or (turn and owners.setdefault(turn, path) != path):
                continue
            if item.get("type") == "message":
                yield from prompts(item["content"], item["role"] == "developer")
            elif output := item.get("output"):
                yield from texts(json.loads(output)["output"] if output[:9] == '{"output"' else output)


def gemini(folder):
    for path in folder.rglob("*.json*"):
        found = [message for entry in entries(path) for message in entry.get("messages", [entry]) if "id" in message]
        for message in {message["id"]: message for message in found}.values():
            yield from prompts(message["content"], message["type"] not in ("user", "gemini"))
            for tool in message.get("toolCalls", []):
                for part in tool["result"]:
                    yield from part["functionResponse"]["response"].values()


def opencode(folder):
    with closing(sqlite3.connect(f"file:{folder}/opencode.db?immutable=1", uri=True)) as database:
        parts = [json.loads(data) for (data,) in database.execute("SELECT data FROM part")]
    parts += [entries(path)[0] for path in folder.glob("storage/part/*/*.json")]
    parts += [part for one in entries(folder / "export/tool-calls.json")[0]["messages"] for part in one["parts"]]
    for part in parts:
        if part["type"] == "text":
            yield part["text"]
        elif part["type"] == "tool":
            yield part["state"].get("output") or part["state"]["error"]


def pi(folder):
    for path in folder.rglob("*.jsonl"):
        for entry in entries(path):
            yield from texts(entry.get("message"))


def atif(folder):
    waiting = [entries(path)[0] for path in folder.rglob("*.json")]
    for trajectory in waiting:
        waiting += trajectory.get("subagent_trajectories", [])
        for step in trajectory["steps"]:
            said = texts([step["message"], step.get("observation", {}).get("results")])
            if step.get("is_copied_context"):
                yield Aside(step["message"])
            else:
                yield from map(Aside, said) if step["source"] == "system" else said


def api(folder):
    for path in folder.glob("*.json"):
        [log] = entries(path)
        log = log if isinstance(log, dict) else {"messages": log}
        for message in log["messages"] + [choice["message"] for choice in log.get("response", {}).get("choices", [])]:
            yield from map(Aside, texts(message)) if message["role"] == "system" else texts(message)


def conversations(folder):
    for path in folder.rglob("*.json"):
        [export] = entries(path)
        yield from export if isinstance(export, list) else [export]


def chatgpt(folder):
    for conversation in conversations(folder):
        for message in filter(None, (node.get("message") for node in conversation["mapping"].values())):
            content = message["content"]
            said = texts([content.get(key) for key in ("parts", "text", "result")])
            if message["recipient"] != "all":  # A call.
                continue
            is_speech = content["content_type"] not in ("thoughts", "reasoning_recap")
            yield from said if is_speech and message["author"]["role"] != "system" else map(Aside, said)


def claude_ai(folder):
    for conversation in conversations(folder):
        for message in conversation["chat_messages"]:
            yield from list(filter(None, texts(message["content"]))) or [message["text"]]


READERS = {
    "claude-code": claude_code,
    "codex": codex,
    "gemini-cli": gemini,
    "opencode": opencode,
    "pi": pi,
    "atif": atif,
    "openai-chat": api,
    "anthropic-messages": api,
    "chatgpt-export": chatgpt,
    "claude-ai-export": claude_ai,
}


def source(name):
    folder = shared(f"data/sessions/{name}")
    paths = [folder / "sessions", folder / "archived_sessions"] if name == "codex" else [folder]
    return {"type": "sessions", "paths": list(map(str, paths))}


def squeezed(text):
    """Without layout: the margins, and the breaks between injected tags."""
    return re.sub(r"[\s>]+", "", text)


def shown(files):
    """All the text of the pages, and the part of it that stands as a prompt, a reply or a result."""
    everything, spoken = [], []
    is_spoken = False
    for path in sorted(path for path in files if re.search(r"/\d+\.md$", path)):
        assert len(files[path].encode()) <= 32_000
        for line in files[path].split("\n"):
            if line.startswith(("> ", "    ")):
                text = line
            elif pointer := re.search(r"\]\((outputs/.*?\.txt)\)", line):
                text = files[f"{PurePath(path).parent}/{pointer[1]}"]
            elif line.startswith("## [") and not line.endswith("(continued)"):
                is_spoken = "] injected" not in line
                spoken.append("\0")
                continue
            else:
                is_spoken = line.startswith("Says") or (is_spoken and not line.startswith(("Thinking", "Call ")))
                continue
            everything.append(text)
            spoken.append(text * is_spoken)
    return squeezed("".join(everything)), squeezed("".join(spoken))


def check(name, files):
    everything, spoken = shown(files)
    found = list(READERS[name](shared(f"data/sessions/{name}")))
    said = Counter(squeezed(visible(redact(text))) for text in found if not isinstance(text, Aside))
    del said[""]
    assert len(said) >= 8
    asides = [squeezed(visible(redact(text))) for text in found if isinstance(text, Aside)]
    assert [text[:200] for text in asides if text not in everything] == []
    expected = "\0".join(said.elements())
    counts = [(text[:200], expected.count(text), spoken.count(text)) for text in said]
    assert [(text, wanted, got) for text, wanted, got in counts if wanted != got] == []


@pytest.mark.parametrize("name", READERS)
def test_everything_said_is_in_the_tree_once(make_tree, name):
    tree = make_tree(history=source(name))
    paths = [path for path in tree.walk("untrusted/history") if path.endswith((".md", ".txt"))]
    check(name, {path: tree.cat(path) for path in paths})


def test_everything_said_is_in_a_mount_once(make_mount, tmp_path):
    mount = make_mount(**{name: source(name) for name in READERS})
    mount.sh(f"for source in untrusted/*/; do cat $source.refresh; done; cp -r --no-preserve=mode untrusted {tmp_path}")
    for name in READERS:
        paths = [path for path in (tmp_path / "untrusted" / name).rglob("*") if path.suffix in (".md", ".txt")]
        check(name, {str(path): path.read_bytes().decode() for path in paths})


def test_every_kind_in_the_catalogue_of_codex_records_is_read(make_tree):
    tree = make_tree(history={"type": "sessions", "paths": [str(shared("data/sessions/codex/record-catalogue.jsonl"))]})
    pages = "".join(tree.cat(path) for path in tree.walk("untrusted/history") if re.search(r"/\d+\.md$", path))
    assert "https://example.invalid" in pages
    assert "damaged record" not in pages


def test_grep_finds_a_live_session_through_a_mount(make_mount, archive):
    archive.append(user("fix retry timeouts"))
    mount = make_mount(history={"type": "sessions", "paths": [str(archive.folder)]})
    session = f"untrusted/history/{SESSION}-fix-retry-timeouts"
    assert "fix retry timeouts" in mount.sh(f"cat {session}/001.md")
    archive.append(calls("a", "Bash", command="make"), result("a", "noise\n" * 1000 + "a needle"))
    found = eventually(lambda: mount.run("grep -rl --exclude='README*' 'a needle' untrusted").stdout)
    assert found == f"{session}/outputs/0003-bash.txt\n"
