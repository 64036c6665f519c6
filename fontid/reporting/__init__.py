"""Presenting results: terminal output, HTML reports and PNG sheets."""
