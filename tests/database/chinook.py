"""What every database that holds Chinook must give. The expected side is the SQLite file, read by `sqlite3`."""

import json
import re
import sqlite3
from contextlib import closing
from decimal import Decimal

from tests.support.machine import shared

# In the SQLite file's names, which `respelled` turns into a source's own.
QUERIES = [
    "select count(*), sum(Milliseconds), max(Bytes), count(Composer) from {Track}",
    "select CustomerId, round(sum(Total), 2) from {Invoice} group by CustomerId order by 2 desc, 1 limit 5",
    "select g.Name, count(*) from {Track} t join {Genre} g on g.GenreId = t.GenreId group by g.Name"
    " order by 2 desc limit 4",
    "select FirstName, LastName, Company from {Customer} where Country = 'Brazil' order by CustomerId",
    "select InvoiceId, InvoiceDate, Total from {Invoice} where InvoiceDate >= '2025-12-05' order by InvoiceId",
    "select TrackId, UnitPrice from {Track} where TrackId between 2818 and 2820 order by TrackId",
]


def sqlite_file():
    return shared("data/chinook/Chinook_Sqlite.sqlite")


def expected(sql):
    with closing(sqlite3.connect(f"{sqlite_file().as_uri()}?immutable=1", uri=True)) as connection:
        return [list(map(plain, row)) for row in connection.execute(sql)]


def expected_rows():
    """Each table's rows in key order, as lists of `plain` values."""
    names = expected("select name from sqlite_schema where type = 'table'")
    return {name: expected(f"select * from {name} order by 1, 2") for (name,) in names}


def plain(value):
    """SQLite has neither decimals nor timestamps, so those are compared by value."""
    if isinstance(value, float):
        return Decimal(repr(value))
    return re.sub(r"^(\d{4}-\d\d-\d\d)T", r"\1 ", value) if isinstance(value, str) else value


def values(jsonl):
    return [list(map(plain, json.loads(line, parse_float=Decimal).values())) for line in jsonl.split("\n")[:-1]]


def snake_case(name):
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def respelled(sql, prefix, spell):
    sql = re.sub(r"(?<!')\b[A-Z]\w+", lambda name: spell(name[0]), sql)
    return sql.replace("{", prefix).replace("}", "")


def check_rows(tree, source, spell=str):
    """`tree` is a Reader with the untrusted `source`, and `spell` gives that source's form of a name."""
    for name, rows in expected_rows().items():
        folder = f"untrusted/{source}/{spell(name)}/rows"
        parts = sorted(part for part in tree.ls(folder) if part.endswith(".jsonl"))
        found = "".join(tree.cat(f"{folder}/{part}") for part in parts)
        if spell is snake_case:  # PostgreSQL's script writes N'Edinburgh ', and that type drops trailing spaces.
            rows = [["Edinburgh" if value == "Edinburgh " else value for value in row] for row in rows]
        assert values(found) == rows, name


def check_answers(tree, source, spell=str):
    """Through the root's `.sql/` and the source's own."""
    for sql in QUERIES:
        rows = expected(respelled(sql, "", str))
        assert rows
        assert values(tree.cat(f".sql/jsonl/{respelled(sql, f'{source}.', spell)}")) == rows, sql
        assert values(tree.cat(f"untrusted/{source}/.sql/jsonl/{respelled(sql, '', spell)}")) == rows, sql
