"""Descriptions of matched fonts. Field names are the keys of `--json`."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fontid.typefaces.licences import Usage

Confidence = Literal["sure", "likely", "only similar"]

SURE, LIKELY = 0.9, 0.5


def classify_confidence(probability: float) -> Confidence:
    """Return the confidence level of a calibrated `probability`."""
    return "sure" if probability >= SURE else "likely" if probability >= LIKELY else "only similar"


@dataclass(frozen=True)
class Alternative:
    """The nearest face that is free for commercial work."""

    family: str
    style: str
    licence: str
    url: str


class Preview(NamedTuple):
    """The face of an index whose outlines show a match."""

    script: str
    face: int
    name: str = ""  #: Of that face, if it is a substitute for the match.


@dataclass(frozen=True, kw_only=True)
class FontDescription:
    """A design, represented by its best face."""

    family: str
    typeface: str  #: The group of cuts and clones that the family belongs to; else the family.
    style: str
    weight: int = 400
    italic: bool = False
    same_as: tuple[str, ...] = ()  #: Other families with the same letters, in the text's script.
    licence: str = ""
    url: str = ""
    category: str = ""
    note: str = ""  #: Such as "a clone of Helvetica", or a Chinese style's English name.
    path: str = ""  #: The user's file of it, if it is in their library.
    usage: Usage = "unknown"  #: What `licence` permits.
    free: bool = False  #: Whether `usage` is "free".
    alternative: Alternative | None = None
    axes: dict[str, float] = field(default_factory=dict, hash=False)  #: In a variable font.
    preview: Preview | None = field(default=None, repr=False, compare=False)

    def to_match(self, probability: float) -> "Match":
        """Return this description with `probability`, rounded to four decimals."""
        return Match(**vars(self), probability=round(min(float(probability), 1.0), 4))

    def to_neighbour(self, distance: float) -> "Neighbour":
        """Return this description with `distance`, rounded to four decimals."""
        return Neighbour(**vars(self), distance=round(max(float(distance), 0.0), 4))


@dataclass(frozen=True, kw_only=True)
class Match(FontDescription):
    """A design that an image's text may be set in."""

    probability: float


@dataclass(frozen=True, kw_only=True)
class Neighbour(FontDescription):
    """A design that is similar to a query."""

    distance: float  #: Comparable only within one model; 0 is the same.


@dataclass(frozen=True)
class TypefaceMatch:
    """The typeface whose members' probabilities have the highest sum."""

    name: str
    probability: float
    confidence: Confidence
    #: Its most probable member, which may rank below the region's last match.
    closest: Match = field(repr=False, compare=False)

    @staticmethod
    def from_closest(closest: Match, probability: float) -> "TypefaceMatch":
        """Build the match for `closest.typeface`, which is at least as probable as `closest`."""
        probability = max(round(min(float(probability), 1.0), 4), closest.probability)
        return TypefaceMatch(
            closest.typeface, probability, classify_confidence(probability), closest
        )


@dataclass(frozen=True)
class Setting:
    """How to set a line in a face so that it matches the image."""

    font_px: float  #: The em, as CSS has it.
    tracking_em: float
    width_scale: float
    colour: str
    background: str


@dataclass(frozen=True)
class Similar:
    """The result of `similar`."""

    query: str
    like: FontDescription | None  #: The face that the query names, if the index has it.
    matches: tuple[Neighbour, ...]
