"""Embedding, grouping and ranking lines of text against an index of faces."""
