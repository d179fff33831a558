"""Presets on a real mount, against a real Gitea and the pinned emulator."""

import base64
import re
import time

import httpx

from tests.support.emulate import emulate
from tests.support.gitea import gitea

from .vendors import running

FAST = {"limit": 10_000}


def marks(mount):
    """Every `mark-...` that a walk meets, as often as it meets it."""
    return sorted(mount.sh("grep -rhoE --exclude='README*' 'mark-[a-z0-9-]+' untrusted").split())


def refreshed(mount, name):
    mount.sh(f"cat untrusted/{name}/.refresh")
    return marks(mount)


def test_gitea_gives_every_record_once_with_edits_and_deletions(make_mount):
    with gitea(page_size=3) as forge:
        call, repo = forge.call, "repos/dev/demo"
        for name in ("demo", "other"):
            call("POST", "user/repos", name=name, auto_init=True)
        call("POST", "repos/dev/other/issues", title="Same number", body="mark-other")
        comments = []
        for n in range(1, 8):
            call("POST", f"{repo}/issues", title=f"Login/{n} times out 🐢", body=f"mark-issue-{n}")
            comments.append(call("POST", f"{repo}/issues/{n}/comments", body=f"mark-comment-{n}")["id"])
        call("POST", f"{repo}/contents/a.py", content=base64.b64encode(b"x = 1\n").decode(), new_branch="fix")
        call("POST", f"{repo}/pulls", title="Fix login", body="mark-pull", head="fix", base="main")
        call("POST", f"{repo}/issues/8/comments", body="mark-pull-comment")
        for n in range(4):
            line = {"path": "a.py", "new_position": 1, "body": f"mark-line-{n}"}
            call("POST", f"{repo}/pulls/8/reviews", event="COMMENT", body=f"mark-review-{n}", comments=[line])
        wanted = {"mark-other", "mark-pull", "mark-pull-comment"}
        wanted |= {f"mark-{kind}-{n}" for kind in ("issue", "comment") for n in range(1, 8)}
        wanted |= {f"mark-{kind}-{n}" for kind in ("review", "line") for n in range(4)}

        source = {"type": "github", "repos": ["dev/demo", "dev/other"], "token": forge.token, "base_url": forge.url}
        mount = make_mount(code=source | {"full_sync_every": 0})
        assert refreshed(mount, "code") == sorted(wanted)
        pull = mount.sh("cat untrusted/code/pulls/dev/demo/0-99/8-fix-login.md")
        assert "- into: main" in pull and "## Review by dev" in pull and "- file: a.py\n- line: 1" in pull
        assert mount.sh("cat '.sql/select count(*) n from code.comments'") == "n\n8\n"

        old_path = mount.sh("ls untrusted/code/issues/dev/demo/0-99/1-*").strip()
        call("PATCH", f"{repo}/issues/1", title="Retitled", body="mark-edited")
        call("PATCH", f"{repo}/issues/comments/{comments[1]}", body="mark-edited-comment")
        call("DELETE", f"{repo}/issues/comments/{comments[2]}")
        call("DELETE", f"{repo}/issues/4")
        wanted -= {"mark-issue-1", "mark-comment-2", "mark-comment-3", "mark-issue-4", "mark-comment-4"}
        assert refreshed(mount, "code") == sorted(wanted | {"mark-edited", "mark-edited-comment"})
        assert "# Retitled" in mount.sh(f"cat '{old_path}'")


def test_gitea_gives_edits_and_reviews_between_full_passes(make_tree):
    with gitea() as forge:
        call, repo = forge.call, "repos/dev/demo"
        call("POST", "user/repos", name="demo", auto_init=True)
        call("POST", f"{repo}/issues", title="One")
        call("POST", f"{repo}/contents/a.py", content="eAo=", new_branch="fix")
        call("POST", f"{repo}/pulls", title="Two", head="fix", base="main")
        tree = make_tree(code={"type": "github", "repos": ["dev/demo"], "token": forge.token, "base_url": forge.url})
        time.sleep(2)  # The pull request's time settles, so only a change to it brings its reviews again.
        tree.cat("untrusted/code/.refresh")
        call("PATCH", f"{repo}/issues/1", body="mark-a")
        call("POST", f"{repo}/issues/1/comments", body="mark-b")
        line = {"path": "a.py", "new_position": 1, "body": "mark-d"}
        call("POST", f"{repo}/pulls/2/reviews", event="COMMENT", body="mark-c", comments=[line])
        tree.cat("untrusted/code/.refresh")
        text = "".join(tree.cat(path) for path in tree.walk("untrusted") if "README" not in path)
        assert sorted(re.findall(r"mark-(\w)", text)) == list("abcd")


