"""Extracting glyph outlines from a font program embedded in a PDF.

PDFium resolves a character to the glyph that the PDF renders, but for a missing character it
returns the missing-glyph box or a glyph of a fallback font. Its paths are therefore used only to
identify glyphs in the font program, whose outlines are read with FreeType.
"""

import ctypes
import io
import statistics
import unicodedata
from collections.abc import Iterable
from functools import cached_property

import freetype
import numpy as np
import pypdfium2.raw as pdfium
from numpy.typing import NDArray

from fontid.typefaces.font import FreeTypeFace
from fontid.typefaces.outlines import ON, Outline
from fontid.utils.arrays import PointArray

_PIXELS_PER_EM = 64  # PDFium loads outlines at this size; using it too gives the same rounding.
_UNITS_PER_EM = _PIXELS_PER_EM * 64  # FreeType coordinates are 26.6 fixed point.
_POINT_TOLERANCE = 0.002  # In ems.
_MAX_POINTS = 2000
_MAX_BOX_MARGIN = 0.15  # In ems, between a glyph's control box and its on-curve points.
_MAX_CANDIDATE_GLYPHS = 20
_MIN_MATCHED_POINT_FRACTION = 0.8  # Of an outline's on-curve points.
_DEFAULT_CAP_HEIGHT = 0.7  # In ems.
_CAPITAL_HEIGHT_RATIO = 0.93  # Of the cap height; a taller x-height letter is a capital.
_UNHINTED_LOAD_FLAGS = freetype.FT_LOAD_NO_HINTING | freetype.FT_LOAD_NO_BITMAP
_LATIN_GREEK_CYRILLIC = (range(0x21, 0x250), range(0x370, 0x530), range(0x1E00, 0x2027))
#: The characters whose outlines are extracted.
REQUESTED_CHARACTERS = frozenset(
    chr(code_point)
    for block in _LATIN_GREEK_CYRILLIC
    for code_point in block
    if code_point < 0x7F or unicodedata.category(chr(code_point))[0] in "LNP"
)
_X_HEIGHT_LETTERS, _ASCENDER_LETTERS = "acemnorsuvwxzgpqy", "bdhkl"


def get_glyph_path_points(font: pdfium.FPDF_FONT, letter: str) -> PointArray:
    """Return the segment endpoints of PDFium's path for `letter` in `font`: (count, 2), in ems."""
    path = pdfium.FPDFFont_GetGlyphPath(font, ord(letter), 1)
    segment_count = pdfium.FPDFGlyphPath_CountGlyphSegments(path) if path else 0
    x, y, points, control_count = ctypes.c_float(), ctypes.c_float(), [], 0
    for index in range(segment_count if segment_count <= 3 * _MAX_POINTS else 0):
        segment = pdfium.FPDFGlyphPath_GetGlyphPathSegment(path, index)
        # A cubic curve is three segments: two control points and the endpoint.
        is_curve = pdfium.FPDFPathSegment_GetType(segment) == pdfium.FPDF_SEGMENT_BEZIERTO
        control_count = (control_count + 1) % 3 if is_curve else 0
        if not control_count:
            pdfium.FPDFPathSegment_GetPoint(segment, x, y)
            points.append((x.value, y.value))
    return np.array(points, np.float32).reshape(-1, 2)


def get_font_program(font: pdfium.FPDF_FONT) -> bytes:
    """Return the embedded font file of `font`, or b"" if it is not embedded."""
    size = ctypes.c_size_t()
    if pdfium.FPDFFont_GetIsEmbedded(font) != 1:  # PDFium would return a fallback font's data.
        return b""
    pdfium.FPDFFont_GetFontData(font, None, 0, size)
    data = (ctypes.c_uint8 * size.value)()
    pdfium.FPDFFont_GetFontData(font, data, size.value, size)
    return bytes(data)


def extract_outlines(program: bytes, path_points: dict[str, PointArray]) -> dict[str, Outline]:
    """Return the outlines in the font file `program`, by letter.

    `path_points` has the result of `get_glyph_path_points` for each letter that the text uses.
    """
    try:
        reader = _GlyphReader(program)
    except freetype.FT_Exception:
        return {}
    used = {
        letter: outline
        for letter, points in path_points.items()
        if (outline := reader.find_outline(points, letter))
    }
    mapped = {
        letter: outline
        for letter in REQUESTED_CHARACTERS
        if (outline := reader.get_mapped_outline(letter))
    }
    # The character map also has letters that the text does not use, but some subsets fill it with
    # arbitrary codes. It is used only if it is consistent with the majority of the used letters.
    matches = [
        any(is_same_outline(outline, mapped[c]) for c in (letter, letter.upper()) if c in mapped)
        for letter, outline in used.items()
        if letter in mapped or letter.upper() in mapped
    ]
    if sum(matches) <= len(matches) / 2:
        mapped = {}
    unmapped = {
        letter: outline
        for letter, outline in used.items()
        if letter not in mapped
        and not any(is_same_outline(outline, other) for other in mapped.values())
    }
    return dict(sorted((_correct_case(unmapped, mapped) | mapped).items()))


def is_same_outline(first: Outline, second: Outline) -> bool:
    """Return whether `first` and `second` have the same points, within a rounding tolerance."""
    return first.points.shape == second.points.shape and bool(
        np.abs(first.points - second.points).max() < _POINT_TOLERANCE
    )


