"""A damaged config loads, or is refused with its line. Loading reads no source, so no address here is contacted."""

import os
import random
import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from overlay.config import BadConfig, load_config
from tests.support.effort import examples
from tests.support.machine import PROJECT

from .support import AWKWARD, ODD_VALUES, as_bytes, damage_value, damaged_text

MORE = """
work: ./work
cache_size: 1GiB
pass_env: [A]
sql: {time_limit: 5s, memory_limit: 1GB}
sources:
  pg: &db {type: database, url: "postgresql://me:hunter2@127.0.0.1:1/a?sslmode=disable", max_connections: 2}
  my: {<<: *db, url: "mysql://me:hunter2@127.0.0.1:1/a", exclude: {tables: [audit_*], columns: [a.b]}}
  tr: {type: database, url: "trino://me@127.0.0.1:1/a/b", walk_limit: 5MB}
  files: {type: files, path: ~/x, encoding: cp1250, decimal: ",", date_order: dmy}
  history: {type: sessions, paths: [a], projects: [~/app, b]}
  code: {type: github, base_url: "http://127.0.0.1:1/", repos: [a/b], token: hunter2}
"""
API = """
sources:
  api:
    type: http
    client:
      base_url: http://127.0.0.1:1/
      auth: {type: http_basic, username: me, password: hunter2}
      headers: {Accept: text/json}
      paginator: {type: offset, limit: 5, total_path: total}
      rate: {limit: 5, interval: 1s}
      error_when: {path: ok, equals: false}
    resources:
      - name: issues
        for_each: {repo: [a/b]}
        endpoint:
          path: "{repo}/issues"
          params: {state: all}
          data_selector: data.items[*]
          incremental: {cursor_path: updated, start_param: since, lag: 5s}
        extract: {n: {path: url, pattern: "(a+)"}}
        document: {title: title, children: [{resource: notes}], fields: [state]}
      - name: notes
        primary_key: [id]
        endpoint: {path: "issues/{resources.issues.id}/notes", method: POST, json: {a: 1}}
"""
SEEDS = [(PROJECT / "mounts.yaml").read_text(), MORE, API]
WORDS = ["${HOME}", "${", "<<: ", "*db", "&a ", "!!binary ", "? ", "- ", "---\n", '"\\0"', '"\\ud800"', '"\\U99999999"']
ODD = [*ODD_VALUES, *AWKWARD, "~nobody-here/x", "{", "{a}", "{resources.x}", "a{99999999999}", "9" * 400, "idna", "hex"]


def check(folder, data):
    (path := folder / "mounts.yaml").write_bytes(data)
    try:
        config = load_config(path)
    except BadConfig as error:
        assert re.match(rf"{re.escape(str(path))}(:\d+)?: \S", str(error))
        return False
    for mounted in config.sources:
        mounted.source.close()
        for place in [config.work_dir, *mounted.source.local_paths]:
            assert b"\0" not in os.fsencode(place)
    return True


def test_the_seeds_load(tmp_path):
    assert all(check(tmp_path, seed.encode()) for seed in SEEDS)


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("./work", '"C:\\Users"'),
        ("./work", '"\\U99999999"'),
        ("./work", '"\\U00110000"'),
        ("./work", '"a\\0"'),
        ("dmy", '"\\ud83d"'),
        ("date_order", '"\\ud83d"'),
        ("1GiB", "9" * 400),
        ("5, interval", f"{2**63}, interval"),
        ("(a+)", "a{99999999999}"),
    ],
    ids=lambda text: text[:20],
)
def test_what_once_crashed_is_refused(tmp_path, good, bad):
    assert not check(tmp_path, next(seed for seed in (MORE, API) if good in seed).replace(good, bad).encode())


def test_an_unknown_users_home_and_an_escaped_emoji_load(tmp_path):
    assert check(tmp_path, MORE.replace("~/x", '"~nobody-here/\\ud83d\\ude00"').encode())


@examples(150)
@given(damaged_text(SEEDS, WORDS).map(as_bytes) | st.binary(max_size=30))
def test_damaged_text(tmp_path, data):
    check(tmp_path, data)


@examples(200)
@given(st.sampled_from([yaml.safe_load(seed) for seed in SEEDS]), st.integers(0))
def test_odd_values(tmp_path, config, seed):
    check(tmp_path, yaml.safe_dump(damage_value(config, random.Random(seed), 1, ODD)).encode())
