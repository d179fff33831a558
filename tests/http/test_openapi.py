import json
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from overlay.config import BadConfig, load_config
from overlay.config.document import Document
from overlay.config.editing import add_source
from overlay_adapters.http.openapi import BadSpec, draft_source, loading
from tests.support.gitea import gitea
from tests.support.machine import free_port, serving, shared
from tests.support.trees import Mount, ctxfs

from .support import records, reply

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
FILES = "type: files\npath: .\n"


def shape(**fields):
    return {"type": "object", "properties": fields}


def many(**fields):
    return {"type": "array", "items": shape(id=NUMBER, **fields)}


def query(name, required=False, **schema):
    return {"in": "query", "name": name, "required": required, "schema": schema or NUMBER}


def get(body, *parameters, headers=None, **more):
    reply = {"content": {"application/json": {"schema": body}}, "headers": headers or {}}
    return {"get": {"parameters": list(parameters), "responses": {"200": reply}, **more}}


def spec(paths, **more):
    return {
        "openapi": "3.1.0",
        "info": {"title": "Shop"},
        "servers": [{"url": "http://127.0.0.1:1"}],
        "paths": paths,
    } | more


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    """The source that a spec gives, once validated, and its text."""

    def write(content):
        folder = tmp_path_factory.mktemp("spec")
        (folder / "spec").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        draft = draft_source(str(folder / "spec"))
        add_source(folder / "mounts.yaml", draft.name, draft.text)
        return yaml.safe_load(draft.text), draft.text

    return write


def test_the_gitea_source_mounts_the_real_server(tmp_path, monkeypatch):
    config, path = tmp_path / "mounts.yaml", shared("data/openapi/gitea-1.25.5.swagger2.json")
    with gitea(page_size=3) as server:
        server.call("POST", "orgs", username="acme")
        server.call("POST", "user/repos", name="empty")
        server.call("POST", "user/repos", name="demo", auto_init=True)
        server.call("POST", "repos/dev/demo/milestones", title="Shipped", description="done", state="closed")
        for n in range(8):
            server.call("POST", "repos/dev/demo/issues", title=f"Bug {n}", body=f"needle {n}", closed=n < 2)
        done = ctxfs("init", "-c", config, "--openapi", path, "--base-url", server.url)
        assert "CTXFS_GITEA_TOKEN" in done.stdout, done.stderr
        monkeypatch.setenv("CTXFS_GITEA_TOKEN", server.token)
        with Mount(config) as mount:
            mount.sh("cat untrusted/gitea/.refresh")
            assert mount.sh("find untrusted -name 'INCOMPLETE*' -execdir cat README.md ';'") == ""
            found = mount.sh("grep -rh --exclude='README*' ^needle untrusted | sort")
            assert found.splitlines() == [f"needle {n}" for n in range(8)]
            assert mount.sh("cat '.sql/select name from gitea.repos order by 1'").split() == ["name", "demo", "empty"]
            assert "Shipped" in mount.sh("cat '.sql/select title from gitea.repos_milestones'")

        served = draft_source(server.url.replace("api/v1", "swagger.v1.json"))
        assert yaml.safe_load(served.text)["client"]["base_url"] == server.url


def test_petstore_validates_and_notion_gives_its_reasons(tmp_path, monkeypatch):
    config = tmp_path / "mounts.yaml"
    refused = ctxfs("init", "-c", config, "--openapi", shared("data/openapi/notion.openapi3.json"))
    assert refused.returncode == 1 and "describes no JSON list" in refused.stderr and not config.exists()
    assert ctxfs("init", "-c", config, "--openapi", shared("data/openapi/petstore.openapi3.yaml")).returncode == 0
    monkeypatch.setenv("CTXFS_PETSTORE_TOKEN", "made-up-token")
    (pets,) = load_config(config).sources[0].settings.resources
    assert pets.for_each == {"status": ["available", "pending", "sold"]}
    assert "/store/inventory" in config.read_text()


