"""`work/` as readers see it: its `entries`, their `lines` in indexes and the manifest, and the `links` in notes."""

from .entries import Work, WorkFile, WorkFolder

__all__ = ["Work", "WorkFile", "WorkFolder"]
