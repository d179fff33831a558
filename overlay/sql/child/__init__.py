"""The process that runs DuckDB. It can be killed, has a cap on memory, and is given no credential."""
