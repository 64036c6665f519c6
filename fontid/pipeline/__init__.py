"""Requests, results and the sequence of stages."""
