"""What the daemon and its DuckDB child say to each other.

A request is one frame. The answer is any number of DATA frames, then DONE or FAILED. A `Copy` is followed by
frames of JSON Lines and an empty one.
"""

from msgspec import Struct

DATA, DONE, FAILED = b"D", b"K", b"E"
IDLE_SECONDS = 120  # The child then exits.


class Parse(Struct, tag=True):
    sql: str


class Copy(Struct, tag=True):
    path: str
    columns: list[tuple[str, str]]  # Name and `sql_type`.


class Binding(Struct):
    names: tuple[str, ...]  # Source, perhaps schema, and table.
    path: str
    is_parquet: bool


class Run(Struct, tag=True):
    sql: str
    bindings: list[Binding]


Request = Parse | Copy | Run
