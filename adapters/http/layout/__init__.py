"""The mirror as nodes: a resource is a table, or folders of documents."""
