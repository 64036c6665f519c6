"""Text image synthesis: rendering samples, augmenting them, and writing datasets."""
