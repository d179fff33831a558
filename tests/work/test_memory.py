import re

from tests.support.indexes import assert_within_budget
from tests.support.machine import eventually
from tests.support.trees import open_tree, write_config

CTXFS = "ctxfs {} -c ../mounts.yaml"


def tokens_at_most(text):
    """Each symbol, up to three digits, and up to five letters as a token: more than real vocabularies take."""
    return len(re.findall(r"[A-Za-z]{1,5}|\d{1,3}|[^\w\s]|_|\n", text))


def test_the_manifest_describes_a_csv_exactly_and_briefly(mount):
    mount.sh("(echo id,customer,status,total,day; seq 8412 | sed 's/$/,c,paid,1.50,2026-01-02/') > work/orders.csv")
    block = mount.sh("cat work/.manifest")
    assert block == mount.sh(CTXFS.format("manifest")) and tokens_at_most(block) <= 90
    assert '8,412 rows, 5 columns "id, customer, status, total, day"' in block
    assert len(mount.sh(re.search(r"cat '.*'", block)[0]).splitlines()) == 6


def test_a_file_is_stale_for_the_reader_who_has_not_read_its_change(mount):
    mount.sh("echo 1 > work/a")
    script = """cat work/a; grep -c stale work/.manifest
        setsid -w sh -c 'echo 22 > work/a'; grep -c stale work/.manifest
        setsid -w sh -c 'cat work/a; grep -c stale work/.manifest'; grep -c stale work/.manifest
        cat work/a; grep -c stale work/.manifest; true"""
    assert mount.sh(script).split() == ["1", "0", "1", "22", "0", "1", "22", "0"]


def test_many_files_keep_the_manifest_and_the_index_bounded(mount):
    mount.sh("echo plan > work/todo.md; mkdir work/out; for n in {1..300}; do echo $n > work/out/$n.txt; done")
    block = mount.sh("cat work/.manifest")
    assert len(block) < 6000 and "work/todo.md" in block and "sprawled: 271 more files" in block
    assert_within_budget("README.md", mount.sh("cat work/README.md"))
    assert mount.sh("cat work/.index.{2..14}.md | grep -c '^- '") == "301\n"


def test_stash_prints_one_line(mount):
    [line] = mount.sh(f"seq 100000 | {CTXFS.format('stash')}").splitlines()
    path = line.partition(":")[0]
    assert "untrusted" in line and mount.sh(f"wc -l < {path}") == "100000\n"
    for name in "../x", "folder/":
        assert "not a file's path" in mount.run(f"echo x | {CTXFS.format('stash')} {name}").stderr


def test_a_file_that_is_replaced_whole_keeps_its_mode(mount, tmp_path):
    mount.sh(f"echo old > work/run.sh; chmod 750 work/run.sh; echo new | {CTXFS.format('stash')} run.sh")
    assert mount.sh("cd ../work; cat run.sh; stat -c %a run.sh") == "new\n750\n"


def test_errors_name_an_invented_path_and_no_routine_probe(mount):
    mount.run(
        "cd work; echo x > results.csv; git status; cat reslts.csv ../untrusted/shop/order; sed -i s/x/y/ results.csv"
    )
    errors = mount.sh("cat .errors")
    assert re.findall("No file at (.*)", errors) == ["untrusted/shop/order", "work/reslts.csv"]
    assert "work holds:\n  results.csv\n" in errors


def test_saved_queries(mount):
    mount.sh("""echo "select id from shop.orders where note = 'a/b'" > work/a.sql; printf 'n\\n5\\n' > work/t.csv
        printf -- '-- source: shop\\nselect typeof(id) t from orders' > work/b.sql
        echo 'select m from work.t' > work/c.sql""")
    assert mount.sh("cat work/a.sql.csv work/b.sql.jsonl") == 'id\n1\n{"t":"integer"}\n'
    assert "Columns of work.t: n" in mount.run("cat work/c.sql.csv").stdout
    assert mount.trust("'.sql/from work.t'") == "agent-written"


NOTES = {
    "memory/good.md": "---\ndescription: Slashes\nsupported_by: [trusted/docs/guide.txt:1, .search/owner]\n---\n",
    "memory/old.md": "\ufeff---\r\nDescription: walrus\r\napplies-to: v1\r\nsuperseded_by: good.md\r\n---\r\n",
    "memory/bare.md": "# No front matter\n",
    "broken.md": "---\ndescription: x\nsupported_by: [untrusted/shop/gone, .search/unheard]\n---\n",
    "bad.md": "---\ndescription: a: b\n---\n",
    "todo.md": "- plan\n",
}


def test_lint_indexes_and_search_know_the_notes(mount, tmp_path):
    (tmp_path / "work/memory").mkdir()
    for name, text in NOTES.items():
        (tmp_path / "work" / name).write_text(text)
    done = mount.run(CTXFS.format("lint"))
    assert done.returncode == 1 and done.stdout.splitlines() == [
        "work/bad.md: its front matter is not valid YAML at line 2: put quotes around a value with : or [",
        'work/broken.md: broken link "untrusted/shop/gone": nothing is there',
        'work/broken.md: broken link ".search/unheard": the search finds nothing',
        "work/memory/bare.md: no description",
        "work/memory/bare.md: a memory with no evidence: add supported_by",
    ]
    for path in ("work/memory/README.md", "work/memory/.search/walrus"):
        assert re.search(r'old.md.*walrus.*SUPERSEDED by "good.md", applies to "v1"', mount.sh(f"cat {path}"))


def test_a_session_lists_the_notes_that_cite_it(tmp_path):
    from tests.support.machine import PROJECT

    sources = {"history": {"type": "sessions", "paths": [str(PROJECT / "examples/demo/sessions")]}}
    with open_tree(write_config(tmp_path, sources, work="work")) as tree:
        session = next(path for path in tree.walk("untrusted") if path.endswith("/001.md")).removesuffix("/001.md")
        note = f"---\nsupported_by: {session}/.messages/2.md\n---\n".encode()
        tree.tree.work.store.write(("memory", "why.md"), [note], list)
        assert eventually(lambda: 'Cited by: "work/memory/why.md"' in tree.cat(f"{session}/README.md"))
