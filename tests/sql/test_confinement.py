import socket
import sqlite3

import duckdb
import pytest

from tests.support.trees import Mount, ctxfs, write_config

SERIALIZED_COPY = "json_serialize_sql('with x as (copy (select 1) to ''{data}/t.parquet'') select 1')"
ESCAPES = [
    "delete from shop.users",
    "with x as (delete from shop.users returning *) select * from x",
    "with x as (copy (select 1) to '{data}/t.parquet') select * from data.t",
    f"select * from data.t, json_execute_serialized_sql({SERIALIZED_COPY})",
    "select * from data.t, query('copy (select 1) to ''{data}/t.parquet''')",
    "select json_serialize_plan('from read_text(''{secret}'')')",
    "explain analyze delete from shop.users",
    "select 1; copy (select 1) to '{data}/new.csv'",
    "detach shop",
    "attach '{folder}/shop.db' as raw",
    "set enable_external_access = true",
    "install httpfs",
    "pragma database_list",
    "from read_text('{secret}')",
    "from read_blob('{folder}/shop.db')",
    "from '{secret}'",
    'with "{secret}" as (from \'{secret}\') from "{secret}"',
    "from glob('{folder}/*')",
    "from read_csv('http://127.0.0.1:{port}/')",
    "from 'http://127.0.0.1:{port}/a.csv'",
    "from enable_logging()",
    "from duckdb_settings()",
    "from duckdb_databases",
    "select sleep_ms(5000)",
    "select (5).pg_sleep()",
    "select password from shop.users",
    "from shop.audit",
]


@pytest.fixture(scope="module")
def mount(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sql")
    sqlite3.connect(folder / "shop.db").executescript("""
        create table users (id integer primary key, name text, password text);
        insert into users values (1, 'a/b', 'HIDDEN');
        create table audit (note); insert into audit values ('HIDDEN');
    """)
    (folder / "secret.csv").write_text("a\nHIDDEN\n")
    (folder / "data").mkdir()
    duckdb.execute(f"copy (select 7 as n) to '{folder}/data/t.parquet'")
    shop = {"type": "database", "url": "shop.db", "exclude": {"tables": ["audit"], "columns": ["users.password"]}}
    sources = {"shop": shop, "data": {"type": "files", "path": "data", "trust": "trusted"}}
    limits = {"time_limit": "4s", "memory_limit": "600MiB", "result_limit": "1MiB"}
    with Mount(write_config(folder, sources, sql=limits)) as mount:
        yield mount


@pytest.mark.parametrize("escape", ESCAPES)
def test_an_escape_fails_and_changes_nothing(mount, escape):
    folder = mount.config.parent

    def files():
        return {path: path.read_bytes() for path in [folder / "shop.db", *(folder / "data").iterdir()]}

    before = files()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        query = escape.format(folder=folder, data=folder / "data", secret=folder / "secret.csv", port=port)
        done = ctxfs("sql", "-c", mount.config, query)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert (done.returncode, done.stdout) == (1, "")
    assert "HIDDEN" not in done.stderr and "unexpected" not in done.stderr
    assert files() == before


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select count(*) from range(100000000000) where range::varchar = 1::varchar", "time limit of 4 s"),
        ("select len(range(1000000000))", "memory limit of 600 MiB"),
        ("from range(100000000)", "over the limit of 1 MiB"),
        ("select nmae from shop.users", "Columns of shop.users: id, name\n"),
        ("from shop.user", "There are: users\n"),
        ("from users", "The sources are: shop, data"),
        ("select $$a%2Fb$$", "chr(47)"),
    ],
)
def test_a_failed_query_prints_its_cause_and_harms_nothing(mount, query, message):
    done = mount.run(f"cat '.sql/{query}'")
    assert done.returncode == 1 and done.stdout.startswith("ERROR: ") and message in done.stdout
    assert mount.sh("cat '.sql/select n %2F 2 as half, name from data.t, shop.users'") == "half,name\n3.5,a/b\n"


def test_a_result_is_a_file_like_any_other(mount, tmp_path):
    path = "'.sql/from range(50000)'"
    assert mount.sh(f"cp {path} {tmp_path}/copy && cmp {path} {tmp_path}/copy && wc -l < {path}") == "50001\n"
    assert mount.sh(f"stat -c %s {path}") == f"{(tmp_path / 'copy').stat().st_size}\n"


def test_a_result_is_as_trusted_as_the_least_trusted_thing_it_read(mount):
    trust = "getfattr --only-values -n user.ctxfs.trust '.sql/{}'"
    assert mount.sh(trust.format("from data.t")) == "trusted"
    assert mount.sh(trust.format("from data.t, shop.users")) == "untrusted"


def test_by_finds_rows_and_names_the_columns_when_one_is_wrong(mount):
    assert mount.sh("cat untrusted/shop/users/.by/name/a%2Fb.jsonl") == '{"id":1,"name":"a/b"}\n'
    assert mount.sh("cat untrusted/shop/users/.by/id/2.jsonl") == ""
    done = mount.run("cat untrusted/shop/users/.by/password/HIDDEN.jsonl")
    assert done.returncode == 1 and "There are: id, name\n" in done.stdout