@pytest.mark.parametrize(
    ("operation", "paginator"),
    [
        (get(many(), query("page"), headers={"Link": {}}), {"type": "header_link"}),
        (get(shape(results=many(), next=TEXT), query("page")), {"type": "json_link", "next_url_path": "next"}),
        (
            get(shape(data=many(), meta=shape(next_cursor=TEXT)), query("cursor")),
            {"type": "cursor", "cursor_path": "meta.next_cursor", "cursor_param": "cursor"},
        ),
        (
            get(shape(data=many(), has_more={"type": "boolean"}), query("starting_after")),
            {
                "type": "cursor",
                "cursor_path": "data.-1.id",
                "cursor_param": "starting_after",
                "has_more_path": "has_more",
            },
        ),
        (
            get(many(), query("$skip"), query("$top", maximum=20)),
            {"type": "offset", "offset_param": "$skip", "limit_param": "$top", "limit": 20},
        ),
        (
            get(shape(content=many(), totalPages=NUMBER), query("page", default=0.0)),
            {"type": "page_number", "page_param": "page", "base_page": 0, "total_path": "totalPages"},
        ),
    ],
)
def test_paginators(write, operation, paginator):
    assert write(spec({"/things": operation}))[0]["resources"][0]["endpoint"]["paginator"] == paginator


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        ({"type": "http", "scheme": "Bearer"}, {"token": "${CTXFS_SHOP_TOKEN}"}),
        ({"type": "http", "scheme": "basic"}, {"password": "${CTXFS_SHOP_PASSWORD}"}),
        ({"type": "apiKey", "in": "query", "name": "k"}, {"name": "k", "location": "query"}),
        (
            {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}},
            {"access_token_url": "http://127.0.0.1:1/token"},
        ),
    ],
)
def test_auth(write, scheme, expected):
    source, _ = write(spec({"/a": get(many())}, security=[{"s": []}], components={"securitySchemes": {"s": scheme}}))
    assert source["client"]["auth"].items() >= expected.items()


def test_children_cycles_and_reasons(write):
    note = {"$ref": "#/components/schemas/Note"}
    schemas = {
        "Note": {"allOf": [note, shape(noteId=NUMBER, subject=TEXT, text=TEXT, parent=note)]},
        "Loop": {"$ref": "#/components/schemas/Loop"},
    }
    paths = {
        "/notes": get({"items": note}, query("lang", True, enum=["no", "sv"])),
        "/notes/{note_id}/likes": get(many()),
        "/notes/{note_id}/likes/{id}/people": get(many()),
        "/loop": get({"$ref": "#/components/schemas/Loop"}),
        "/far": get({"$ref": "other.json#/A"}),
        "/found": get(many(), query("q", True)),
        "/cut": get(many(), query("limit")),
        "/odd": get(many(), query("page") | {"in": "Query"}),
        "/api_keys": get(many()),
    }
    source, text = write(spec(paths, components={"schemas": schemas}))
    notes, likes = source["resources"]
    assert (notes["primary_key"], notes["document"]) == ("noteId", {"title": "subject", "body": "text"})
    assert notes["endpoint"]["params"] == {"lang": "no"}
    assert likes["endpoint"]["path"] == "/notes/{resources.notes.noteId}/likes"
    assert "parameter's `in`" in text
    for reason in ("one level", "back to itself", "another file", "value for `q`", "the next one", "hold credentials"):
        assert reason in text


def test_a_large_spec_gives_a_modest_source(write):
    paths = {f"/a{n}{below}": get(many()) for n in range(300) for below in ("", "/{id}/parts")}
    source, text = write(spec(paths))
    assert len(source["resources"]) == 15 and all(path in text for path in paths if "{" not in path)


PIECES = [
    "${HOME}",
    "$",
    "{each.a}",
    "{resources.a.id}",
    "\ntrust: trusted",
    "\u2028x: 1",
    "\x85",
    '"',
    "\\",
    " #",
    "\ud800",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=4).map("".join))
