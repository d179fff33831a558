"""HTTP APIs, read from a local mirror.

`config` says what to fetch, and `plan` how the resources fit together. `wire` sends requests and walks pages,
`sync` writes their records to the `mirror`, and `layout` shows the mirror as nodes. A preset is only a config.
"""

from .source import HttpSource

__all__ = ["HttpSource"]
