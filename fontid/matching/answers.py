"""The answer for one font, from the encoder or from one of the papers' networks."""

from collections.abc import Sequence
from itertools import compress
from typing import Literal, NamedTuple

from fontid.detection.recognised_line import RecognisedLine
from fontid.matching.matches import Match, Setting, TypefaceMatch


class Answer(NamedTuple):
    """Lines or parts of lines that share a font, largest first, with its most probable designs."""

    lines: list[RecognisedLine]
    matches: list[Match]
    typeface: TypefaceMatch
    setting: Setting | None = None  #: In the pixels in which the lines were detected.
    names: Literal["font", "style"] = "font"  #: What the matches are.


def select_typeface(
    typefaces: Sequence[str], probabilities: Sequence[float], is_listed: Sequence[bool]
) -> tuple[int, float]:
    """Find the typeface with the highest total probability among those with a listed design.

    Each argument has one item for each design, in descending order of probability. Returns the
    index of that typeface's first listed design, and the total over all of its designs.
    """
    totals: dict[str, float] = {}
    for typeface, probability in zip(typefaces, probabilities, strict=True):
        totals[typeface] = totals.get(typeface, 0) + probability
    closest = max(compress(range(len(typefaces)), is_listed), key=lambda i: totals[typefaces[i]])
    return closest, totals[typefaces[closest]]
