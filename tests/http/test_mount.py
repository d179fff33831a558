from .support import TOKEN, reply


def test_a_walk_reads_the_mirror_and_a_gap_is_loud(api, make_mount):
    issues = [{"id": n, "title": f"a/b 🎉 {n}", "body": f"needle {TOKEN}"} for n in range(250)]
    api.serve("issues", issues[:100], issues[100:])
    api.serve("labels", [{"id": "bug"}, {"id": "a/b"}])
    mount = make_mount(api=api.config({"name": "issues", "document": {}}, {"name": "labels"}))

    assert mount.sh("grep -r --exclude='README*' 'needle .redacted.' untrusted | wc -l") == "250\n"
    assert mount.sh("cat untrusted/api/labels/rows/*.jsonl") == '{"id":"a/b"}\n{"id":"bug"}\n'
    assert len(api.requests) == 3

    api.serve("labels", reply(b"", status=500))
    mount.run("cat untrusted/api/.refresh")
    found = mount.run("grep -rl --exclude='README*' needle untrusted")
    assert (found.returncode, len(found.stdout.splitlines())) == (2, 250)
    assert "labels/INCOMPLETE" in found.stderr
    assert "500 Internal Server Error" in mount.sh("cat untrusted/api/labels/README.md")
