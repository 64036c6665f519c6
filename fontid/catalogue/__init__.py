"""The font catalogue and the user's library: embeddings, outlines, metadata and popularity."""
