import pytest

from tests.http.support import fault_server
from tests.support.trees import Mount, ctxfs, write_config

UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
ISSUE = "untrusted/api/issues/0-99/7-login-fails.md"


@pytest.fixture(scope="module")
def mount(tmp_path_factory):
    issue = {"id": 7, "title": "Login fails", "html_url": "https://tracker.example/a/issues/7"}
    with fault_server() as api:
        api.serve(
            "issues", [issue, {"id": 70, "n": 7, "html_url": f"{issue['html_url']}0"}, {"id": "ENG-12"}, {"id": UUID}]
        )
        api.serve("comments", [{"id": 900, "issue": 7, "body": "same here"}])
        api.serve("labels", [{"id": "a/b"}])
        documents = {"name": "issues", "document": {"children": [{"resource": "comments", "on": {"issue": "id"}}]}}
        source = api.config(documents, {"name": "comments"}, {"name": "labels"})
        with Mount(write_config(tmp_path_factory.mktemp("locate"), {"api": source})) as mount:
            yield mount


@pytest.mark.parametrize(
    ("key", "ending"),
    [
        ("7", ISSUE),
        ("900", ISSUE),
        ("https://tracker.example/a/issues/7#issuecomment-900", ISSUE),
        ("https://tracker.example/browse/ENG-12?x=1", "ENG-0-99/ENG-12.md"),
        (f"https://notes.example/A-title-{UUID.replace('-', '')}", f"{UUID}.md"),
        ("a/b", "labels/.by/id/a%2Fb.jsonl"),
    ],
)
def test_an_id_or_url_gives_the_one_path_that_opens(mount, key, ending):
    [path] = mount.sh(f"cat '.locate/{key.replace('/', '%2F')}'").splitlines()
    assert path.endswith(ending) and mount.sh(f"cat {path}")
    assert ctxfs("locate", "-c", mount.config, key).stdout == f"{path}\n"


def test_an_unknown_id_fails_and_search_finds_the_comment(mount):
    done = mount.run("cat .locate/8")
    assert done.returncode == 1 and "has this id or URL" in done.stdout
    path, line = mount.sh("cat '.search/same here'").splitlines()[1].split()[0].split(":")
    assert (path, mount.sh(f"sed -n {line}p {path}")) == (ISSUE, "> same here\n")