def _correct_case(unmapped: dict[str, Outline], mapped: dict[str, Outline]) -> dict[str, Outline]:
    """Return `unmapped`, with lowercase letters of cap height relabelled as capitals.

    All-caps text maps capital glyphs to lowercase characters. `mapped` contributes to the
    estimate of the cap height.
    """
    tops = {
        letter: float(outline.points[:, 1].max()) for letter, outline in (unmapped | mapped).items()
    }

    def get_median_top(letters: Iterable[str]) -> float:
        return statistics.median([tops[letter] for letter in letters if letter in tops] or [0])

    cap_height = (
        get_median_top(filter(str.isupper, tops))
        or get_median_top(_ASCENDER_LETTERS)
        or _DEFAULT_CAP_HEIGHT
    )
    threshold = _CAPITAL_HEIGHT_RATIO * cap_height
    x_height_letters = [letter for letter in _X_HEIGHT_LETTERS if letter in unmapped]
    mislabelled = [letter for letter in x_height_letters if tops[letter] > threshold]
    if not mislabelled:
        return unmapped
    is_all_caps = mislabelled == x_height_letters
    unchanged, capitals = {}, {}
    for letter, outline in unmapped.items():
        if not letter.islower() or tops[letter] <= threshold:
            unchanged[letter] = outline
        # In a mixed-case subset, a letter with an ascender is ambiguous and is omitted.
        elif (letter in mislabelled or is_all_caps) and letter.upper() in REQUESTED_CHARACTERS:
            capitals[letter.upper()] = outline
    return capitals | unchanged


class _GlyphReader:
    """Reads outlines from the font file `program` with FreeType."""

    def __init__(self, program: bytes) -> None:
        self._face = FreeTypeFace(io.BytesIO(program))
        self._face.set_pixel_sizes(0, _PIXELS_PER_EM)
        self._notdef_outline = self._read_outline(0)

    def get_mapped_outline(self, letter: str) -> Outline | None:
        """Look up `letter` in the Unicode character map, which FreeType selects if it exists."""
        glyph_id = self._face.get_char_index(ord(letter))
        return self._read_defined_outline(glyph_id) if glyph_id else None

    def find_outline(self, points: PointArray, letter: str) -> Outline | None:
        """Return the outline through `points`, trying the glyph mapped to `letter` first."""
        if not len(points):
            return None
        if (outline := self.get_mapped_outline(letter)) and _matches_points(outline, points):
            return outline
        # A control box includes the control points, so it may be slightly larger than the curve.
        margins = (np.r_[points.min(0), points.max(0)] - self._control_boxes) * [1, 1, -1, -1]
        candidates = np.flatnonzero(
            (margins.min(1) > -_POINT_TOLERANCE) & (margins.max(1) < _MAX_BOX_MARGIN)
        )
        order = np.argsort(margins[candidates].sum(1), kind="stable")
        for glyph_id in candidates[order][:_MAX_CANDIDATE_GLYPHS]:
            outline = self._read_defined_outline(int(glyph_id))
            if outline and _matches_points(outline, points):
                return outline
        return None

    @cached_property
    def _control_boxes(self) -> NDArray[np.float64]:
        """Shape (glyph_count, 4): x_min, y_min, x_max and y_max in ems."""
        boxes = np.zeros((self._face.num_glyphs, 4))
        for glyph_id in range(len(boxes)):
            if self._load_glyph(glyph_id):
                box = self._face.glyph.outline.get_cbox()
                boxes[glyph_id] = box.xMin, box.yMin, box.xMax, box.yMax
        return boxes / _UNITS_PER_EM

    def _load_glyph(self, glyph_id: int) -> bool:
        """Load `glyph_id` into the glyph slot, and return whether it has a usable outline."""
        try:
            self._face.load_glyph(glyph_id, _UNHINTED_LOAD_FLAGS)
        except freetype.FT_Exception:  # A subset has unassigned glyph IDs.
            return False
        return bool(2 < self._face.glyph.outline.n_points <= _MAX_POINTS)

    def _read_defined_outline(self, glyph_id: int) -> Outline | None:
        """Return the outline of `glyph_id`, unless it is a copy of the missing-glyph box."""
        outline = self._read_outline(glyph_id)
        if outline and self._notdef_outline and is_same_outline(outline, self._notdef_outline):
            return None
        return outline

    def _read_outline(self, glyph_id: int) -> Outline | None:
        if not self._load_glyph(glyph_id):
            return None
        slot = self._face.glyph
        points = np.array(slot.outline.points, np.float32) / np.float32(_UNITS_PER_EM)
        # An advance of 0 was dropped by subsetting: assume equal side bearings.
        advance = slot.advance.x / _UNITS_PER_EM or points[:, 0].max() + max(points[:, 0].min(), 0)
        tags = np.array(slot.outline.tags, np.uint8) & np.uint8(3)
        return Outline(points, tags, np.array(slot.outline.contours, np.int64), float(advance))


def _matches_points(outline: Outline, points: PointArray) -> bool:
    """Return whether `points` are the on-curve points of `outline`, including implied midpoints."""
    is_on_curve = outline.tags == ON
    on_curve_count = is_on_curve.sum()
    contours = np.split(outline.points, outline.ends[:-1] + 1)
    midpoints = np.concatenate([(contour + np.roll(contour, 1, 0)) / 2 for contour in contours])
    endpoints = np.concatenate([outline.points[is_on_curve], midpoints])
    is_match = np.abs(points[:, None] - endpoints).max(2) < _POINT_TOLERANCE
    matched_count = is_match[:, :on_curve_count].any(0).sum()
    return bool(
        is_match.any(1).all() and matched_count >= _MIN_MATCHED_POINT_FRACTION * on_curve_count
    )
