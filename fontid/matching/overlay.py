"""Fitting a candidate face's own letters to a line, one by one.

Each letter first slides to its best position. One least-squares fit then absorbs what changes an
image but not its font: subpixel shifts, size, stretch, slant, blur and ink spread.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from fontid.inference.alignment import CharacterSpan
from fontid.preprocessing import strips
from fontid.preprocessing.rectification import TextLine
from fontid.rendering.glyph_set import GlyphSet
from fontid.utils.arrays import (
    BoolArray,
    FloatArray,
    ImageArray,
    PointArray,
    RealArray,
    compute_percentile,
)

# The geometry of the fitted view, and how far a letter may slide in it, in pixels.
SIZE, _HEIGHT, _BASELINE, _MARGIN = 36, 56, 42, 40
_MAX_SHIFT_X, _MAX_SHIFT_Y = 6, 2
_MAX_LETTERS, _MIN_LETTER_PROBABILITY = 18, 0.3
_BLUR_SIGMA = 1.1
_MAX_LETTER_GAP = 6  # A wider gap between two spans is a word space.
_SHIFT_TERMS, _SHARED_TERMS = slice(2), slice(2, None)


class _Span(NamedTuple):
    """A letter of the line, with its columns in the fitted view."""

    letter: str
    start: float
    end: float


class _PlacedLetter(NamedTuple):
    """A candidate's letter at the position where it fits the line best."""

    coverage: FloatArray
    x: int
    y: int
    origin: float
    advance: float
    span: _Span


class OverlayFit(NamedTuple):
    """Both values are smaller for a better match."""

    residual: float  #: The log of the fraction of the line's variance that is unexplained.
    spacing: float  #: The log of the mean deviation of the gaps from the candidate's, in pixels.


