"""A plain copy of the tree. `copy` walks the tree, `disk` changes only what is ours, and `ledger` says what that is."""

from .copy import exporting

__all__ = ["exporting"]
