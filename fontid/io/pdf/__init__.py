"""Loading a PDF page and its embedded text."""
