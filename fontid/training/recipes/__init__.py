"""Recipes: each combines a network with its batches, loss, optimisers and schedule."""
