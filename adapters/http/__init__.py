"""HTTP APIs, read from a local mirror.

`client` and `paging` fetch pages, `records` reads them, `sync` writes them to the `mirror`, and `layout` and
`rendering` show the mirror as nodes.
"""

from .source import HttpSource

__all__ = ["HttpSource"]
