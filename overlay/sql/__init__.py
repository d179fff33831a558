"""SQL across sources: plan what a query needs, copy just that, and run DuckDB on the copies in a confined child."""
