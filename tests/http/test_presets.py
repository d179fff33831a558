"""Presets against fakes, and their keys."""

import re
import time

import pytest

from overlay.config import BadConfig, load_config
from overlay.contract import SourceError
from overlay.tree import NotFound
from overlay_adapters.http.records import iso
from tests.support.trees import write_config

from . import vendors
from .support import reply
from .vendors import LONG_AGO, TOKEN, now, running


def source(kind, vendor, **keys):
    return {"type": kind, "token": TOKEN, "base_url": vendor.url, "rate": {"limit": 10_000}, **keys}


def documents(tree):
    """After a refresh, the text of each document by its path in the source."""
    tree.cat("untrusted/api/.refresh")
    paths = [path for path in tree.walk("untrusted/api") if path.endswith(".md") and "/README" not in path]
    return {path.removeprefix("untrusted/api/"): tree.cat(path) for path in paths}


def marks(tree):
    return sorted(re.findall(r"mark-(\w+)", "".join(documents(tree).values())))


def adf(text):
    return {"type": "doc", "content": [{"type": "paragraph", "content": [{"type": "text", "text": text}]}]}


def test_a_github_pull_request_shows_once_with_its_comments_and_reviews(make_tree):
    def record(id, body, **fields):
        return {"id": id, "body": f"mark-{body}", "user": {"login": "ann"}, "updated_at": LONG_AGO, **fields}

    issues = [record(90 + n, f"i{n}", number=n, title="Same") for n in (1, 2, 3)]
    listings = {
        "issues": [*issues, record(94, "pull", number=4, title="Fix", pull_request={"url": "/pulls/4"})],
        "pulls": [record(7, "pull", number=4, title="Fix")],
        "issues/comments": [record(n, f"c{n}", issue_url=f"/issues/{n}") for n in (1, 2, 4)],
        "pulls/4/reviews": [record(1, "review", state="APPROVED", submitted_at=LONG_AGO)],
        "pulls/comments": [record(1, "line", pull_request_url="/pulls/4", path="a.py", line=None, original_line=9)],
    }
    with running(vendors.GitHub(listings)) as github:
        tree = make_tree(api=source("github", github, repos=["acme/api"]))
        assert marks(tree) == ["c1", "c2", "c4", "i1", "i2", "i3", "line", "pull", "review"]
        (pull,) = (text for path, text in documents(tree).items() if path.startswith("pulls/"))
        assert "mark-c4" in pull and "- verdict: APPROVED" in pull and "- file: a.py\n- line: 9" in pull


