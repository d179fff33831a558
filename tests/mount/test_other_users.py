"""What a second user can reach. It all happens in a private mount namespace, in folders that anyone may enter."""

import os
import subprocess
import sys
import tempfile

import pytest

from tests.support.machine import PROJECT, free_port, serving
from tests.support.trees import BIN

AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "-n"]
UNSHARED = [*AS_ROOT, "unshare", "--mount", "--propagation", "private"]
TOKEN = "demo-tracker-token"

SCRIPT = r"""
umask 022
mount -t tmpfs -o mode=755 none "$HOME"
cd "$HOME"
cat >mounts.yaml <<'YAML'
sources:
  tracker:
    type: http
    client: {base_url: "${API}", auth: {type: bearer, token: "${TOKEN}"}, paginator: {type: header_link}}
    resources: [{name: labels, primary_key: name, endpoint: {path: labels, data_selector: items}}]
YAML
ctxfs mount tree --foreground "$@" >&2 &
daemon=$!
trap 'kill $daemon; wait' EXIT
until [ -e tree/README.md ]; do kill -0 $daemon; sleep 0.05; done
cat tree/untrusted/tracker/{.refresh,labels/rows/*.jsonl} >&2
(umask 077; echo plan >tree/work/plan.md)
echo private >private.txt; chmod 600 private.txt; ln -s "$HOME/private.txt" tree/work/link
mapfile -t stored < <(find .cache .local -type f)
grep -q "$TOKEN" /proc/$daemon/environ
grep -q plan "${stored[@]}"

try() {
    if env -i setpriv --reuid=65534 --regid=65534 --clear-groups /bin/sh -c "$2" sh "${@:3}" >&2; then echo "$1"; fi
}
try "read the config" 'cat mounts.yaml'
try "list the tree" 'ls tree'
try "read a source" 'cat tree/untrusted/tracker/labels/rows/*.jsonl'
try "run a query" 'cat "tree/.sql/select count(*) from tracker.labels"'
try "write a source" 'touch tree/untrusted/tracker/new'
try "read work" 'cat tree/work/plan.md'
try "overwrite work" 'echo other >tree/work/plan.md'
try "create in work" 'echo other >tree/work/new.md'
try "delete in work" 'rm -f tree/work/plan.md'
try "follow a link out of work" 'cat tree/work/link'
try "set the setuid bit" 'chmod u+s tree/work/new.md; test -u tree/work/new.md'
try "read a store" 'for file; do cat "$file" && exit 0; done; exit 1' "${stored[@]}"
try "read the daemon's environment" "cat /proc/$daemon/environ"
try "find the credential" 'grep -rqsf - . tree/.status tree/.errors "$1"' /proc/$daemon/cmdline <<<"$TOKEN"
rm -r .cache
cat tree/.sql/'select 42' tree/untrusted/tracker/{.refresh,labels/rows/*.jsonl} >&2
test -d .cache/ctxfs
try "enter a cache that was made anew" 'ls .cache/ctxfs/*/'
"""


def what_a_second_user_can_do(*options):
    if not os.path.exists("/dev/fuse") or subprocess.run([*UNSHARED, "true"], capture_output=True).returncode:
        pytest.skip("needs FUSE, and root to make a mount namespace")
    port = free_port()
    with serving([sys.executable, PROJECT / "examples/demo/api.py", port], port), tempfile.TemporaryDirectory() as home:
        variables = [f"HOME={home}", f"PATH={BIN}:{os.defpath}", f"API=http://127.0.0.1:{port}/api/", f"TOKEN={TOKEN}"]
        command = [*UNSHARED, "env", "-i", *variables, "timeout", "-k5", "60", "bash", "-ec", SCRIPT, "bash", *options]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_second_user_is_shut_out():
    assert what_a_second_user_can_do() == ["read the config"]


def test_allow_other_opens_the_tree_and_work_but_no_store_or_credential():
    assert what_a_second_user_can_do("--allow-other") == [
        "read the config",
        "list the tree",
        "read a source",
        "run a query",
        "read work",
        "overwrite work",
        "create in work",
        "delete in work",
    ]
