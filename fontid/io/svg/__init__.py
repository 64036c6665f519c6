"""Loading an SVG and its embedded text."""