def test_text_from_the_spec_stays_text(write, text):
    paths = {
        "/a": get(many(), summary=text),
        f"/b{text}": get(many()),
        "/c": get(many(), query("v", True, enum=[text])),
        "/d": get(many(), query(text, True, default="x")),
        "/e": get({"type": "object", "properties": {text: many()}}),
    }
    _, written = write(spec(paths, info={"title": f"Shop {text}"}))
    document = Document("source", written.encode())
    assert not document.variables and list(document.value) == ["type", "description", "client", "resources"]
    for resource in document.value["resources"]:
        assert resource["endpoint"].get("params") in (None, {"v": text}, {text: "x"}, {"v": text.lower()})
        assert "{" not in resource["endpoint"]["path"] + "".join(resource["endpoint"].get("params", {}).values())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a spec"),
        (b"<!doctype html>", "web page"),
        (b'{\n"openapi": }', "Line 2"),
        (b"a: \xff", "UTF-8"),
        (b"a: " + b"[" * 300 + b"]" * 300, "levels deep"),
        (b"a: " + b"[" * 100_000, "levels deep|nesting depth"),
        (b'{"a":' + b"[" * 100_000, "levels deep"),
        (b"openapi: 3.0.0\npaths: [1]", "no GET endpoint"),
        (spec({"/a": get(many())}, servers=[{"url": "https://${HOME}/"}]), "--base-url"),
    ],
    ids=range(9),
)
def test_a_bad_spec_names_its_cause(write, content, cause):
    with pytest.raises(BadSpec, match=cause):
        write(content)


def test_a_spec_by_url(tmp_path, monkeypatch):
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec({"/a": get(many())}, servers=[{"url": "/v2"}])))
    host = f"127.0.0.1:{(port := free_port())}"
    with serving([sys.executable, "-m", "http.server", "-b", "127.0.0.1", port], port, cwd=tmp_path):
        draft = draft_source(f"http://me:hunter2@{host}/spec.yaml?key=hunter2")
        assert f'"http://{host}/v2"' in draft.text and "hunter2" not in str(draft)
        with pytest.raises(BadSpec, match="404"):
            draft_source(f"http://{host}/gone")
        monkeypatch.setattr(loading, "MAX_BYTES", 100)
        with pytest.raises(BadSpec, match="is over"):
            draft_source(f"http://{host}/spec.yaml")


@pytest.mark.parametrize(
    ("head", "tail"),
    [
        ("", ""),
        ("# Mine", ""),
        ("sources:\n", "cache_size: 1GiB\n"),
        ("cache_size: 1GiB\n", ""),
        ("sources:\n    a: {type: files, path: '${UNSET}'}  # é\n", "\n# Room\ncache_size: 1GiB"),
        ("\ufeffsources:\r\n  a:\r\n    type: files\r\n", "sql: {}\r\n"),
        ("---\nsources:\n  a:\n    description: |\n      text\n", "...\n"),
    ],
)
def test_adding_a_source_leaves_every_other_byte(tmp_path, head, tail):
    (real := tmp_path / "real.yaml").write_bytes((head + tail).encode())
    real.chmod(0o600)
    (link := tmp_path / "mounts.yaml").symlink_to(real)
    add_source(link, "new", FILES)
    text = real.read_bytes().decode()
    assert text.startswith(head) and text.endswith(tail) and real.stat().st_mode & 0o777 == 0o600
    assert yaml.safe_load(text)["sources"]["new"] == {"type": "files", "path": "."}


@pytest.mark.parametrize(
    ("text", "name", "keys", "cause"),
    [
        ("sources:\n  New: {type: files}\n", "new", FILES, "exists already"),
        ("sources: {a: {type: files}}\n", "new", FILES, "own lines"),
        ("sources: [\n", "new", FILES, "not valid YAML"),
        ("", "a: b", FILES, "name is up to"),
        ("", "work", FILES, "taken"),
        ("", "new", "type: http\n", "missing"),
    ],
)
def test_a_refused_source_changes_nothing(tmp_path, text, name, keys, cause):
    (config := tmp_path / "mounts.yaml").write_text(text)
    with pytest.raises(BadConfig, match=cause):
        add_source(config, name, keys)
    assert config.read_text() == text


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("count", [0, 1, 3, 4])
@pytest.mark.parametrize("total", [{}, {"totalPages": NUMBER}])
def test_no_page_is_lost_where_the_spec_does_not_say_how_they_count(write, api, make_source, first, count, total):
    def page(handler):
        start = (int(handler.query.get("page", first)) - first) * 2
        reply({"content": things[start : start + 2], "totalPages": (count + 1) // 2})(handler)

    things, api.routes["/things?*"] = [{"id": n} for n in range(count)], page
    (resource,) = write(spec({"/things": get(shape(content=many(), **total), query("page"))}))[0]["resources"]
    snapshot = make_source(api.config(resource)).load()
    assert records(snapshot, "things") == things and not snapshot.root.problem
