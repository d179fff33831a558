"""A local directory, read-only, whose data files are also SQL tables."""

from .source import FilesSource

__all__ = ["FilesSource"]
