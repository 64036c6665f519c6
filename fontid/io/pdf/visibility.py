"""Deciding which glyphs of a PDF page are visible, from what the renderer draws.

A glyph is visible where the page differs from its rendering without text. Where text objects
overlap, that difference may be another object's, so each object's number is also rendered as its
colour, one bit per channel. That takes one rendering for each three bits of the object count.
"""

import ctypes
from collections.abc import Iterable, Sequence

import numpy as np
import pypdfium2.raw as pdfium
from numpy.typing import NDArray

from fontid.io.image import Box
from fontid.io.pdf.rendering import (
    PIXEL_TOLERANCE,
    PageRenderer,
    compute_difference_mask,
    set_visibility,
)
from fontid.io.pdf.text import PlacedCharacter, compute_bounding_box, get_box_slices
from fontid.typefaces.pdf_files import get_address
from fontid.utils.arrays import BoolArray, IndexArray, Uint8Image

_MIN_OVERLAP_FRACTION = 0.15  # Of a glyph's box. Adjacent glyphs overlap by less.
_MIN_VISIBLE_FRACTION = 0.4  # Of the width, and of the height, of a glyph's box.
_MIN_CHANGED_FRACTION = 0.9  # Of the pixels of a glyph with a pattern, whose colour is unknown.
_BOX_PADDING = 2  # The pixels that rounding adds to a side of a glyph's box.
_PLACEHOLDER = "H"
_PLACEHOLDER_SIZE = 0.7  # Its approximate width and height, in ems.


def substitute_missing_glyphs(
    characters: Sequence[PlacedCharacter],
) -> tuple[list[PlacedCharacter], bool]:
    """Draw placeholders for CJK text whose font is neither embedded nor installed.

    PDFium draws nothing for such text, so its visibility is that of the placeholders. Returns
    `characters` with the placeholders' boxes, and whether the page was changed.
    """
    groups: dict[int, list[PlacedCharacter]] = {}
    for character in characters:
        groups.setdefault(get_address(character.text_object), []).append(character)
    missing = {address for address, group in groups.items() if any(map(_is_glyph_missing, group))}
    for address in missing:
        _draw_placeholders(groups[address])
    return [
        character._replace(box=_get_placeholder_box(character))
        if get_address(character.text_object) in missing
        else character
        for character in characters
    ], bool(missing)


def _is_glyph_missing(character: PlacedCharacter) -> bool:
    x0, y0, x1, y1 = character.box
    is_box_empty = min(x1 - x0, y1 - y0) <= _BOX_PADDING
    return is_box_empty and not character.style.is_font_embedded and character.is_cjk


def _draw_placeholders(characters: Sequence[PlacedCharacter]) -> None:
    """Replace the text of the object of `characters` with a placeholder at each one's origin."""
    text_object, count = characters[0].text_object, len(characters)
    # The first character of an object is always at its origin, so a space comes first.
    text = ctypes.create_string_buffer(f" {_PLACEHOLDER * count}\0".encode("utf-16-le"))
    pdfium.FPDFText_SetText(text_object, ctypes.cast(text, pdfium.FPDF_WIDESTRING))
    offsets = [character.text_position.real for character in characters]
    pdfium.FPDFText_SetPositions(text_object, (ctypes.c_float * count)(*offsets), count)


def _get_placeholder_box(character: PlacedCharacter) -> Box:
    right_vector = abs(character.up_vector) * character.width_scale * character.direction
    diagonal = _PLACEHOLDER_SIZE * (right_vector + character.up_vector)
    return compute_bounding_box(character.origin, character.origin + diagonal)


def select_visible_characters(
    characters: Sequence[PlacedCharacter],
    renderer: PageRenderer,
    box: Box,
    pixels: Uint8Image,
    background: Uint8Image,
) -> list[PlacedCharacter]:
    """Return the visible `characters` that are centred inside `box`.

    `pixels` and `background` are `box` rendered with and without text. The colours of the page's
    text objects are not restored.
    """
    text_mask = compute_difference_mask(pixels, background)
    height, width = text_mask.shape
    candidates = [
        character
        for character in characters
        for x0, y0, x1, y1 in [character.box]
        if 0 <= x0 + x1 < 2 * width and 0 <= y0 + y1 < 2 * height
        if _is_glyph_shown(character, text_mask[character.slices])
    ]
    if not (overlapping := _find_overlapping(candidates, text_mask.shape)):
        return candidates
    objects = {get_address(c.text_object): c.text_object for c in overlapping}
    numbers = {address: number for number, address in enumerate(objects, 1)}
    set_visibility((character.text_object for character in characters), True)
    owners = _render_object_numbers(list(objects.values()), renderer, box)

    def is_visible(character: PlacedCharacter) -> bool:
        if not (number := numbers.get(get_address(character.text_object))):
            return True
        slices = character.slices
        is_owned = owners[slices] == number
        if not _is_glyph_shown(character, is_owned & text_mask[slices]):
            return False
        # A glyph in the background's colour seems to change the pixels at other glyphs' edges.
        colour = character.style.rgb
        has_contrast = np.abs(background[slices][is_owned] - colour).max() > PIXEL_TOLERANCE
        return bool(has_contrast or text_mask[slices][is_owned].mean() > _MIN_CHANGED_FRACTION)

    return list(filter(is_visible, candidates))


