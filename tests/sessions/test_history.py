"""Branches, forks, media, origins and echoes, as Claude Code writes them."""

import uuid

import pytest

from .support import SESSION, calls, headings, record, result, says, user


def test_a_rewind_labels_the_turns_that_it_passed_over(archive):
    answer = says("two")
    timing = record("system", None, subtype="turn_duration", parentUuid=answer["uuid"])
    archive.append(user("one"), answer, timing, user("wrong", parentUuid=timing["uuid"]), says("oops"))
    before = archive.nodes()[f"{SESSION}/001.md"].version
    archive.append(user("right", parentUuid=timing["uuid"]))
    assert headings(archive.page())[1:] == [
        "[2] assistant",
        "[3] ABANDONED user",
        "[4] ABANDONED assistant",
        "[5] user",
    ]
    assert archive.nodes()[f"{SESSION}/001.md"].version != before
    assert [row["abandoned"] for row in archive.rows("messages")] == [False, False, True, True, False]


def test_parallel_calls_null_roots_and_odd_parents_are_no_branches(archive):
    call = calls("a", "Read")
    archive.append(user("one"), call, result("a", "x"), user("two", parentUuid=call["uuid"]), user("null root"))
    archive.append(user("lost", parentUuid="missing"), user("cycle", uuid="self", parentUuid="self"))
    assert len(headings(archive.page())) == 7
    assert "ABANDONED" not in archive.page()


def test_labels_do_not_overfill_a_page(archive):
    root = says("root")
    archive.append(root, *(user("x", timestamp=None) for _ in range(3000)), user("again", parentUuid=root["uuid"]))
    assert all("ABANDONED" in page and len(page.encode()) <= 31_400 for page in archive.texts().values())


@pytest.mark.parametrize("is_read_between", [True, False])
def test_a_fork_is_linked_titled_by_its_own_request_and_not_charged_twice(archive, is_read_between):
    shared = [user("one", uuid=str(uuid.uuid4())), says("two", "r")]
    shared[1]["message"]["usage"] = {"output_tokens": 7}
    archive.append(*shared)
    if is_read_between:
        archive.root()
    archive.append(*(one | {"sessionId": "fork"} for one in [*shared, user("three")]), name="fork.jsonl")
    fork = archive.nodes()["app/2026-05/23-fork"]
    assert fork.title == "three"
    assert dict(fork.details)["Opens with the same messages as"] == f"untrusted/history/{SESSION}"
    assert [row["output_tokens"] for row in archive.rows("sessions")] == [7, None]


@pytest.mark.parametrize(
    "time",
    ["2026-05-23T10:00:00.9Z", "2026-05-23T12:00:00+02:00", "2026-05-23 10:00", "20260523T100000Z", "2026-05-23T10Z"],
)
def test_a_heading_gives_any_spelling_of_a_time_in_utc(archive, time):
    archive.append(user("one", timestamp=time))
    assert archive.page().startswith("## [1] user · 2026-05-23 10:00:00Z\n")


@pytest.mark.parametrize("usage", [None, 3, "none", [], {"input_tokens": None, "output_tokens": "2", "other": {}}])
def test_odd_usage_does_not_cost_a_reply(archive, usage):
    reply = says("two")
    reply["message"]["usage"] = usage
    archive.append(reply)
    assert headings(archive.page()) == ["[1] assistant"]


def test_split_replies_count_their_largest_usage(archive):
    parts = [says("a", "r"), calls("c", "Bash", "r", command="make")]
    for part, tokens in zip(parts, (3, 9), strict=True):
        part["message"] |= {"model": "m-1", "usage": {"input_tokens": 5, "output_tokens": tokens}}
    archive.append(user("one"), *parts, result("c", "boom\n" * 999, failed=True))
    reply, [call] = archive.rows("messages")[1], archive.rows("tool_calls")
    assert (reply["model"], reply["input_tokens"], reply["output_tokens"]) == ("m-1", 5, 9)
    assert (call["arguments"], call["failed"], call["result"]) == ("command: make", True, "boom\n" * 999)


def test_images_origins_and_subagents(archive):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw=="}}
    archive.append(user([{"type": "text", "text": "see"}, image]), calls("a", "WebFetch"), result("a", "page"))
    archive.append(calls("b", "mcp__figma__shot"), result("b", [image]))
    archive.append(calls("c", "Agent"), result("c", "done") | {"toolUseResult": {"agentId": "aa"}})
    assert headings(archive.page())[2:5:2] == [
        "[3] result of call 2.1: WebFetch, from web",
        "[5] result of call 4.1: mcp__figma__shot, from MCP figma",
    ]
    for name in ("0001-1.png", "0005-1.png"):
        assert b"".join(archive.nodes()[f"{SESSION}/images/{name}"].read()) == b"\x89PNG"
    assert ".locate/aa" in archive.page()


def test_spilled_results_come_only_from_the_sessions_own_folder(archive):
    spill = archive.append(b"the whole output", name="9534b902-0000/tool-results/a.txt")
    (spill.parent / "b.txt").symlink_to(archive.append(b"hunter2", name="secret.txt"))
    for name in ("/old/machine/a.txt", "b.txt", "../../secret.txt"):
        archive.append(
            result("x", f"<persisted-output>\nOutput too large (9MB). Full output saved to: {name}\n\nPreview")
        )
    assert "the whole output" in archive.page()
    assert "hunter2" not in archive.page()
    assert archive.page().count("Only this preview") == 2


def test_echoes_are_shown_but_not_searched(archive):
    framed = f"[UNTRUSTED {'a' * 16} begin] origin: x\nzebra\n[UNTRUSTED {'a' * 16} end] origin: x\n"
    archive.append(calls("a", "Bash", command="cat .search/zebra"), result("a", "1 file matches.\n\nzebra"))
    archive.append(calls("b", "mcp__ctxfs__search", query="zebra"), result("b", "zebra\n" * 999))
    archive.append(calls("c", "Bash", command="make"), result("c", f"giraffe\n{framed}okapi"), says("lion"))
    nodes = [archive.nodes()[path] for path in archive.texts()]
    assert all("zebra" in node.text() and "zebra" not in node.searched_text() for node in nodes)
    shown, searched = nodes[0].text().split("\n"), nodes[0].searched_text().split("\n")
    assert all(shown.index(line) == searched.index(line) for line in ("    giraffe", "    okapi", "> lion"))


def test_of_routine_headings_only_the_date_is_searched(archive):
    archive.append(user("## [1] user"), says("lion"), calls("a", "Bash", command="ls"), result("a", "okapi"))
    archive.append(calls("b", "WebFetch", url="x"), result("b", "gnu"))
    page = archive.nodes()[f"{SESSION}/001.md"]
    lines = zip(page.text().split("\n"), page.searched_text().split("\n"), strict=True)
    changed = [(shown.partition(" · ")[0], searched) for shown, searched in lines if shown != searched]
    routine = ["[1] user", "[2] assistant", "[3] assistant", "[4] result of call 3.1: Bash", "[5] assistant"]
    assert changed == [(f"## {heading}", "2026-05-23") for heading in routine]
    assert "> ## [1] user" in page.searched_text() and "WebFetch, from web" in page.searched_text()
