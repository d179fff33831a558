"""What an index holds: words in tantivy, and in SQLite a ledger of what has been indexed. It stores no text."""

import os
from pathlib import Path

import tantivy

from .words import ANALYZER

# No write-ahead log: SQLite maps part of one, and would end the process if that were cut short.
LEDGER = """
    PRAGMA cache_spill = OFF;  -- So readers wait only during a commit.
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS entries (folder, name, version, live_until, gap, PRIMARY KEY (folder, name))
        WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS gaps ON entries (folder, name, gap) WHERE gap != '';
    CREATE INDEX IF NOT EXISTS live ON entries (live_until) WHERE live_until > 0;
"""
SCHEMA = (
    tantivy.SchemaBuilder()
    .add_bytes_field("path", stored=True, indexed=False)
    .add_text_field("under", tokenizer_name="raw", index_option="basic")  # The path, and each folder above it.
    .add_text_field("title", tokenizer_name="words")
    .add_text_field("body", tokenizer_name="words")
    .build()
)


def open_words(folder: Path) -> tantivy.Index:
    index = tantivy.Index(SCHEMA, str(folder))
    index.register_tokenizer("words", ANALYZER)
    index.config_reader("manual")
    return index


def key_of(path: str) -> str:
    """A name need not be UTF-8."""
    return os.fsencode(path).decode("latin-1")


def path_of(key: str) -> str:
    return os.fsdecode(key.encode("latin-1"))
