"""Agent transcripts as Markdown pages.

discovery -> formats (events of the model) -> render -> store -> layout. `ingest` drives the middle three.
"""

from .source import SessionsSource

__all__ = ["SessionsSource"]
