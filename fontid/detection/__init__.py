"""Finding, rectifying and recognising lines of text."""