class Overlay:
    """The foreground coverage of `line`, whose letters are at `spans` in its strip."""

    def __init__(self, line: TextLine, spans: Sequence[CharacterSpan]) -> None:
        scale = SIZE / strips.SIZE
        self._spans = [
            _Span(span.letter, *((x - strips.MARGIN) * scale + _MARGIN for x in span[1:3]))
            for span in spans
            if span.probability > _MIN_LETTER_PROBABILITY
        ][:_MAX_LETTERS]
        if not self._spans:
            return
        width = 2 * int(self._spans[-1].end / 2) + _MARGIN
        grey = line.render_view(_HEIGHT, SIZE, _BASELINE, _MARGIN)[:, :width]
        blurred = cv2.GaussianBlur(grey, (0, 0), _BLUR_SIGMA)
        # The smoothed local maximum is the background's level under uneven lighting.
        darkness = cv2.blur(cv2.dilate(blurred, np.ones((25, 25))), (45, 45)) - blurred
        contrast = cv2.blur(cv2.dilate(darkness.max(0, keepdims=True), np.ones((1, 61))), (91, 1))
        self._coverage = darkness / np.maximum(contrast, 0.3 * contrast.max() + 1e-6)

    def fit_glyph_set(self, glyph_set: GlyphSet) -> OverlayFit:
        """Return how well the letters of `glyph_set` explain the line; zeros if none is in it."""
        if not (letters := self._position_letters(glyph_set)):
            return OverlayFit(0, 0)
        rendered = np.zeros_like(self._coverage)
        is_letter_column = np.zeros(rendered.shape[1], bool)
        for coverage, x, y, _, _, span in letters:
            target = rendered[y : y + len(coverage), x : x + coverage.shape[1]]
            np.maximum(target, coverage, out=target)
            is_letter_column[max(0, int(span.start)) : int(span.end)] = True
        if not is_letter_column[::2].any():
            return OverlayFit(0, 0)
        centres = np.array([letter.x + letter.coverage.shape[1] / 2 for letter in letters])
        blurred = cv2.GaussianBlur(rendered, (0, 0), _BLUR_SIGMA)
        residual, shifts = self._solve_least_squares(blurred, centres, is_letter_column)
        origins, advances, starts, ends = np.array(
            [(letter.origin, letter.advance, *letter.span[1:]) for letter in letters]
        ).T
        gaps = (np.diff(origins + shifts) - advances[:-1])[starts[1:] - ends[:-1] < _MAX_LETTER_GAP]
        if len(gaps) < 2:
            return OverlayFit(residual, 0)
        deviations = np.minimum(np.abs(gaps - compute_percentile(gaps)), 2)
        return OverlayFit(residual, float(np.log(deviations.mean() + 0.2)))

    def _position_letters(self, glyph_set: GlyphSet) -> list[_PlacedLetter]:
        letters = []
        glyphs = glyph_set.rasterise_glyphs("".join(span.letter for span in self._spans), SIZE)
        for span in self._spans:
            if not (glyph := glyphs.get(span.letter)):
                continue
            glyph_top = _BASELINE + glyph.top
            top = max(glyph_top, _MAX_SHIFT_Y)
            rows = slice(top - glyph_top, max(0, _HEIGHT - _MAX_SHIFT_Y - glyph_top))
            coverage = np.multiply(glyph.coverage[rows], 1 / 255, dtype=np.float32)
            height, width = coverage.shape
            x = round((span.start + span.end - glyph.advance) / 2) + glyph.left - _MAX_SHIFT_X
            y = top - _MAX_SHIFT_Y
            window = self._coverage[y : y + height + 2 * _MAX_SHIFT_Y]
            window = window[:, max(x, 0) : x + width + 2 * _MAX_SHIFT_X]
            if x < 0 or not coverage.size or window.shape[1] < width:
                continue
            views = np.lib.stride_tricks.sliding_window_view(window, coverage.shape)
            dy, dx = divmod(int(np.einsum("abij,ij->ab", views, coverage).argmax()), views.shape[1])
            origin = x + dx - glyph.left
            letters.append(_PlacedLetter(coverage, x + dx, y + dy, origin, glyph.advance, span))
        return letters

    def _solve_least_squares(
        self, rendered: ImageArray, centres: PointArray, is_letter_column: BoolArray
    ) -> tuple[float, RealArray]:
        """Fit the line with `rendered` and its first-order changes, at every other pixel.

        Returns the log of the unexplained variance, and each letter's horizontal shift in pixels.
        """
        columns = np.flatnonzero(is_letter_column[::2]) * 2
        dx, dy = (cv2.Sobel(rendered, -1, *order, ksize=1) for order in ((1, 0), (0, 1)))
        blurred = cv2.GaussianBlur(rendered, (0, 0), 1.6)
        rendered, dx, dy, blurred, target = (
            image[2:-2:2, columns] for image in (rendered, dx, dy, blurred, self._coverage)
        )
        letter_indices = np.abs(columns[:, None] - centres).argmin(1)
        x = (columns - centres[letter_indices]).astype(np.float32) / SIZE
        y = np.linspace(-0.7, 0.7, len(rendered), dtype=np.float32)[:, None]
        shared_terms = [
            rendered,  # Contrast.
            np.ones_like(rendered),  # Brightness.
            blurred - rendered,  # Blur.
            rendered * (1 - rendered),  # Gamma.
            np.abs(dx),  # Ink spread, in each direction.
            np.abs(dy),
            y * dy,  # Height, width and slant.
            x * dx,
            y * dx,
        ]
        # Each letter also has its own two shifts. The last term is the target.
        terms = np.stack([dx, dy, *shared_terms, target], axis=2).transpose(1, 0, 2)
        count, membership = terms.shape[2], letter_indices == np.arange(len(centres))[:, None]
        column_grams = (terms.transpose(0, 2, 1) @ terms).reshape(len(columns), -1)
        grams = (membership.astype(np.float32) @ column_grams).reshape(-1, count, count)
        grams = grams.astype(float)
        # The Schur complement eliminates the shifts, and leaves a small system for the rest.
        coupling = grams[:, _SHIFT_TERMS, _SHARED_TERMS]
        solved = np.linalg.solve(grams[:, _SHIFT_TERMS, _SHIFT_TERMS] + 0.3 * np.eye(2), coupling)
        reduced = grams[:, _SHARED_TERMS, _SHARED_TERMS].sum(0)
        reduced -= np.einsum("lka,lkb->ab", coupling, solved)
        normal, moments, target_energy = reduced[:-1, :-1], reduced[:-1, -1], reduced[-1, -1]
        coefficients = np.linalg.solve(normal + 0.05 * np.eye(len(shared_terms)), moments)
        unexplained = (target_energy - coefficients @ moments) / (target.var() * target.size + 1e-6)
        shifts = 2 * (solved[:, 0] @ np.r_[coefficients, -1]) / max(coefficients[0], 0.3)
        return math.log(max(unexplained, 0) + 0.002), np.clip(shifts, -1.5, 1.5)
