"""SQL databases. The source, tables and pool are shared; a `Dialect` holds what differs."""

from .source import DatabaseSource

__all__ = ["DatabaseSource"]
