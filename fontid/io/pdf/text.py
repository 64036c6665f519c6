"""Reading the characters of a PDF page, with their styles and positions."""

import ctypes
import math
import unicodedata
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

from fontid.io.image import Box
from fontid.typefaces.pdf_files import UNKNOWN, get_address, get_declared_name, iterate_characters
from fontid.utils.arrays import PointArray, RealArray

_INVISIBLE_MODES = (pdfium.FPDF_TEXTRENDERMODE_INVISIBLE, pdfium.FPDF_TEXTRENDERMODE_CLIP)
_STROKE_MODES = (pdfium.FPDF_TEXTRENDERMODE_STROKE, pdfium.FPDF_TEXTRENDERMODE_STROKE_CLIP)

_OUTLINED_MODES = (
    pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE,
    pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE_CLIP,
)
_MIN_ITALIC_SHEAR = 0.1  # The tangent of the slant that simulates an italic.


class TextStyle(NamedTuple):
    """The font and colour of a text object; see the same fields of `EmbeddedText`."""

    declared_name: str
    is_font_embedded: bool
    colour: str
    is_stroked: bool = False  #: Whether an outline in the fill colour simulates a bold.
    is_skewed: bool = False  #: Whether a shear simulates an italic.

    @property
    def rgb(self) -> RealArray:
        """The 8-bit channels of `colour`."""
        return np.array(list(bytes.fromhex(self.colour[1:])), np.float64)


class PlacedCharacter(NamedTuple):
    """A character positioned in image pixels. Points and vectors are complex numbers, x + yj."""

    text: str
    follows_space: bool
    text_object: pdfium.FPDF_PAGEOBJECT
    style: TextStyle
    origin: complex  #: The glyph's origin on the baseline.
    direction: complex  #: The unit vector in the writing direction.
    up_vector: complex  #: One em long, perpendicular to the baseline.
    width: float
    box: Box
    width_scale: float  #: The ratio of the horizontal scale to the vertical one.
    advance: float  #: The glyph's advance width in ems, or 0 if it is unknown.
    text_position: complex  #: `origin`, in the text space of `text_object`.

    @property
    def is_cjk(self) -> bool:
        """Whether the character is Chinese, Japanese or Korean."""
        return unicodedata.east_asian_width(self.text) in ("W", "F")

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and columns of `box` in an image."""
        return get_box_slices(self.box)


def get_box_slices(box: Box) -> tuple[slice, slice]:
    """Return the rows and columns of `box`, which may extend beyond an image."""
    x0, y0, x1, y1 = (max(coordinate, 0) for coordinate in box)
    return slice(y0, y1), slice(x0, x1)


def compute_bounding_box(first: complex, second: complex) -> Box:
    """Return the pixels that the rectangle between two opposite corners touches."""
    x0, x1 = sorted((first.real, second.real))
    y0, y1 = sorted((first.imag, second.imag))
    return math.floor(x0), math.floor(y0), math.floor(x1) + 1, math.floor(y1) + 1


def get_text_style(text_object: pdfium.FPDF_PAGEOBJECT) -> TextStyle | None:
    """Return the style of `text_object`, or None if it is invisible or its font has no name."""
    font = pdfium.FPDFTextObj_GetFont(text_object)
    mode = pdfium.FPDFTextObj_GetTextRenderMode(text_object)
    if mode in _INVISIBLE_MODES or not (declared_name := get_declared_name(font)):
        return None
    fill, stroke = ([ctypes.c_uint() for _ in "rgba"] for _ in range(2))
    pdfium.FPDFPageObj_GetFillColor(text_object, *fill)
    pdfium.FPDFPageObj_GetStrokeColor(text_object, *stroke)
    fill_colour, stroke_colour = (
        "#" + bytes(channel.value for channel in channels[:3]).hex() for channels in (fill, stroke)
    )
    return TextStyle(
        declared_name,
        pdfium.FPDFFont_GetIsEmbedded(font) == 1,
        stroke_colour if mode in _STROKE_MODES else fill_colour,
        is_stroked=mode in _OUTLINED_MODES and stroke_colour == fill_colour,
    )


def read_placed_characters(
    text_page: pypdfium2.PdfTextPage, pixel_transform: PointArray, original_names: Mapping[int, str]
) -> Iterator[PlacedCharacter]:
    """Yield the characters of `text_page` that have a style and an em size above one pixel.

    `pixel_transform` is the 3×2 matrix that maps page coordinates (x, y, 1) to image pixels.
    `original_names` overrides the names of fonts, by address.
    """
    advances: dict[tuple[int, str], float] = {}
    x_axis, y_axis, offset = (complex(x, y) for x, y in pixel_transform)
    x, y, left, right, bottom, top = (ctypes.c_double() for _ in range(6))
    matrix, previous_address, style, direction, up_vector = pdfium.FS_MATRIX(), 0, None, 0j, 0j
    for index, text, text_object, follows_space in iterate_characters(text_page):
        if get_address(text_object) != previous_address:
            previous_address, style = get_address(text_object), get_text_style(text_object)
            pdfium.FPDFText_GetMatrix(text_page, index, matrix)  # Includes enclosing forms.
            font_size = pdfium.FPDFText_GetFontSize(text_page, index)
            x_unit = matrix.a * x_axis + matrix.b * y_axis
            direction = font_size * x_unit / (abs(font_size * x_unit) or 1)
            y_vector = font_size * (matrix.c * x_axis + matrix.d * y_axis) * direction.conjugate()
            up_vector = 1j * direction * y_vector.imag
            text_origin = offset + matrix.e * x_axis + matrix.f * y_axis
            font = pdfium.FPDFTextObj_GetFont(text_object)
            style = style and style._replace(
                declared_name=original_names.get(get_address(font), style.declared_name),
                is_skewed=y_vector.real > _MIN_ITALIC_SHEAR * abs(y_vector.imag),
            )
        if not style or not abs(up_vector) > 1:
            continue
        pdfium.FPDFText_GetCharOrigin(text_page, index, x, y)
        pdfium.FPDFText_GetCharBox(text_page, index, left, right, bottom, top)
        origin = offset + x.value * x_axis + y.value * y_axis
        top_left = offset + left.value * x_axis + top.value * y_axis
        bottom_right = offset + right.value * x_axis + bottom.value * y_axis
        if not math.isfinite(abs(origin + top_left + bottom_right + up_vector)):
            continue
        # At any rotation, the centre of the box is half a width from the origin along the baseline.
        width = max(0, ((top_left + bottom_right - 2 * origin) / direction).real)
        if (key := (get_address(font), text)) not in advances:
            advances[key] = _get_advance(font, text)
        yield PlacedCharacter(
            text,
            follows_space,
            text_object,
            style,
            origin,
            direction,
            up_vector,
            width,
            box=compute_bounding_box(top_left, bottom_right),
            width_scale=abs(font_size * x_unit / up_vector),
            advance=advances[key],
            text_position=(origin - text_origin) / x_unit,
        )


def _get_advance(font: pdfium.FPDF_FONT, character: str) -> float:
    """Return the advance width of `character` in ems, or 0 if it is unknown."""
    advance = ctypes.c_float()
    if character != UNKNOWN:
        pdfium.FPDFFont_GetGlyphWidth(font, ord(character), 1, advance)
    return advance.value
