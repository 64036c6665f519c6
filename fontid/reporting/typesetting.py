"""Typesetting text from a glyph set, with DejaVu Sans as the fallback for missing glyphs."""

import unicodedata
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fontid.rendering.glyph_set import GlyphSet
from fontid.typefaces.face import Face
from fontid.typefaces.font import Font
from fontid.typefaces.letters import get_base_letter, get_canonical_letter
from fontid.typefaces.outlines import CONIC, CUBIC, ON, Outline
from fontid.typefaces.rasteriser import rasterise_outline
from fontid.utils.arrays import Uint8Image
from fontid.utils.files import get_bundled_directory

_SLASH, _BAR, _LONG_SLASH = "\u0337\u0335\u0338"
#: Letters with no Unicode decomposition: (stroke, x, y), as fractions of the bounding box.
_STROKES = {
    "ł": (_SLASH, 0.5, 0.5),
    "Ł": (_SLASH, 0.2, 0.5),
    "đ": (_BAR, 0.85, 0.85),
    "Đ": (_BAR, 0.12, 0.5),
    "ø": (_LONG_SLASH, 0.5, 0.5),
    "Ø": (_LONG_SLASH, 0.5, 0.5),
}
_HORN, _OGONEK = "\u031b", "\u0328"
_COMBINING_CLASS_ABOVE = 230
# In cap heights.
_HORN_OFFSET, _MARK_GAP, _MIN_DOT_BOTTOM = 0.12, 0.07, 0.5


class TypesetText(NamedTuple):
    """Positioned outlines, in units of the cap height. The leftmost point is at x = 0."""

    letters: list[list[Outline]]  #: For each letter, its base outline followed by its marks.
    width: float

    @property
    def outlines(self) -> list[Outline]:
        """The outlines of all the letters."""
        return [outline for letter in self.letters for outline in letter]


@cache
def _get_fallback_outline(character: str) -> Outline | None:
    font = _load_fallback_font()
    glyph = font.shaper.get_nominal_glyph(ord(character))
    outline = font.get_outline(glyph) if glyph else None
    return outline and _scale_outline(outline, 1 / font.letter_height)


@cache
def _load_fallback_font() -> Font:
    return Font(Face("DejaVu Sans", path=str(get_bundled_directory("fonts") / "DejaVuSans.ttf")))


def _scale_outline(outline: Outline, scale: float) -> Outline:
    return outline._replace(
        points=outline.points * np.float32(scale), advance=outline.advance * scale
    )


def translate_outline(outline: Outline, x: float, y: float = 0) -> Outline:
    """Return `outline` translated by (`x`, `y`), in its own units."""
    return outline._replace(points=outline.points + np.array([x, y], np.float32))


def _compose_cluster(glyph_set: GlyphSet, cluster: str) -> list[Outline]:
    """Return the outlines of a base character and its marks. The first has the advance."""
    base, marks = cluster[0], cluster[1:]
    base_outline = glyph_set.outlines.get(get_canonical_letter(base))
    if not base_outline or (get_base_letter(base) != base and base not in _STROKES):
        precomposed = _get_fallback_outline(unicodedata.normalize("NFC", cluster)[0])
        return [precomposed] if precomposed else []
    parts = [_scale_outline(base_outline, 1 / glyph_set.height)]
    has_mark_above = _COMBINING_CLASS_ABOVE in map(unicodedata.combining, marks)
    if get_canonical_letter(base) in "ij" and has_mark_above:
        parts = [_remove_dot(parts[0])]
    box_min, box_max = parts[0].points.min(0), parts[0].points.max(0)
    if base in _STROKES and (stroke := _get_fallback_outline(_STROKES[base][0])):
        anchor = box_min + (box_max - box_min) * _STROKES[base][1:]
        stroke_centre = (stroke.points.min(0) + stroke.points.max(0)) / 2
        parts.append(translate_outline(stroke, *(anchor - stroke_centre)))
    stack_top = box_max[1]
    for mark in marks:
        if not (outline := _get_fallback_outline(mark)):
            continue
        (left, bottom), (right, top) = outline.points.min(0), outline.points.max(0)
        x, y = (box_min[0] + box_max[0] - left - right) / 2, 0.0
        if mark == _HORN:
            x, y = box_max[0] - left - _HORN_OFFSET, box_max[1] - top + _HORN_OFFSET
        elif mark == _OGONEK:
            x = box_max[0] - right
        elif unicodedata.combining(mark) == _COMBINING_CLASS_ABOVE:
            y = stack_top + _MARK_GAP - bottom
            stack_top = top + y
        parts.append(translate_outline(outline, x, y))
    return parts


