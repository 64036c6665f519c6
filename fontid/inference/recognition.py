"""The output of a text recogniser."""

from typing import NamedTuple


class Recognition(NamedTuple):
    """The recognised `text` of a line, and the recogniser's `confidence` in it, from 0 to 1."""

    text: str
    confidence: float
