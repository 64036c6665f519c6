"""Compositing glyph bitmaps into a line of text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fontid.utils.arrays import Uint8Image


class PlacedGlyph(NamedTuple):
    """A glyph bitmap and its position in a line, in pixels; y is downwards from the baseline."""

    coverage: Uint8Image
    x: int  #: Of the bitmap's left edge.
    y: int  #: Of the bitmap's top edge.
    cluster: int  #: The index in the text of its first character.
    start: float  #: The x coordinate of the glyph origin.
    advance: float


@dataclass
class RenderedLine:
    """A rendered line of text, cropped to its bounding box. Lengths are in pixels."""

    coverage: Uint8Image  #: Shape (height, width); 0 is background and 255 is foreground.
    text: str
    size: float  #: The height of capitals and ascenders above the baseline.
    baseline: int  #: The baseline's row in `coverage`.
    left: int  #: The x coordinate in the line of the first column of `coverage`.
    glyphs: Sequence[PlacedGlyph]

    def group_letters(self) -> list[tuple[str, list[PlacedGlyph]]]:
        """Return the text and glyphs of each cluster (letter, ligature or syllable), in order."""
        clusters: dict[int, list[PlacedGlyph]] = {}
        for glyph in self.glyphs:
            clusters.setdefault(glyph.cluster, []).append(glyph)
        starts = sorted(clusters)
        ends = [*starts[1:], len(self.text)]
        return [
            (self.text[start:end].rstrip(), clusters[start])
            for start, end in zip(starts, ends, strict=True)
        ]

    def get_spans(self) -> list[tuple[str, float, float]]:
        """Return the text of each cluster, and the start and end columns of its advance."""
        return [
            (text, first.start - self.left, first.start + first.advance - self.left)
            for text, (first, *_) in self.group_letters()
        ]

    def get_boxes(self) -> list[tuple[str, tuple[int, int, int, int]]]:
        """Return the text of each cluster, and its (left, top, right, bottom) in `coverage`."""
        return [
            (text, (x0 - self.left, y0 + self.baseline, x1 - self.left, y1 + self.baseline))
            for text, glyphs in self.group_letters()
            for x0, y0, x1, y1 in [_compute_bounds(glyphs)]
        ]


def _compute_bounds(glyphs: Sequence[PlacedGlyph]) -> tuple[int, int, int, int]:
    if len(glyphs) == 1:
        coverage, x, y = glyphs[0][:3]
        return x, y, x + coverage.shape[1], y + coverage.shape[0]
    return (
        min([glyph.x for glyph in glyphs]),
        min([glyph.y for glyph in glyphs]),
        max([glyph.x + glyph.coverage.shape[1] for glyph in glyphs]),
        max([glyph.y + glyph.coverage.shape[0] for glyph in glyphs]),
    )


def compose_line(glyphs: Sequence[PlacedGlyph], text: str, size: float) -> RenderedLine:
    """Composite the non-empty `glyphs` of `text`, whose cap height is `size` pixels."""
    left, top, right, bottom = _compute_bounds(glyphs)
    canvas = np.zeros((bottom - top, right - left), np.uint8)
    for coverage, x, y, *_ in glyphs:
        height, width = coverage.shape
        region = canvas[y - top : y - top + height, x - left : x - left + width]
        np.maximum(region, coverage, out=region)
    return RenderedLine(canvas, text, size, -top, left, glyphs)
