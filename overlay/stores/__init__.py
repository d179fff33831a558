"""What the tree keeps on disk."""