def _remove_dot(outline: Outline) -> Outline:
    """Remove the contours above the stem of an i or a j, unless there are no others."""
    contours = np.split(np.arange(len(outline.points)), outline.ends[:-1] + 1)
    stem_contours = [
        contour for contour in contours if outline.points[contour, 1].min() < _MIN_DOT_BOTTOM
    ] or contours
    point_indices = np.concatenate(stem_contours)
    ends = np.cumsum([len(contour) for contour in stem_contours]) - 1
    return Outline(
        outline.points[point_indices], outline.tags[point_indices], ends, outline.advance
    )


def typeset_text(
    glyph_set: GlyphSet, text: str, tracking_em: float = 0, stretch: float = 1
) -> TypesetText:
    """Typeset `text` from `glyph_set`, adding `tracking_em` and scaling the width by `stretch`.

    There is no kerning, because the index does not store it.
    """
    clusters: list[str] = []
    for character in unicodedata.normalize("NFD", text):
        if clusters and unicodedata.combining(character):
            clusters[-1] += character
        else:
            clusters.append(character)
    letters, x = [], 0.0
    for cluster in clusters:
        if parts := _compose_cluster(glyph_set, cluster):
            letters.append([translate_outline(part, x) for part in parts])
        x += parts[0].advance if parts else glyph_set.space / glyph_set.height
        x += tracking_em / glyph_set.height
    if not letters:
        return TypesetText([], 0)
    x_coordinates = np.concatenate([part.points[:, 0] for letter in letters for part in letter])
    left = float(x_coordinates.min())
    aligned = [[translate_outline(part, -left) for part in letter] for letter in letters]
    return stretch_text(TypesetText(aligned, float(np.ptp(x_coordinates))), stretch)


def stretch_text(text: TypesetText, factor: float) -> TypesetText:
    """Return `text` scaled horizontally by `factor`."""
    factors = np.array([factor, 1], np.float32)
    letters = [
        [part._replace(points=part.points * factors) for part in letter] for letter in text.letters
    ]
    return TypesetText(letters, text.width * factor)


def rasterise_text(
    text: TypesetText, height: int, size: float, baseline: int, margin: int
) -> Uint8Image:
    """Return `text` as a (`height`, width, 3) black-on-white image.

    `size` is the cap height, `baseline` its row, and `margin` the side padding, all in pixels.
    """
    canvas = np.zeros((height, int(text.width * size) + 2 * margin + 1), np.uint8)
    for outline in text.outlines:
        coverage, left, top = rasterise_outline(outline, size)
        coverage = coverage[max(0, top - baseline) :]
        target = canvas[max(0, baseline - top) :, margin + left :]
        target = target[: len(coverage), : coverage.shape[1]]
        np.maximum(target, coverage[: len(target), : target.shape[1]], out=target)
    return np.repeat(255 - canvas[..., None], 3, axis=2)


def format_svg_paths(text: TypesetText, size: float) -> list[str]:
    """Return SVG path data for each outline of `text`, at cap height `size` with the baseline at 0.

    The paths are separate because, in one path, a mark's winding could cancel a stem's.
    """
    paths = []
    for outline in text.outlines:
        coordinates = (outline.points * (size, -size)).round(1).tolist()
        points = [
            (complex(*point), tag)
            for point, tag in zip(coordinates, outline.tags.tolist(), strict=True)
        ]
        boundaries = pairwise([0, *(outline.ends + 1).tolist()])
        paths.append("".join(_format_contour(points[start:end]) for start, end in boundaries))
    return paths


def _format_contour(points: list[tuple[complex, int]]) -> str:
    """Return the SVG path data of a closed contour, given as (x + yj, FreeType tag) `points`."""
    explicit_points = []
    for (previous, previous_tag), (point, tag) in zip(points[-1:] + points, points, strict=False):
        if previous_tag == tag == CONIC:  # TrueType implies an on-curve point between two controls.
            explicit_points.append(((previous + point) / 2, ON))
        explicit_points.append((point, tag))
    start = next((index for index, (_, tag) in enumerate(explicit_points) if tag == ON), 0)
    segments, command = [], "M"
    for point, tag in explicit_points[start:] + explicit_points[: start + 1]:
        if command != " " and tag != ON:
            command = "C" if tag == CUBIC else "Q"
        segments.append(f"{command}{point.real:g} {point.imag:g}")
        command = "L" if tag == ON else " "
    return "".join(segments) + "Z"
