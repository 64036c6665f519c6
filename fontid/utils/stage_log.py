"""The log of pipeline stages that `--verbose` prints."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("fontid")

WINNER_MESSAGE = "  %s won with score %.2f %r"


@contextmanager
def log_stage(name: str) -> Iterator[None]:
    """Log the stage `name` with the wall time of the block, in milliseconds, at DEBUG level."""
    start_time = time.perf_counter()
    yield
    logger.debug("%s: %.1f ms", name, 1000 * (time.perf_counter() - start_time))


def log_winner(generator: str, score: float, text: str = "") -> None:
    """Log that a candidate from `generator` won with `score`, for the line that reads `text`."""
    logger.debug(WINNER_MESSAGE, generator, score, text)