def test_github_gives_more_comments_than_it_will_page_through(make_tree):
    comments = [
        {"id": n, "issue_url": "/issues/1", "updated_at": iso(1_600_000_000 - n // 3 * 100)} for n in range(450)
    ]
    with running(
        vendors.GitHub({"issues": [], "pulls": [], "issues/comments": comments, "pulls/comments": []})
    ) as github:
        github.last_page = 100
        tree = make_tree(api=source("github", github, repos=["acme/api"]))
        assert tree.cat(".sql/select count(*) n from api.comments") == "n\n450\n"


def test_github_is_left_alone_for_a_minute_after_a_secondary_limit(make_tree, api):
    api.routes["/repos/acme/api/issues?*"] = reply({"message": "You have exceeded a secondary rate limit."}, 403)
    with pytest.raises(SourceError, match=r"waiting [3-6]\d s"):
        make_tree(api=source("github", api, repos=["acme/api"])).cat("untrusted/api/.refresh")
    assert len(api.requests) == 1


def test_slack_saying_that_there_is_more_without_a_cursor_is_an_error(make_tree, api):
    for method in ("users.list", "conversations.list"):
        api.routes[f"/{method}"] = reply({"ok": True, "members": [], "channels": [], "has_more": True})
    with pytest.raises(SourceError, match="has no cursor"):
        make_tree(api=source("slack", api)).cat("untrusted/api/.refresh")


def test_a_new_reply_to_a_year_old_slack_thread_appears_within_the_ttl(make_mount):
    with running(vendors.Slack()) as slack:
        slack.messages += [{"ts": f"{1600000000 + n * 86400}.000100", "text": f"old {n}"} for n in range(5)]
        slack.messages.append({"ts": "1600000009.000100", "thread_ts": "1600000000.000100", "text": "early"})
        mount = make_mount(chat=source("slack", slack, ttl="1s"))
        day = "untrusted/chat/messages/C1-room1/2020-09/2020-09-13.md"
        assert "early" in mount.sh(f"cat untrusted/chat/.refresh {day}")
        late = {"ts": f"{time.time():.6f}", "thread_ts": "1600000000.000100", "subtype": "thread_broadcast"}
        slack.messages.append(late | {"text": "a late answer"})
        time.sleep(1.2)
        assert mount.sh("grep -r --exclude='README*' 'late answer' untrusted") == f"{day}:> a late answer\n"


def test_a_slack_window_spares_old_history_until_the_full_pass(make_tree):
    with running(vendors.Slack()) as slack:
        old, recent = "1600000000.000100", f"{time.time() - 86400:.6f}"
        slack.messages += [{"ts": old, "text": "mark-old"}, {"ts": recent, "text": "mark-recent"}]
        tree = make_tree(api=source("slack", slack, window="7d", full_sync_every="3s"))
        assert marks(tree) == ["old", "recent"]
        for n, parent in enumerate([old, recent]):
            slack.messages.append({"ts": f"{time.time() + n:.6f}", "thread_ts": parent, "text": f"mark-reply{n}"})
        assert marks(tree) == ["old", "recent", "reply1"]
        time.sleep(3)
        assert marks(tree) == ["old", "recent", "reply0", "reply1"]


def test_a_slack_channel_that_cannot_be_read_is_named_and_hides_no_other(make_mount):
    with running(vendors.Slack()) as slack:
        slack.messages.append({"ts": "1600000000.000100", "text": "hello"})
        mount = make_mount(chat=source("slack", slack, joined_only=False))
        mount.run("cat untrusted/chat/.refresh")
        found = mount.run("grep -r hello untrusted/chat/messages")
        assert found.returncode == 2 and "> hello" in found.stdout and "INCOMPLETE" in found.stderr
        assert "not_in_channel" in mount.sh("cat untrusted/chat/messages/README.md")


@pytest.mark.parametrize("keys", [{}, {"window": "7d"}])
def test_history_that_slacks_plan_hides_is_marked(make_tree, keys):
    with running(vendors.Slack()) as slack:
        slack.messages += [{"ts": f"{time.time() - n:.6f}", "text": f"mark-{n}"} for n in (2, 1)]
        slack.is_limited = True
        tree = make_tree(api=source("slack", slack, **keys))
        for _ in range(2):
            tree.cat("untrusted/api/.refresh")
            assert "INCOMPLETE--see-README.md" in " ".join(tree.walk("untrusted/api/messages"))
            assert re.search("plan hides older.*recent_only", tree.cat("untrusted/api/messages/README.md"))
        with pytest.raises(SourceError, match="plan hides older"):
            tree.cat(".sql/select count(*) from api.messages")
        assert (float(slack.asked[-1][1].get("oldest", 0)) > 0) == ("window" in keys)

        del slack.messages[0]
        tree = make_tree(api=source("slack", slack, full_sync_every=0, **keys))
        tree.cat("untrusted/api/.refresh")
        (day,) = (
            path
            for path in tree.walk("untrusted/api/messages")
            if re.search(r"\d\.md$", path) and "/README" not in path
        )
        assert re.findall("mark-.", tree.cat(day)) == ["mark-1"]
        assert marks(make_tree(api=source("slack", slack, recent_only=True, **keys))) == ["1"]


def test_a_slack_bots_blocks_and_attachments_keep_their_words(make_tree):
    blocks = [
        {"type": "section", "text": {"text": "mark-a"}, "fields": [{"text": "mark-b"}]},
        {"type": "context", "elements": [{"text": "mark-c"}]},
        {"type": "rich_text", "elements": [{"elements": [{"text": "mark-text"}]}]},  # It repeats `text`.
    ]
    attachments = [
        {"pretext": "mark-d", "title": "mark-e", "text": "mark-f", "fields": [{"title": "Host", "value": "mark-g"}]},
        {"blocks": [{"text": {"text": "mark-h"}}]},
    ]
    with running(vendors.Slack()) as slack:
        slack.messages.append(
            {"ts": "1600000000.000100", "text": "mark-text", "blocks": blocks, "attachments": attachments}
        )
        assert marks(make_tree(api=source("slack", slack))) == [*"abcdefgh", "text"]


@pytest.fixture
def linear():
    times = {"createdAt": LONG_AGO, "updatedAt": LONG_AGO}
    issues = [
        {"id": f"i-{n}", "identifier": f"ENG-{n}", "title": "Slow", "description": f"mark-i{n}", **times}
        | {"state": {"name": "Todo"}, "labels": {"nodes": [{"name": "bug"}]}}
        for n in (1, 2, 3)
    ]
    comments = [
        {"id": f"c-{n}", "body": f"mark-c{n}", "issue": {"id": "i-1"}, "user": {"name": "Ann"}, **times}
        for n in (1, 2, 3)
    ]
    with running(vendors.Linear(issues, comments)) as vendor:
        yield vendor


def test_linear_fetches_only_what_changed_and_sits_out_throttling(make_tree, linear):
    tree = make_tree(api=source("linear", linear, teams=["ENG"]))
    assert marks(tree) == ["c1", "c2", "c3", "i1", "i2", "i3"]
    text = documents(tree)["issues/ENG-0-99/ENG-1-slow.md"]
    assert "- state: Todo\n- labels: bug" in text and text.count("## Comment by Ann") == 3
    linear.records["issues"][1] |= {"description": "mark-new", "updatedAt": now()}
    linear.asked.clear()
    linear.throttles = 1
    assert marks(tree) == ["c1", "c2", "c3", "i1", "i3", "new"]
    assert len(linear.asked) == 3
    assert linear.asked[0][1]["variables"]["filter"]["team"] == {"key": {"in": ["ENG"]}}


@pytest.mark.parametrize("teams", [["ENH"], ["ENG", "ENH"]])
def test_a_mistyped_linear_team_is_an_error(make_tree, linear, teams):
    tree = make_tree(api=source("linear", linear, teams=teams))
    for path in ("untrusted/api/.refresh", ".sql/select count(*) from api.issues"):
        with pytest.raises(SourceError, match="no team ENH"):
            tree.cat(path)


def test_a_linear_issue_that_moves_keeps_its_old_path(make_mount, linear):
    mount = make_mount(api=source("linear", linear))
    for number, issue in enumerate(linear.records["issues"], 1):  # The last takes its folder with it.
        old = f"untrusted/api/issues/ENG-0-99/ENG-{number}-slow.md"
        assert f"mark-i{number}" in mount.sh(f"cat untrusted/api/.refresh {old}")
        issue |= {"identifier": f"OPS-{number}", "previousIdentifiers": [f"ENG-{number}"], "updatedAt": now()}
        issue["title"] = "Moved"
        assert "# Moved" in mount.sh(f"cat untrusted/api/.refresh {old}")
    assert mount.sh("ls untrusted/api/issues").split() == ["OPS-0-99", "README.md"]
    assert "OPS-2-moved.md" in mount.sh("cat .locate/ENG-2")
    assert mount.run("cat untrusted/api/issues/ENG-0-99/ENG-4-slow.md").returncode == 1


def test_linear_deletions_arrive_with_the_full_pass(make_tree, linear):
    tree = make_tree(api=source("linear", linear, full_sync_every=0))
    assert len(marks(tree)) == 6
    del linear.records["issues"][2], linear.records["comments"][0]
    assert marks(tree) == ["c2", "c3", "i1", "i2"]


@pytest.fixture
def jira():
    fields = {"summary": "Slow", "status": {"name": "Open"}, "updated": "2020-03-04T05:06:07.123-0800"}
    issues = [
        {"id": f"1000{n}", "key": f"ENG-{n}", "fields": fields | {"description": adf(f"mark-i{n}") if n < 3 else None}}
        for n in (1, 2, 3)
    ]
    comments = [
        {"id": str(n), "body": adf(f"mark-c{n}"), "author": {"displayName": "Ann"}, "created": LONG_AGO}
        for n in (1, 2, 3)
    ]
    with running(vendors.Jira(issues, {"10001": comments})) as vendor:
        yield vendor


def test_jira_gives_issues_with_their_comments_and_then_only_changes(make_tree, jira):
    tree = make_tree(api=source("jira", jira, projects=["ENG"], email="a@example.com"))
    assert marks(tree) == ["c1", "c2", "c3", "i1", "i2"]
    text = documents(tree)["issues/ENG/ENG-0-99/ENG-1-slow.md"]
    assert "- status: Open" in text and "> mark-i1\n" in text and text.count("## Comment by Ann") == 3
    jira.comments["10002"] = [{"id": "9", "body": adf("mark-new")}]
    jira.issues[1]["fields"]["updated"] = now()
    jira.asked.clear()
    assert marks(tree) == ["c1", "c2", "c3", "i1", "i2", "new"]
    assert len(jira.asked) == 3


def test_a_jira_issue_that_moved_keeps_its_old_path(make_tree, jira):
    edits = [{"field": "Key", "fromString": "OLD-7"}, {"field": "Epic Link", "fromString": "OLD-8"}]
    jira.issues[1]["changelog"] = {"histories": [{"items": edits}]}
    tree = make_tree(api=source("jira", jira, projects=["ENG"], email="a@example.com"))
    assert len(documents(tree)) == 3 and "mark-i2" in tree.cat("untrusted/api/issues/OLD/OLD-0-99/OLD-7-slow.md")
    assert any(arguments.get("expand") == "changelog" for _, arguments in jira.asked)
    with pytest.raises(NotFound):
        tree.cat("untrusted/api/issues/OLD/OLD-0-99/OLD-8-slow.md")


def test_a_revoked_jira_token_does_not_pass_for_an_empty_project(make_tree, jira):
    tree = make_tree(api=source("jira", jira, projects=["ENG"], email="a@example.com", full_sync_every=0))
    before = documents(tree)
    jira.token = "another"
    with pytest.raises(SourceError, match="No project could be found"):
        tree.cat("untrusted/api/.refresh")
    assert len(before) == 3 and all(tree.cat(f"untrusted/api/{path}") == text for path, text in before.items())


@pytest.fixture
def notion():
    properties = {
        "Stage": {"status": {"name": "Done"}},
        "Name": {"title": [{"plain_text": "Road "}, {"plain_text": "map"}]},
    }
    shared = {"created_time": LONG_AGO, "created_by": {"id": "u-1"}, "properties": properties}
    pages = [{"id": f"p{n}", "last_edited_time": f"2020-04-0{n}T00:00:00.000Z", **shared} for n in range(1, 6)]
    with running(vendors.Notion(pages, {page["id"]: f"## Plan\nmark-{page['id']}" for page in pages})) as vendor:
        yield vendor


def test_notion_gives_pages_and_a_second_edit_within_the_same_minute(make_tree, notion):
    tree = make_tree(api=source("notion", notion))
    assert marks(tree) == ["p1", "p2", "p3", "p4", "p5"]
    text = documents(tree)["pages/2020-03/p1-road-map.md"]
    assert "# Road map" in text and "- status: Done" in text and "- author: Ann Lee" in text
    notion.pages[0]["last_edited_time"] = time.strftime("%Y-%m-%dT%H:%M:00.000Z", time.gmtime(time.time() + 10))
    for edit in ("first", "second"):
        notion.texts["p1"] = f"mark-{edit}"
        notion.asked.clear()
        assert marks(tree) == sorted([edit, "p2", "p3", "p4", "p5"])
        assert [path for path, _ in notion.asked] == ["/users", "/search", "/pages/p1/markdown"]


def test_a_notion_page_reads_as_it_was_typed(make_tree, notion):
    notion.pages[0]["properties"] = notion.pages[0]["properties"] | {
        "Note": {"rich_text": [{"plain_text": "half "}, {"plain_text": "bold"}]},
        "Risk": {"rich_text": [{"plain_text": "low"}]},
        "Cost": {"number": 12.5},
        "Site": {"url": "https://a.example"},
        "Mail": {"email": "ann@a.example"},
        "Phone": {"phone_number": "555 0100"},
        "When": {"date": {"start": "2020-01-01", "end": "2020-02-02"}},
        "Task": {"unique_id": {"prefix": "T", "number": 77}},
        "Sum": {"formula": {"type": "string", "string": "overdue"}},
        "Files": {"files": [{"name": "plan.pdf"}]},
    }
    notion.texts["p1"], notion.transcript = r"rows\[0\] \> 1", "\nsaid aloud"
    text = documents(make_tree(api=source("notion", notion)))["pages/2020-03/p1-road-map.md"]
    assert "- text: half bold, low\n" in text and "> rows[0] > 1\n> said aloud\n" in text
    for value in ("12.5", "https://a.example", "ann@a.example", "555 0100", "2020-02-02", "77", "overdue", "plan.pdf"):
        assert f": {value}\n" in text


def test_notion_drops_the_trash_and_says_when_a_page_is_cut_short(make_tree, notion):
    notion.pages[0]["in_trash"] = True
    notion.is_truncated = True
    tree = make_tree(api=source("notion", notion))
    names = [path.rpartition("/")[2] for path in tree.walk("untrusted/api/pages")]
    assert sum(name.endswith("road-map.md") for name in names) == 4 and "INCOMPLETE--see-README.md" in names
    assert "cut its answer short" in tree.cat("untrusted/api/pages/README.md")


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"type": "github"}, "repos"),
        ({"type": "github", "repos": []}, "acme/api"),
        ({"type": "github", "repos": ["https://forge.example/acme/api"]}, "acme/api"),
        ({"type": "github", "repos": ["acme/.."]}, "acme/api"),
        ({"type": "github", "repos": ["acme/api", "Acme/API"]}, "twice"),
        ({"type": "slack", "token": ""}, "token is empty"),
        ({"type": "slack", "base_url": "slack.example"}, "base_url"),
        ({"type": "linear", "teams": ["Our team"]}, "ENG"),
        ({"type": "jira", "projects": ["A OR B"], "email": "a@example.com"}, "ENG"),
        ({"type": "notion", "tokn": "x"}, "tokn"),
    ],
)
def test_bad_keys_are_refused_with_their_cause(tmp_path, keys, complaint):
    config = write_config(tmp_path, {"api": {"token": TOKEN, "base_url": "http://127.0.0.1:9", **keys}})
    with pytest.raises(BadConfig, match=complaint) as refusal:
        load_config(config)
    assert TOKEN not in str(refusal.value)
