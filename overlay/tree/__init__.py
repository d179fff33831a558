"""The tree that every front end reads. It blocks, is safe across threads, and knows nothing of kernels."""

from .entry import Entry, Leaf
from .folder import Folder
from .root import NotFound, Tree

__all__ = ["Entry", "Folder", "Leaf", "NotFound", "Tree"]
