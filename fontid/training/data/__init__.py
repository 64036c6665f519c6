"""Datasets, batch sources, and the data loader that runs them in worker processes."""
