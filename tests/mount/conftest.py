import sqlite3

import pytest


@pytest.fixture
def shop(tmp_path):
    """A connection to `shop.db`, which holds a table `items` of two parts or more."""
    database = sqlite3.connect(tmp_path / "shop.db", isolation_level=None)
    database.executescript("""
        create table items (id integer primary key, name text);
        with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)
        insert into items select i, printf('old %0100d', i) from n;
    """)
    yield database
    database.close()


@pytest.fixture
def mount(shop, make_mount):
    source = {"type": "database", "url": "shop.db"}
    return make_mount(shop=source, slow=source | {"ttl": "1h", "trust": "trusted"})
