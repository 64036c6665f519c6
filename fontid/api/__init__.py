"""The functions that the package exports: identify, similar, evaluate, index and catalogue."""
