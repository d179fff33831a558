"""What a person's file holds: its tables, and its line in an index. `docs/files.md` gives the rules.

Answers are remembered by the file's version, so asking again costs next to nothing.
"""

from .catalog import FileTable, describe, is_data, title_of
from .file import Conventions, LocalFile
from .naming import tables_in, unique_names

__all__ = ["Conventions", "FileTable", "LocalFile", "describe", "is_data", "tables_in", "title_of", "unique_names"]
