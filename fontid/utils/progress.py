"""The progress callback of long-running operations."""

from collections.abc import Callable

ProgressCallback = Callable[[float, float, str], None]
"""Receives the completed count, the total count, and a label for what is being counted."""


def ignore_progress(completed: float, total: float, label: str) -> None:
    """Discard a progress update. This is the default `ProgressCallback`."""
