"""A project with made-up secrets in every place that must not show.

Each secret starts with `hush`, and has a neighbour that starts with `plain` and does show.
"""

import base64
import json
import sqlite3
from contextlib import closing
from urllib.parse import unquote

from tests.http.support import reply
from tests.sessions.support import calls, lines, result, says, user
from tests.support.machine import free_port
from tests.support.trees import write_config

VARIABLES = {
    "SHOP_LOGIN": "hushUrlVariable0001",
    "TRACKER": "hushBearerVariable02",
    "GATEWAY_KEY": "hushHeaderVariable03",
    "BOT_TOKEN": "hushInBaseUrl0000004",
    "A_COPY": "Bearer hushBearerVariable02",
    "PGPASSWORD": "hushDriverVariable05",
    "HARMLESS": "plainVariable",
}
BASIC = base64.b64encode(b"ann:hushBasicLiteral0006").decode()

TABLES = """
create table customers (id integer primary key, name text, password_hash text default 'hushDefault');
create index by_hash on customers (password_hash);
create table audit_log (id integer primary key, entry text default 'hushAuditDefault');
create table tokens (token text primary key, label text);
create view logins as select name, password_hash as copied from customers;
insert into customers values (1, 'plainRow', 'hushColumn');
insert into audit_log values (1, 'hushTable');
insert into tokens values ('hushKey', 'plainLabel');
"""
GRANTS = """
analyze;
create role {0} login;
grant select (id, name) on customers to {0};
grant select (label) on tokens to {0};
"""
EXCLUDE = {"tables": ["audit_*"], "columns": ["customers.password_hash", "tokens.token"]}

FAULTY_ADAPTER = """
from overlay.contract import Source, SourceConfig

class Faulty(Source):
    class Config(SourceConfig, kw_only=True):
        token: str

    kind = origin = "faulty"

    def __init__(self, config, context):
        super().__init__(config, context)
        self.token = config.token

    def load(self):
        raise RuntimeError(f"plainCrash with {self.token}")
"""


def plant(folder, postgres, api):
    """Gives a config whose sources are well, and one whose sources fail."""
    database = postgres.create("leaks")
    postgres.psql(database, TABLES + GRANTS.format("leaks_reader"))
    with closing(sqlite3.connect(folder / "local.db")) as db:
        db.executescript(TABLES)
    _plant_files(folder)
    well = {
        "shop": {"type": "database", "url": postgres.url(database, "leaks_reader:${SHOP_LOGIN}"), "exclude": EXCLUDE},
        "owner": {"type": "database", "url": postgres.url(database, "postgres:hushUrl%40Literal"), "exclude": EXCLUDE},
        "local": {"type": "database", "url": "local.db", "exclude": EXCLUDE},
        "project": {"type": "files", "path": ".", "description": "plainDescription"},
        "history": {"type": "sessions", "paths": [str(_plant_sessions(folder / ".agent"))]},
        **_apis(api),
    }
    (broken := folder / ".broken").mkdir()
    return write_config(folder, well), write_config(broken, _failing(api))


