"""The results that the API returns and `--json` prints."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from fontid.matching.matches import (
    Confidence,
    Match,
    Setting,
    Similar,
    TypefaceMatch,
)

Box = tuple[int, int, int, int]
Status = Literal["ok", "no_text", "unsupported_script", "error"]
_NON_JSON_FIELDS = ("preview", "is_bent", "closest")  # Only the reports use them.


@dataclass(frozen=True)
class Line:
    """One line of a region, in the upright image's pixels."""

    box: Box
    text: str
    #: Clockwise from the top left of the text as it reads.
    corners: tuple[tuple[float, float], ...]
    #: Whether it was dewarped from an arc, a column or wide spacing; its corners are then upright.
    is_bent: bool = field(default=False, repr=False, compare=False)


@dataclass(frozen=True)
class Region:
    """The lines that are set in one font, the largest first."""

    box: Box
    text: str
    matches: tuple[Match, ...]
    typeface: TypefaceMatch
    confidence: Confidence  #: Of the first match.
    names: Literal["font", "style"]  #: For Chinese text, a match is a style and not a font.
    lines: tuple[Line, ...]
    stated_font: str | None = None  #: The font's name, where a PDF or an SVG gives it.
    setting: Setting | None = None  #: For its largest line, in the first match.


@dataclass(frozen=True)
class Result:
    """The regions of one image, the largest first."""

    image: str
    status: Status
    regions: tuple[Region, ...] = ()
    message: str = ""


def convert_to_json(result: Result | Similar) -> dict[str, Any]:
    """Return `result` as the object that `--json` prints."""

    def select_fields(items: list[tuple[str, Any]]) -> dict[str, Any]:
        return {
            key: value
            for key, value in items
            if key not in _NON_JSON_FIELDS and (key != "message" or value)
        }

    return asdict(result, dict_factory=select_fields)
