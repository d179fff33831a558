"""Agent transcripts as Markdown pages.

discovery -> recognition -> formats (records of the model) -> history -> render -> store -> layout and tables.
For each file that `syncing` finds due, `ingest` drives the steps from recognition to the store.
"""

from .source import SessionsSource

__all__ = ["SessionsSource"]
