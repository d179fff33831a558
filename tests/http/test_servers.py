"""Every paginator against a real server, through a real mount."""

import json
import sqlite3
from contextlib import closing

import httpx

from tests.support.datasette import datasette
from tests.support.json_server import json_server


def rows(mount, name):
    return [json.loads(line) for line in mount.sh(f"cat untrusted/api/{name}/rows/*.jsonl").splitlines()]


def test_datasette_gives_each_record_once_with_edits_and_deletions(tmp_path, make_mount):
    paginators = {
        "link": {"type": "header_link"},
        "url": {"type": "json_link", "next_url_path": "next_url"},
        "cursor": {"type": "cursor", "cursor_path": "next", "cursor_param": "_next"},
    }
    endpoint = {"path": "db/t.json", "params": {"_shape": "objects", "_size": 100}, "data_selector": "rows"}
    resources = [{"name": name, "endpoint": endpoint | {"paginator": each}} for name, each in paginators.items()]
    resources.append({"name": "docs", "endpoint": endpoint, "document": {}})
    with closing(sqlite3.connect(tmp_path / "db.sqlite", isolation_level=None)) as db:
        db.row_factory = sqlite3.Row
        db.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, title TEXT, body TEXT, price REAL)")
        db.execute(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 345) "
            "INSERT INTO t SELECT i, 'Größe ' || i, nullif(i % 3, 0), i / 7.0 FROM n"
        )
        with datasette(tmp_path / "db.sqlite") as url:
            mount = make_mount(api={"type": "http", "client": {"base_url": url}, "resources": resources})
            for change in ("SELECT 1", "DELETE FROM t WHERE id % 5 = 0", "UPDATE t SET title = '🎉' WHERE id = 7"):
                db.execute(change)
                mount.sh("cat untrusted/api/.refresh")
                expected = [dict(row) for row in db.execute("SELECT * FROM t")]
                for name in paginators:
                    assert rows(mount, name) == expected
                titles = mount.sh("grep -rh --exclude='README*' '^# ' untrusted/api/docs").splitlines()
                assert sorted(titles) == sorted(f"# {row['title']}" for row in expected)


def test_json_server_gives_each_record_once_with_edits_and_deletions(tmp_path, make_mount):
    posts = [{"id": n, "title": f"post {n}"} for n in range(1, 21)]
    comments = [{"id": n, "postId": n % 4 + 1, "body": f"remark {n}"} for n in range(1, 13)]
    paged = {"path": "posts", "params": {"_page": 1, "_limit": 10}}
    offset = {"type": "offset", "limit": 7, "offset_param": "_start", "limit_param": "_limit"}
    numbered = {"params": {"_limit": 6}, "paginator": {"type": "page_number", "page_param": "_page"}}
    resources = [
        {"name": "link", "endpoint": paged},
        {"name": "offset", "endpoint": {"path": "posts", "paginator": offset}},
        {"name": "number", "endpoint": {"path": "posts", **numbered}},
        {"name": "single", "endpoint": {"path": "posts", "paginator": {"type": "single_page"}}},
        {"name": "posts", "endpoint": paged, "document": {"children": [{"resource": "comments"}]}},
        {"name": "comments", "endpoint": {"path": "posts/{resources.posts.id}/comments"}},
    ]
    with json_server(tmp_path, {"posts": posts, "comments": comments}) as url, httpx.Client(base_url=url) as server:
        mount = make_mount(api={"type": "http", "client": {"base_url": url}, "resources": resources})
        for method, path, body in [
            ("GET", "posts", None),
            ("POST", "posts", {"title": "after a full last page"}),
            ("PATCH", "posts/15", {"title": "edited"}),
            ("PATCH", "comments/1", {"body": "remark, edited"}),
            ("DELETE", "posts/3", None),
        ]:
            server.request(method, path, json=body).raise_for_status()
            mount.sh("cat untrusted/api/.refresh")
            for name in ("link", "offset", "number", "single"):
                assert rows(mount, name) == server.get("posts").json()
            remarks = mount.sh("grep -rh --exclude='README*' remark untrusted/api").splitlines()
            assert sorted(remarks) == sorted(f"> {each['body']}" for each in server.get("comments").json())