def _is_glyph_shown(character: PlacedCharacter, mask: BoolArray) -> bool:
    """Return whether `mask`, of the box of `character`, has more than an edge of its glyph."""
    may_have_gaps = not character.text.isalnum() or character.is_cjk
    for axis in (0, 1):
        profile = mask.any(axis)
        if not len(indices := profile.nonzero()[0]):
            return False
        length = indices[-1] - indices[0] + 1 if may_have_gaps else len(indices)
        if length < _MIN_VISIBLE_FRACTION * (len(profile) - _BOX_PADDING):
            return False
    return True


def _find_overlapping(
    characters: Sequence[PlacedCharacter], shape: tuple[int, ...]
) -> list[PlacedCharacter]:
    """Return the `characters` whose box overlaps those of other text objects."""
    numbers: dict[int, int] = {}
    owners, is_shared = np.zeros(shape, np.int32), np.zeros(shape, bool)
    inner_slices = [
        get_box_slices((x0 + 1, y0 + 1, x1 - 1, y1 - 1))
        for x0, y0, x1, y1 in (c.box for c in characters)
    ]
    for character, slices in zip(characters, inner_slices, strict=True):
        number = numbers.setdefault(get_address(character.text_object), len(numbers) + 1)
        if (area := owners[slices]).any():
            is_shared[slices] |= (area != 0) & (area != number)
        area[:] = number
    return [
        character
        for character, slices in zip(characters, inner_slices, strict=True)
        if np.count_nonzero(is_shared[slices]) > _MIN_OVERLAP_FRACTION * is_shared[slices].size
    ]


def _render_object_numbers(
    objects: Sequence[pdfium.FPDF_PAGEOBJECT], renderer: PageRenderer, box: Box
) -> NDArray[np.int32]:
    """Return the 1-based number of the one of `objects` that dominates each pixel, or 0."""

    def render_bits(values: Iterable[int]) -> Uint8Image:
        for text_object, value in zip(objects, values, strict=False):
            _set_colour(text_object, [255 * (value >> bit & 1) for bit in range(3)])
        return renderer.render_box(box)

    black, white = (render_bits([value] * len(objects)) for value in (0, 0b111))
    indices = np.flatnonzero(compute_difference_mask(black, white))
    black = black.reshape(-1, 3)[indices]
    thresholds = np.maximum(_subtract_pixels(white, indices, black) // 2, PIXEL_TOLERANCE // 2)
    numbers = np.zeros(white.shape[:2], np.int32)
    for shift in range(0, len(objects).bit_length(), 3):
        rendered = render_bits(number >> shift for number in range(1, len(objects) + 1))
        bits = _subtract_pixels(rendered, indices, black) > thresholds
        numbers.flat[indices] += (bits @ np.array([1, 2, 4], np.int32)) << shift
    return numbers


def _subtract_pixels(
    image: Uint8Image, indices: IndexArray, pixels: Uint8Image
) -> NDArray[np.int16]:
    """Return the absolute differences between `image` at the flat `indices` and `pixels`."""
    return np.asarray(np.abs(image.reshape(-1, 3)[indices].astype(np.int16) - pixels), np.int16)


def _set_colour(text_object: pdfium.FPDF_PAGEOBJECT, rgb: Sequence[int]) -> None:
    """Set the fill and stroke colours of `text_object`, keeping their opacities."""
    for get_colour, set_colour in (
        (pdfium.FPDFPageObj_GetFillColor, pdfium.FPDFPageObj_SetFillColor),
        (pdfium.FPDFPageObj_GetStrokeColor, pdfium.FPDFPageObj_SetStrokeColor),
    ):
        channels = [ctypes.c_uint(255) for _ in "rgba"]
        get_colour(text_object, *channels)
        set_colour(text_object, *rgb, channels[3].value)
