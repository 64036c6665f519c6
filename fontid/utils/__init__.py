"""Files, tables, parallelism and numerics."""
