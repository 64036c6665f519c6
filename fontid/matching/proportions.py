"""The boxes of a line's letters, compared with a face's metrics. This needs no outlines."""

from typing import NamedTuple

import cv2
import numpy as np

from fontid.catalogue.index import FaceIndex
from fontid.inference.alignment import CharacterSpan
from fontid.inference.embeddings import ADVANCE, AREA, HEIGHT, WIDTH
from fontid.preprocessing import strips
from fontid.preprocessing.rectification import TextLine
from fontid.utils.arrays import FloatArray, IndexArray, compute_percentile

_SCALE = 2  # Of the measured view, relative to the strip.
_SIZE = _SCALE * strips.SIZE
_MIN_COVERAGE = 0.25  # Of a component's pixels.
# A component is a span's letter within these limits, in line heights.
_MAX_CENTRE_OFFSET, _MAX_WIDTH_DIFFERENCE, _MIN_HEIGHT, _MAX_HEIGHT = 0.25, 0.4, 0.4, 1.5
_DOTTED_LETTERS = "ij"
_MAX_LETTER_ERROR = 6  # In hundredths of the line's size.


class LetterMeasurements(NamedTuple):
    """Lengths are in hundredths of the line's size, as in the index's metrics."""

    centres: FloatArray  #: Of every span.
    isolated: IndexArray  #: The spans whose letters touch no other, and so were measured.
    sizes: FloatArray  #: Their HEIGHT, WIDTH and AREA, (isolated, 3).

    @property
    def is_joined(self) -> bool:
        """Whether too few letters are isolated to compare."""
        return len(self.isolated) < max(2, len(self.centres) / 3)


def _render_coverage(line: TextLine) -> FloatArray:
    height, baseline = _SCALE * (strips.HEIGHT + 8), _SCALE * (strips.BASELINE + 4)
    grey = line.render_view(height, _SIZE, baseline, _SCALE * strips.MARGIN)
    foreground, background = (compute_percentile(grey[::2, ::2], percent) for percent in (2.5, 70))
    coverage = (background - grey) / (background - foreground + 1e-6)
    return np.asarray(np.clip(coverage, 0, 1), np.float32)


def _measure_extent(profile: FloatArray) -> float:
    """Return the length between the edges, each at half of its own peak, as hairlines are faint."""
    values, margins = profile.tolist(), []
    for run in (values, values[::-1]):
        start = next((i for i, value in enumerate(run) if value > 0.2), 0)
        threshold = max(run[start : start + 4]) / 2
        edge = next(i for i, value in enumerate(run) if value >= threshold)
        previous = run[edge - 1] if edge else 0
        margins.append(edge - 0.5 + (threshold - previous) / (run[edge] - previous + 1e-6))
    return float(len(profile) - sum(margins))


def measure_letters(line: TextLine, spans: list[CharacterSpan]) -> LetterMeasurements:
    """Measure each of `spans` whose letter is one connected component of `line`."""
    coverage = _render_coverage(line)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        (coverage > _MIN_COVERAGE).view(np.uint8)
    )
    boxes = np.asarray(stats, np.intp)
    starts, ends = _SCALE * np.array([span[1:3] for span in spans], float).reshape(-1, 2).T
    centres, box_centres = (starts + ends) / 2, boxes[:, 0] + boxes[:, 2] / 2
    is_match = np.abs(box_centres - centres[:, None]) < _MAX_CENTRE_OFFSET * _SIZE
    is_match &= np.abs(boxes[:, 2] - (ends - starts)[:, None]) < _MAX_WIDTH_DIFFERENCE * _SIZE
    is_match &= (boxes[:, 3] > _MIN_HEIGHT * _SIZE) & (boxes[:, 3] < _MAX_HEIGHT * _SIZE)
    isolated, sizes = [], []
    for span_index in np.flatnonzero(is_match.sum(1) == 1):
        if (letter := spans[span_index].letter).isalnum() and letter not in _DOTTED_LETTERS:
            x, y, width, height, _ = boxes[label := is_match[span_index].argmax()]
            window = np.s_[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2]
            mask = cv2.dilate((labels[window] == label).view(np.uint8), np.ones((3, 3), np.uint8))
            glyph = np.multiply(coverage[window], mask, dtype=np.float32)
            centres[span_index] = box_centres[label]
            isolated.append(span_index)
            extents = _measure_extent(glyph.max(1)), _measure_extent(glyph.max(0))
            sizes.append([*extents, 2 * glyph.sum() / _SIZE])
    scaled_sizes = np.array(sizes, np.float32).reshape(-1, 3) * np.float32(100 / _SIZE)
    scaled_centres = (centres * 100 / _SIZE).astype(np.float32)
    return LetterMeasurements(scaled_centres, np.array(isolated, np.intp), scaled_sizes)


def get_span_metrics(index: FaceIndex, faces: IndexArray, spans: list[CharacterSpan]) -> FloatArray:
    """Return the metrics of each span's letter in each face, of shape (faces, spans, 4)."""
    letters = [index.letters.index(span.letter) for span in spans]
    return index.get_metrics(faces)[:, letters].astype(np.float32)


def compute_log_ratios(measurements: LetterMeasurements, metrics: FloatArray) -> FloatArray:
    """Return the log of each isolated letter's height, width and area over each face's.

    The shape is (faces, isolated, 3), with NaN where a face lacks the letter.
    """
    metrics = metrics[:, measurements.isolated]
    sizes = np.maximum(metrics[..., [HEIGHT, WIDTH, AREA]], 1)
    sizes = np.where(metrics[..., [ADVANCE]] > 0, sizes, np.nan)
    return np.asarray(np.log(np.maximum(measurements.sizes, 1) / sizes), np.float32)


def compute_proportion_errors(measurements: LetterMeasurements, metrics: FloatArray) -> FloatArray:
    """Return each face's log error in the letters' boxes, after fitting one height and one width.

    A face that has under half of the letters gets the median error.
    """
    ratios = compute_log_ratios(measurements, metrics)[..., :2]
    has_letter = ~np.isnan(ratios[..., :1])
    ratios, counts = np.where(has_letter, ratios, 0), has_letter.sum((1, 2))
    mean_ratios = ratios.sum(1, keepdims=True) / np.maximum(counts, 1)[:, None, None]
    # Errors are lengths and not ratios, since a narrow letter's width is relatively less certain.
    errors = np.abs(ratios - mean_ratios) * measurements.sizes[:, :2]
    totals = (np.minimum(errors, _MAX_LETTER_ERROR) * has_letter).sum((1, 2))
    log_errors = np.log(totals / np.maximum(2 * counts - 2, 1) + 0.5)
    is_comparable = counts >= max(2, len(measurements.isolated) / 2)
    default = compute_percentile(log_errors[is_comparable]) if is_comparable.any() else 0
    return np.asarray(np.where(is_comparable, log_errors, default))
