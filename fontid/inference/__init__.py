"""Model directories, and running their networks."""
