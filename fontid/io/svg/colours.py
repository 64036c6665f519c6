"""Converting CSS colours to the sRGB hex notation that the renderer supports."""

import math
from functools import lru_cache

from tinycss2.color4 import parse_color

from fontid.io.svg.styles import MAX_VALUE_LENGTH

COLOUR_PROPERTIES = ("fill", "stroke", "color", "stop-color", "flood-color", "background-color")


@lru_cache(maxsize=256)
def normalise_paint(value: str) -> str:
    """Convert a colour `value` to `#rrggbbaa`. Keep other paints, and return "" if invalid."""
    value = value[:MAX_VALUE_LENGTH].partition("icc-color")[0].strip()
    if value.lower() in ("none", "context-fill", "context-stroke"):
        return value.lower()
    if value.lower().startswith("url("):
        return value
    if (colour := parse_color(value)) is None:
        return ""
    if isinstance(colour, str):
        return "currentColor"
    try:
        if colour.space in ("srgb", "hsl", "hwb"):
            channels = list(colour.to("srgb").coordinates)
        else:
            from coloraide import Color  # Slow to import, and only these spaces need it.

            channels = Color(value).convert("srgb").coords(nans=False)
    except (ValueError, ArithmeticError):
        return ""
    clipped = (min(max(channel, 0), 1) for channel in [*channels, colour.alpha])
    return "#" + bytes(0 if math.isnan(c) else int(255 * c + 0.5) for c in clipped).hex()