def install_faulty_adapter(folder):
    (details := folder / "faulty-1.dist-info").mkdir()
    (details / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    (details / "entry_points.txt").write_text("[ctxfs.adapters]\nfaulty = faulty:Faulty\n")
    (folder / "faulty.py").write_text(FAULTY_ADAPTER)


def _plant_files(folder):
    (folder / ".git").mkdir()
    (folder / "notes.md").write_text("# plainFile needle\n")
    (folder / "stock.csv").write_text("item\nplainCell\n")
    (folder / ".env").write_text("needle hushDotfile\n")
    (folder / ".keys.csv").write_text("item\nhushDotCell\n")
    (folder / ".git/config.md").write_text("# needle hushDotFolder\n")
    for target in (".env", "mounts.yaml", "local.db"):
        (folder / f"link-to{target}.txt").symlink_to(target)


def _plant_sessions(folder):
    folder.mkdir()
    said = (
        "needle plainTranscript ghp_hushPrefixed0123456789abcdef API_KEY=hushAssigned01 "
        "postgres://me:hushSaidUrl@db/shop Authorization: Bearer hushSaidBearer01 "
        f"and from the config: hushBearerLiteral007 {VARIABLES['SHOP_LOGIN']}"
    )
    call, output = calls("a", "Bash", command=f"echo {said}"), result("a", f"{said}\n" * 20, failed=True)
    damaged, title = lines(user(said))[:-3] + b"\n", {"type": "ai-title", "aiTitle": said}
    (folder / "9534b902-0000.jsonl").write_bytes(lines(user(said), call, output, says(said), damaged, title))
    for name in ("auth.json", ".credentials.json", "oauth_creds.json", "settings.json", "history.jsonl", "keys.json"):
        (folder / name).write_text(json.dumps({"needle": "hushLogin"}) + "\n")
    (folder / "linked.jsonl").symlink_to("auth.json")
    return folder


def _heard(handler):
    return f"{handler.path} {unquote(handler.path)} {' '.join(handler.headers.values())}"


def _echo(handler):
    record = {"id": 77, "title": f"plainTitle {handler.headers['Authorization']}", "body": f"needle {_heard(handler)}"}
    reply([record | {"html_url": handler.server.url + handler.path}], ETag=f'"{_heard(handler)}"')(handler)


def _apis(api):
    def source(path="items", **client):
        return api.config({"name": "items", "endpoint": {"path": path}, "document": {}}, **client)

    api.routes["/items?*"] = api.routes[f"/bot{VARIABLES['BOT_TOKEN']}/items"] = _echo
    api.routes["/token"] = reply({"access_token": "hushIssuedToken00008"})
    headers = {"X-Api-Key": "hushHeaderLiteral009", "X-Gateway": "${GATEWAY_KEY}", "X-Auth-Key": "hushOddHeader0000010"}
    oauth = {"access_token_url": f"{api.url}/token", "client_id": "app", "client_secret": "hushClientSecret0011"}
    return {
        "bearer": source(auth={"type": "bearer", "token": "${TRACKER}"}, headers=headers),
        "basic": source(auth={"type": "http_basic", "username": "ann", "password": "hushBasicLiteral0006"}),
        "query": source(auth={"type": "api_key", "api_key": "hushQuery/Key+12", "name": "k", "location": "query"}),
        "in_path": source("items?api_key=hushInPath0013", auth={"type": "bearer", "token": "hushBearerLiteral007"}),
        "bot": source(base_url=api.url + "/bot${BOT_TOKEN}", auth=None),
        "oauth": source(auth={"type": "oauth2_client_credentials", **oauth}),
    }


def _failing(api):
    def source(name, **client):
        return api.config({"name": name}, auth={"type": "bearer", "token": "${TRACKER}"}, **client)

    api.routes["/refusing"] = lambda handler: reply({"no": f"plainRefusal {handler.headers['Authorization']}"}, 401)(
        handler
    )
    api.routes["/garbled"] = lambda handler: reply(_heard(handler).encode())(handler)
    nowhere = f"127.0.0.1:{free_port()}"
    urls = {
        "postgres": f"postgresql://ann:${{SHOP_LOGIN}}@{nowhere}/plainDatabase",
        "option": f"postgresql://ann@{nowhere}/shop?password=hushOption",
        "escape": f"postgresql://ann:hushBad%zzEscape@{nowhere}/shop",
        "mysql": f"mysql://ann:hushMysql@{nowhere}/shop",
        "trino": f"trino://ann@{nowhere}/shop?token=hushTrino",
    }
    return {name: {"type": "database", "url": url} for name, url in urls.items()} | {
        "refusing": source("refusing", error_when={"path": "no", "message_path": "no"}),
        "garbled": source("garbled"),
        "gone": source("items", base_url=f"http://{nowhere}/bot${{BOT_TOKEN}}"),
        "faulty": {"type": "faulty", "token": "hushPlugin"},
    }
