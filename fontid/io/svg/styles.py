"""Parsing the values of an SVG's properties: font families, lengths and transforms."""

import math
import re
from xml.etree.ElementTree import Element

import numpy as np
import tinycss2

from fontid.typefaces.face import WIDTH_NAMES
from fontid.utils.arrays import PointArray

Matrix = PointArray  #: Of shape (3, 3), applied to column vectors (x, y, 1).

DEFAULT_FONT_SIZE = 16  #: In CSS pixels.
WINDOW_SIZE = 1280, 720  #: Of the assumed browser window, in CSS pixels.
MAX_VALUE_LENGTH = 1000  #: Longer property values are truncated, in characters.
#: In CSS pixels.
FONT_SIZE_KEYWORDS = {
    **{"xx-small": 9, "x-small": 10, "small": 13, "medium": 16},
    **{"large": 18, "x-large": 24, "xx-large": 32, "xxx-large": 48},
}
#: In percent, by keyword, such as `semi-condensed`.
STRETCH_KEYWORDS = {
    re.sub(r"\B(?=[A-Z])", "-", name).lower() or "normal": width
    for width, name in WIDTH_NAMES.items()
}

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_LENGTH = re.compile(rf"\s*({_NUMBER})([a-z%]*)")
_PIXELS_PER_UNIT = {
    "": 1,
    "px": 1,
    "pt": 96 / 72,
    "pc": 16,
    "in": 96,
    "cm": 96 / 2.54,
    "mm": 96 / 25.4,
    "rem": DEFAULT_FONT_SIZE,
}


def parse_font_families(value: str) -> list[str]:
    """Return the unquoted family names in the `font-family` property `value`."""
    names: list[list[str]] = [[]]
    for token in tinycss2.parse_component_value_list(value[:MAX_VALUE_LENGTH], True):
        if token == ",":
            names.append([])
        elif token.type != "whitespace":
            names[-1].append(
                token.value if token.type in ("string", "ident") else token.serialize()
            )
    return [" ".join(words).strip("'\" ") for words in names]


def parse_numbers(text: str) -> list[float]:
    """Return the numbers in `text`, ignoring separators and units."""
    return [float(number) for number in re.findall(_NUMBER, text[:MAX_VALUE_LENGTH])]


def parse_length(
    text: str | None, percent_base: float = 0, em: float = DEFAULT_FONT_SIZE, default: float = 0
) -> float:
    """Return the first length in `text` in CSS pixels, or `default` if there is no valid one.

    `percent_base` is the length of 100%, and `em` is the font size, both in CSS pixels.
    """
    units = _PIXELS_PER_UNIT | {"%": percent_base / 100, "em": em, "ex": em / 2}
    match = _LENGTH.match(text or "")
    return float(match[1]) * units[match[2]] if match and match[2] in units else default


def make_affine(
    a: float = 1, b: float = 0, c: float = 0, d: float = 1, x: float = 0, y: float = 0
) -> Matrix:
    """Return the matrix of the SVG transform `matrix(a b c d x y)`; by default, the identity."""
    return np.array([[a, c, x], [b, d, y], [0, 0, 1]], np.float64)


def parse_transform(text: str) -> Matrix:
    """Return the matrix of the `transform` attribute `text`, skipping invalid functions."""
    matrix = make_affine()
    for name, arguments in re.findall(r"(\w{1,10})\s*\(([^()]*)\)", text[:MAX_VALUE_LENGTH]):
        match name, _parse_transform_arguments(arguments):
            case "matrix", [a, b, c, d, x, y]:
                matrix = matrix @ make_affine(a, b, c, d, x, y)
            case "translate", [x, *optional]:
                matrix = matrix @ make_affine(x=x, y=optional[0] if optional else 0)
            case (("translateX" | "translateY"), [distance]):
                matrix = matrix @ make_affine(**{name[-1].lower(): distance})
            case "scaleX", [factor]:
                matrix = matrix @ make_affine(a=factor)
            case "scaleY", [factor]:
                matrix = matrix @ make_affine(d=factor)
            case "scale", [x, *optional]:
                matrix = matrix @ make_affine(x, d=optional[0] if optional else x)
            case "rotate", [angle, *optional]:
                cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
                x, y, *_ = *optional, 0, 0
                matrix = matrix @ make_affine(cos, sin, -sin, cos, x, y) @ make_affine(x=-x, y=-y)
            case "skewX", [angle]:
                matrix = matrix @ make_affine(c=math.tan(math.radians(angle)))
            case "skewY", [angle]:
                matrix = matrix @ make_affine(b=math.tan(math.radians(angle)))
    return matrix


def _parse_transform_arguments(text: str) -> list[float]:
    """Return the lengths in `text` in CSS pixels, and its angles in degrees."""
    units = _PIXELS_PER_UNIT | {"rad": 180 / math.pi, "turn": 360, "grad": 0.9, "%": 0.01}
    values = [float(number) * units.get(unit, 1) for number, unit in _LENGTH.findall(text)]
    return values if all(map(math.isfinite, values)) else []


def format_matrix(matrix: Matrix) -> str:
    """Return `matrix` as the value of a `transform` attribute."""
    return f"matrix({' '.join(map(str, matrix[:2].T.ravel().tolist()))})"


def parse_origin(text: str, viewport_size: tuple[float, float]) -> tuple[float, float]:
    """Return the point that the `transform-origin` value `text` denotes, in user units."""
    keywords = {"left": "0", "top": "0", "center": "50%", "right": "100%", "bottom": "100%"}
    x, y, *_ = *text.split(), "center", "center"
    if x in ("top", "bottom") or y in ("left", "right"):
        x, y = y, x
    width, height = viewport_size
    return parse_length(keywords.get(x, x), width), parse_length(keywords.get(y, y), height)


def parse_view_box(element: Element) -> list[float]:
    """Return the x, y, width and height of the `viewBox` of `element`, or [] if it is invalid."""
    view_box = parse_numbers(element.get("viewBox", ""))
    return view_box if len(view_box) == 4 and min(view_box[2:]) > 0 else []


def compute_viewport(
    element: Element, width: float, height: float
) -> tuple[Matrix, tuple[float, float]]:
    """Return the content transform of an `svg` or `symbol` `element` of `width` × `height`.

    The second value is the size of the viewport in the content's user units.
    """
    if not (view_box := parse_view_box(element)):
        return make_affine(), (width, height)
    view_x, view_y, view_width, view_height = view_box
    aspect_mode = element.get("preserveAspectRatio", "")
    x_scale, y_scale = width / view_width, height / view_height
    if "none" not in aspect_mode:
        x_scale = y_scale = (
            max(x_scale, y_scale) if "slice" in aspect_mode else min(x_scale, y_scale)
        )
    x_alignment, y_alignment = (
        0 if f"{axis}Min" in aspect_mode else 1 if f"{axis}Max" in aspect_mode else 0.5
        for axis in "xY"
    )
    x = x_alignment * (width - view_width * x_scale) - view_x * x_scale
    y = y_alignment * (height - view_height * y_scale) - view_y * y_scale
    return make_affine(x_scale, 0, 0, y_scale, x, y), (view_width, view_height)
