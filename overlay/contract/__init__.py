"""All that an adapter may import. `docs/adapters.md` is the guide.

An adapter describes data as nodes. The tree does the rest: names, indexes, trust marks, caching and deadlines.
Adapters are plain blocking code, called from several threads at once.
"""

from .cancel import check_cancelled, on_cancel
from .errors import ConfigError, QueryError, SourceError
from .folders import make_private
from .lazy import lazy
from .nodes import Detail, Directory, Document, Example, File, Node, bucket_for
from .secrets import Secrets
from .settings import Duration, Options, Size, SourceConfig
from .source import Context, Snapshot, Source
from .table import Column, Extent, Filter, Key, Reference, Scan, Table
from .text import FRAME_BYTES, plural, split_text, visible

__all__ = [
    "FRAME_BYTES",
    "Column",
    "ConfigError",
    "Context",
    "Detail",
    "Directory",
    "Document",
    "Duration",
    "Example",
    "Extent",
    "File",
    "Filter",
    "Key",
    "Node",
    "Options",
    "QueryError",
    "Reference",
    "Scan",
    "Secrets",
    "Size",
    "Snapshot",
    "Source",
    "SourceConfig",
    "SourceError",
    "Table",
    "bucket_for",
    "check_cancelled",
    "lazy",
    "make_private",
    "on_cancel",
    "plural",
    "split_text",
    "visible",
]
