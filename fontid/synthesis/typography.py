"""Variations on the typesetting of a rendered line, as in logos, titles and signs.

Each function returns a new line whose spans match its glyphs. Parameters are sampled from `rng`.
"""

import math
from random import Random

import cv2
import numpy as np

from fontid.rendering.lines import RenderedLine, compose_line

_TIGHTENING_RANGE = 0.02, 0.09  # Per letter, in letter heights.
_MIN_ADVANCE = 2  # Pixels.
_MIN_TONE = 0.35
_SMALL_CAPITAL_RATIO_RANGE = 0.66, 0.88  # The height relative to an initial's.
_MAX_SMALL_CAPITAL_WIDENING, _MAX_SMALL_CAPITAL_EMBOLDENING = 1.12, 0.7
_SINGLE_INITIAL_PROBABILITY = 0.3
_JITTER_SIGMA = 0.025  # In letter heights.


def tighten_tracking(line: RenderedLine, rng: Random) -> RenderedLine:
    """Move the letters of the left-to-right `line` together, so that they may touch."""
    step = rng.uniform(*_TIGHTENING_RANGE) * line.size
    glyphs = [
        glyph._replace(
            x=glyph.x - round(step * index),
            start=glyph.start - step * index,
            advance=max(_MIN_ADVANCE, glyph.advance - step),
        )
        for index, (_, letter_glyphs) in enumerate(line.group_letters())
        for glyph in letter_glyphs
    ]
    return compose_line(glyphs, line.text, line.size)


def vary_letter_tones(line: RenderedLine, rng: Random) -> RenderedLine:
    """Give each letter of `line` its own intensity, like a word in several colours."""
    tones = [rng.uniform(_MIN_TONE, 1) for _ in line.text]
    glyphs = [
        glyph._replace(coverage=(glyph.coverage * tones[glyph.cluster]).astype(np.uint8))
        for glyph in line.glyphs
    ]
    return compose_line(glyphs, line.text, line.size)


def jitter_glyphs(line: RenderedLine, rng: Random) -> RenderedLine:
    """Offset each glyph randomly, as in a line that was reassembled from an arc or a column."""
    glyphs = []
    for glyph in line.glyphs:
        dx, dy = (round(rng.gauss(0, _JITTER_SIGMA) * line.size) for _ in "xy")
        glyphs.append(glyph._replace(x=glyph.x + dx, y=glyph.y + dy, start=glyph.start + dx))
    return compose_line(glyphs, line.text, line.size)


def enlarge_initials(line: RenderedLine, rng: Random) -> tuple[RenderedLine, float]:
    """Set `line`, which is in capitals, as small capitals with larger initials.

    The new line's `size` is anywhere between the two heights, as the rectifier's estimate may be.
    Also return the logarithm of the small capitals' height relative to that `size`.
    """
    initial_scale = 1 / rng.uniform(*_SMALL_CAPITAL_RATIO_RANGE)
    has_single_initial = rng.random() < _SINGLE_INITIAL_PROBABILITY
    # Designed small capitals are wider and heavier than scaled ones.
    widening = rng.uniform(1, _MAX_SMALL_CAPITAL_WIDENING)
    emboldening = rng.choice([0, rng.uniform(0, _MAX_SMALL_CAPITAL_EMBOLDENING)])
    glyphs, shift = [], 0.0
    for glyph in line.glyphs:
        starts_word = line.text[glyph.cluster - 1] == " "
        is_initial = glyph.cluster == 0 or (starts_word and not has_single_initial)
        x_scale, y_scale = (initial_scale, initial_scale) if is_initial else (widening, 1)
        coverage = glyph.coverage
        if coverage.size:
            alpha = 0 if is_initial else emboldening
            dilated = cv2.dilate(coverage, np.ones((2, 3)))
            blended = cv2.addWeighted(coverage, 1 - alpha, dilated, alpha, 0)
            coverage = np.asarray(cv2.resize(blended, None, fx=x_scale, fy=y_scale), np.uint8)
        glyphs.append(
            glyph._replace(
                coverage=coverage,
                x=round(glyph.start + shift + (glyph.x - glyph.start) * x_scale),
                y=round(glyph.y * y_scale),
                start=glyph.start + shift,
                advance=glyph.advance * x_scale,
            )
        )
        shift += glyph.advance * (x_scale - 1)
    size_scale = initial_scale ** rng.choice([0, 1, rng.random()])
    return compose_line(glyphs, line.text, line.size * size_scale), -math.log(size_scale)
