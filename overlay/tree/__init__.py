"""The tree that every front end reads. It blocks, is safe across threads, and knows nothing of kernels."""

from .entry import Entry, Leaf
from .errors import NotFound
from .folder import Folder
from .root import Tree

__all__ = ["Entry", "Folder", "Leaf", "NotFound", "Tree"]
