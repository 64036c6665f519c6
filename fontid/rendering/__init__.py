"""Shaping and rasterising text, and glyph sets."""
