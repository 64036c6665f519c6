"""Reading font files, specimens and embedded fonts into faces."""