def test_emulated_github_gives_every_issue_once_and_its_missing_comments_are_loud(make_mount, tmp_path):
    """The emulator takes `issues/comments` for an issue's number, and answers 404."""
    seed = {
        "tokens": {"test_token": {"login": "octocat", "scopes": ["repo", "user"]}},
        "github": {"users": [{"login": "octocat"}], "repos": [{"owner": "octocat", "name": "demo", "auto_init": True}]},
    }
    with (
        emulate("github", tmp_path, seed) as url,
        httpx.Client(base_url=f"{url}/repos/octocat/demo/", headers={"Authorization": "Bearer test_token"}) as http,
    ):
        for n in range(1, 106):
            http.post("issues", json={"title": f"Issue {n}", "body": f"mark-{n}"}).raise_for_status()
        mount = make_mount(code={"type": "github", "repos": ["octocat/demo"], "token": "test_token", "base_url": url})

        def bodies():
            mount.run("cat untrusted/code/.refresh")
            return sorted(mount.sh("grep -ho 'mark-.*' untrusted/code/issues/octocat/demo/*/[0-9]*.md").split())

        wanted = {f"mark-{n}" for n in range(1, 106)}
        assert bodies() == sorted(wanted)
        assert "comments: the API answered 404" in mount.sh("cat untrusted/code/issues/README.md")
        http.patch("issues/2", json={"body": "mark-edited"}).raise_for_status()
        assert bodies() == sorted(wanted ^ {"mark-2", "mark-edited"})


class LinearRelay:
    """Takes out of a query the real arguments and fields that the emulator lacks."""

    def __init__(self, http):
        self.http = http

    def answer(self, path, arguments, headers):
        unknown = r", \$filter: \w+|, filter: \$filter[^)]*| estimate| trashed| parent \{ \w+ \}|(?<=body) url"
        unknown += r"|, \$teams[^)]*|teams\(.*?\} \}| previousIdentifiers"
        query = re.sub(r"first: \d+(?=, after)", "first: 2", re.sub(unknown, "", arguments["query"]))
        reply = self.http.post(path, json={"query": query, "variables": {"after": arguments["variables"].get("after")}})
        return reply.status_code, reply.json()


def test_emulated_linear_gives_every_record_once_with_edits_and_deletions(make_mount, tmp_path):
    linear = {
        "users": [{"email": "a@example.com", "name": "Ann", "admin": True}],
        "teams": [{"key": "ENG", "name": "Eng"}],
        "issues": [{"team": "ENG", "title": f"t{n}", "description": f"mark-{n}"} for n in range(5)],
        "tokens": [{"token": "lin_test", "user": "a@example.com", "scopes": ["read", "write"]}],
    }
    with (
        emulate("linear", tmp_path, {"linear": linear}) as url,
        httpx.Client(base_url=url, headers={"Authorization": "lin_test"}) as http,
        running(LinearRelay(http)) as relay,
    ):

        def call(query):
            answer = http.post("graphql", json={"query": query}).json()
            assert not answer.get("errors"), answer
            return answer["data"]

        ids = {each["title"]: each["id"] for each in call("{ issues { nodes { id title } } }")["issues"]["nodes"]}
        call(f'mutation {{ commentCreate(input: {{issueId: "{ids["t0"]}", body: "mark-comment"}}) {{ success }} }}')
        mount = make_mount(plan={"type": "linear", "token": "lin_test", "base_url": relay.url, "full_sync_every": 0})
        assert refreshed(mount, "plan") == ["mark-0", "mark-1", "mark-2", "mark-3", "mark-4", "mark-comment"]
        call(f'mutation {{ issueUpdate(id: "{ids["t1"]}", input: {{description: "mark-edited"}}) {{ success }} }}')
        call(f'mutation {{ issueDelete(id: "{ids["t2"]}") {{ success }} }}')
        assert refreshed(mount, "plan") == ["mark-0", "mark-3", "mark-4", "mark-comment", "mark-edited"]


def test_emulated_slack_gives_every_message_once_with_edits_deletions_and_new_replies(make_mount, tmp_path):
    slack = {
        "team": {"name": "Demo", "domain": "demo"},
        "users": [{"name": "dev"}, {"name": "ann", "real_name": "Ann Lee"}],
        "channels": [{"name": "general"}, {"name": "ops"}],
        "tokens": [{"token": "xoxb-test", "user": "dev"}],
    }
    with (
        emulate("slack", tmp_path, {"slack": slack}) as url,
        httpx.Client(base_url=f"{url}/api/", headers={"Authorization": "Bearer xoxb-test"}) as http,
    ):

        def call(method, **form):
            answer = http.post(method, data=form).json()
            assert answer["ok"], answer
            return answer

        ops = next(each["id"] for each in call("conversations.list")["channels"] if each["name"] == "ops")
        ann = next(each["id"] for each in call("users.list")["members"] if each["name"] == "ann")
        posts = [call("chat.postMessage", channel=ops, text=f"mark-{n} <@{ann}> <#{ops}>")["ts"] for n in range(4)]
        call("chat.postMessage", channel=ops, text="mark-reply", thread_ts=posts[0])
        mount = make_mount(chat={"type": "slack", "token": "xoxb-test", "base_url": f"{url}/api", "rate": FAST})
        assert refreshed(mount, "chat") == ["mark-0", "mark-1", "mark-2", "mark-3", "mark-reply"]
        day = mount.sh("cat untrusted/chat/messages/*-ops/*/2*.md")
        assert re.search(r"> mark-0 @Ann Lee #ops\n\n### Reply by dev .*\n\n> mark-reply", day)

        call("chat.postMessage", channel=ops, text="mark-late", thread_ts=posts[0])
        call("chat.postMessage", channel=ops, text="mark-first", thread_ts=posts[1])
        call("chat.update", channel=ops, ts=posts[2], text="mark-edited")
        call("chat.delete", channel=ops, ts=posts[3])
        assert refreshed(mount, "chat") == ["mark-0", "mark-1", "mark-edited", "mark-first", "mark-late", "mark-reply"]
