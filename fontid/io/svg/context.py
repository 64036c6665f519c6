"""The computed style and the coordinate system that an SVG's elements inherit."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from xml.etree.ElementTree import Element

from fontid.io.image import REGULAR_WEIGHT
from fontid.io.svg.cascade import DOUBT
from fontid.io.svg.styles import (
    DEFAULT_FONT_SIZE,
    FONT_SIZE_KEYWORDS,
    STRETCH_KEYWORDS,
    Matrix,
    parse_length,
)

#: The initial value of each inherited property.
_INITIAL_VALUES = {
    **dict.fromkeys(("font-family", "font-style", "font-stretch", "font-variation-settings"), ""),
    **dict.fromkeys(("text-anchor", "text-align", "text-transform", "white-space", "space"), ""),
    **dict.fromkeys(("direction", "writing-mode", "dominant-baseline", "visibility", DOUBT), ""),
    **dict.fromkeys(("letter-spacing", "word-spacing"), "0"),
    **dict.fromkeys(("fill-opacity", "stroke-opacity", "stroke-width"), "1"),
    **dict.fromkeys(("fill", "color"), "#000000"),
    "stroke": "none",
}
_RELATIVE_SIZES = {"larger": "120%", "smaller": "83.3%", "initial": "16px"}


@dataclass(frozen=True, eq=False)
class Context:
    """The state that an element inherits."""

    matrix: Matrix
    viewport_size: tuple[float, float]
    properties: dict[str, str] = field(default_factory=_INITIAL_VALUES.copy)
    em: float = DEFAULT_FONT_SIZE
    css_weight: int = REGULAR_WEIGHT
    #: The opacity of the enclosing spans. The renderer applies that of other elements.
    span_opacity: float = 1
    background: str = ""  #: The background colour of the enclosing HTML.
    blur_radius: float = 0  #: The standard deviation of the enclosing blurs, in CSS pixels.

    def inherit_style(self, element: Element) -> "Context":
        """Return the context of the child `element`, without its transform."""
        size = element.get("font-size", "").lower()
        size = _RELATIVE_SIZES.get(size, size)
        em = FONT_SIZE_KEYWORDS.get(size) or parse_length(size, self.em, self.em, self.em)
        em = self.em if em < 0 else em
        overrides = {
            name: _INITIAL_VALUES[name] if value.lower() == "initial" else value
            for name, value in element.attrib.items()
            if name in _INITIAL_VALUES and (name, value) != ("color", "currentColor")
        }
        for name in overrides.keys() & {"letter-spacing", "word-spacing"}:
            overrides[name] = str(parse_length(overrides[name], em, em))
        return Context(
            self.matrix,
            self.viewport_size,
            self.properties | overrides,
            em,
            _compute_weight(element.get("font-weight", "").lower(), self.css_weight),
            self.span_opacity,
            self.background,
            self.blur_radius,
        )

    def _get_axis_value(self, tag: str) -> float:
        settings = self.properties["font-variation-settings"]
        match = re.search(rf"""['"]{tag}['"]([^,]*)""", settings)
        return min(max(parse_length(match[1]), 0), 1000) if match else 0

    @cached_property
    def weight(self) -> int:
        """The weight, from 1 to 1000."""
        return round(self._get_axis_value("wght")) or self.css_weight

    @cached_property
    def italic(self) -> bool:
        """Whether the style is italic or oblique."""
        return bool(re.match(r"italic|oblique(?!\s+0deg)", self.properties["font-style"], re.I))

    @cached_property
    def stretch(self) -> float:
        """The width class, in percent."""
        value = self.properties["font-stretch"].lower()
        percent = STRETCH_KEYWORDS.get(value) or parse_length(value, 100, default=100)
        return min(max(self._get_axis_value("wdth") or percent, 25), 200)

    @cached_property
    def paints(self) -> tuple[tuple[str, float], ...]:
        """The paint and the opacity of the fill, then of the stroke, where they are drawn."""
        properties, paints = self.properties, []
        has_stroke = parse_length(properties["stroke-width"], 1, default=1) > 0
        for name in ("fill", "stroke") if has_stroke else ("fill",):
            paint = properties["color" if properties[name] == "currentColor" else name]
            opacity = min(parse_length(properties[f"{name}-opacity"], 1, default=1), 1)
            if paint != "none" and properties["visibility"] not in ("hidden", "collapse"):
                paints.append((paint, opacity * self.span_opacity))
        return tuple(paints)


def _compute_weight(value: str, parent_weight: int) -> int:
    """Convert the `font-weight` `value` to a number from 1 to 1000."""
    keywords = {
        "normal": REGULAR_WEIGHT,
        "initial": REGULAR_WEIGHT,
        "bold": 700,
        "bolder": 400 if parent_weight < 350 else 700 if parent_weight < 550 else 900,
        "lighter": 100 if parent_weight < 550 else 400 if parent_weight < 750 else 700,
    }
    weight = keywords.get(value) or parse_length(value)
    return round(weight) if 1 <= weight <= 1000 else parent_weight
