"""Full-text search of one source: its `index` on tantivy, and the `words` of a query. It knows paths, not the tree."""
