import json
import os
import re
import threading
import time
from pathlib import Path

import trio
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters

from overlay.mcp.connection import Connection
from overlay.mcp.excerpts import excerpt
from overlay.mcp.tools import call
from tests.support.machine import eventually
from tests.support.memory import Doc, collection, memory_tree
from tests.support.trees import BIN, open_tree


def with_client(config, talk):
    async def run():
        server = StdioServerParameters(command=str(BIN / "ctxfs"), args=["mcp", "-c", str(config)], env={**os.environ})
        async with Client(server) as client:

            async def ask(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert not result.is_error, result.content
                return result.content[0].text

            await talk(client, ask)

    trio.run(run)


def test_a_real_client_follows_a_question_across_three_sources(config):
    async def talk(client, ask):
        tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in (await client.list_tools()).tools]
        assert len(tools) == 6 and len(json.dumps(tools, separators=",:")) < 800 * 3
        assert "agent-written" in await ask("write", path="work/todo.md", content="find the order")
        path, line = re.search(r"(untrusted/\S+):(\d+)", await ask("search", query="zebra")).groups()
        said = await ask("read", path=path, start=int(line), end=int(line))
        assert said.startswith("[UNTRUSTED") and path.rpartition("/")[0] in await ask("locate", key="9534b902")
        guide = await ask("list", glob="trusted/**/" + re.search(r"\w+\.txt", said)[0])
        number = re.search(r"number (\d+)", await ask("read", path=guide))[1]
        assert "note\na/b\n" in await ask("sql", query=f"select note from shop.orders where id = {number}")
        assert "untrusted, from" in await ask("write", path="work/answer.md", content="a/b")

    with_client(config, talk)
    assert b"shop.db" in os.getxattr(config.parent / "work/answer.md", "user.ctxfs.origins")


def test_a_slow_query_blocks_nothing_and_stops_when_cancelled(config):
    def ticks(pid="self"):
        """The processor time of the living processes below this one."""
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
        return sum(int(Path(f"/proc/{each}/stat").read_text().split()[13]) + ticks(each) for each in children)

    async def talk(client, ask):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(client.call_tool, "sql", {"query": "select sum(hash(range)) from range(100000000000)"})
            await trio.sleep(2)
            with trio.fail_after(5):
                assert "owner's" in await ask("read", path="trusted/docs/guide.txt")
            nursery.cancel_scope.cancel()
        await trio.sleep(1)
        before = ticks()
        await trio.sleep(0.5)
        assert ticks() - before < 5

    with_client(config, talk)


def test_stale_reads_are_told_and_other_changes_are_not_lost(config, tmp_path):
    with open_tree(config) as reader:
        connection, note = Connection(reader.tree), {"path": "work/a.md", "content": "mine"}
        call(connection, "write", note)
        call(connection, "read", {"path": "trusted/docs/guide.txt"})
        (tmp_path / "work/a.md").write_text("someone else's")
        text, failed = call(connection, "write", note)
        assert failed and "STALE" in text and (tmp_path / "work/a.md").read_text() == "someone else's"
        call(connection, "read", {"path": "work/a.md"})
        assert not call(connection, "write", note)[1]
        (tmp_path / "docs/guide.txt").write_text("changed")
        eventually(lambda: "guide.txt" in call(connection, "list", {})[0])
        assert "STALE" not in call(connection, "list", {})[0]
        for path in ("untrusted/x", "work/../x", "work/.log", "work/"):
            assert call(connection, "write", note | {"path": path})[1]
        assert "start" in call(connection, "read", {"path": "README.md", "start": 0})[0]


def test_large_results_point_to_their_rest(tmp_path):
    with memory_tree(tmp_path, [collection("notes", [Doc(str(n)) for n in range(150)])]) as reader:
        connection = Connection(reader.tree)
        first = call(connection, "sql", {"query": "from range(3000)"})[0]
        path, start = re.search(r"path=(\S+) with start=(\d+)", first).groups()
        rest = call(connection, "read", {"path": path, "start": start})[0]
        assert re.findall(r"(?m)^\d+$", first + "\n" + rest) == [str(n) for n in range(3000)]
        pages = [call(connection, "list", {"glob": "**/[0-9]*.md", "start": start})[0] for start in (1, 101)]
        assert "start=101" in pages[0] and pages[0].startswith("[UNTRUSTED")
        assert len(set(re.findall(r"\S+\.md", " ".join(pages)))) == 150


def test_no_call_waits_for_a_long_sync(tmp_path):
    with memory_tree(tmp_path, []) as reader:
        reader.source.may_load = threading.Event()
        reader.tree.feeds[0].patience = 0.1
        connection, started = Connection(reader.tree), time.monotonic()
        assert "INCOMPLETE" in call(connection, "list", {"path": "untrusted/m"})[0]
        assert "INCOMPLETE" in call(connection, "locate", {"key": "1"})[0]
        assert "first sync" in call(connection, "sql", {"query": "from m.t"})[0]
        assert time.monotonic() - started < 15
        reader.source.may_load.set()


@given(st.text("aé😀\n", max_size=60), st.integers(1, 9), st.integers(4, 12))
def test_following_the_pointers_gives_the_whole_file(text, size, limit):
    data, after, pieces = text.encode(), (1, 0), []
    while after:
        chunks = [data[at : at + size] for at in range(0, len(data), size)]
        piece, after = excerpt(chunks, after[0], None, after[1], limit)
        assert len(piece) <= limit
        pieces.append(piece.decode())
    assert "".join(pieces) == text
