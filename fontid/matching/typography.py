"""How to set a line in a face so that it matches the image: size, tracking, width and colours."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from fontid.catalogue.index import FaceIndex
from fontid.inference.embeddings import ADVANCE, AREA, WIDTH
from fontid.io.image import expand_corners
from fontid.matching.matches import Setting
from fontid.matching.proportions import compute_log_ratios, get_span_metrics
from fontid.matching.scoring import EncodedLine
from fontid.preprocessing.rectification import TextLine
from fontid.utils.arrays import ImageArray, IndexArray, RealArray, compute_percentile

_MIN_WIDTH_SCALING = 0.06  # A smaller difference in width comes from the image or from the cut.
_MIN_JOINED_WIDTH_SCALING = 0.15  # Likewise for joined letters, whose height is not measured.
_MAX_LOG_HEIGHT_RATIO = 0.25  # A letter beyond this is mismeasured.
_MAX_GAP_DEVIATION = 12  # In hundredths of the size. Kerning and spaces move a few pairs further.
_MAX_WEIGHT_OFFSET = 90  # Blur and ink spread change the area too, so the weight stays this near.
_COLOUR_WINDOW = 4  # Line heights on each side of the centre; they show the colours well enough.


class _LineMetrics(NamedTuple):
    """A line's letters relative to a face's."""

    size: float  #: The face's cap height, in the image's pixels.
    width_ratio: float
    area_ratio: float = 1  #: At equal width and height.
    tracking: float = 0  #: In cap heights.


def estimate_setting(
    line: EncodedLine, index: FaceIndex, face_index: int
) -> tuple[Setting, dict[str, float]]:
    """Return the setting of `line` in the face `face_index`, and that face's fitted axis values.

    `font_px` is in the pixels in which the line was detected.
    """
    metrics, cap_height = _measure_line(line, index, face_index), float(index.heights[face_index])
    axes, width_scale = _interpolate_axes(index, face_index, metrics)
    width_scale = width_scale if abs(width_scale - 1) > _MIN_WIDTH_SCALING else 1.0
    tracking = round(metrics.tracking * cap_height / width_scale, 3) + 0.0  # Never -0.0.
    font_px, colours = float(metrics.size / cap_height), _estimate_colours(line.line)
    return Setting(font_px, tracking, round(width_scale, 2), *colours), axes


def _measure_line(line: EncodedLine, index: FaceIndex, face_index: int) -> _LineMetrics:
    """Measure the isolated letters; or, if the letters are joined, the distances between spans."""
    spans, size, stretch = line.encoding.spans, line.line.size, line.line.stretch
    if not index.has_metrics:
        return _LineMetrics(size, stretch)
    measurements, metrics = (
        line.measurements,
        get_span_metrics(index, np.array([face_index]), spans),
    )
    advances = metrics[0, :, ADVANCE]
    is_pair = np.diff([span.word_index for span in spans]) == 0
    is_pair &= advances[1:] * advances[:-1] > 0
    pitches = np.diff(measurements.centres)[is_pair] * stretch
    face_pitches = (advances[1:] + advances[:-1])[is_pair] / 2
    ratios = compute_log_ratios(measurements, metrics)[0]
    ratios = ratios[np.abs(ratios[:, 0]) < _MAX_LOG_HEIGHT_RATIO]
    if measurements.is_joined or len(ratios) < 2:  # Joined letters have no tracking.
        # A given text that is far too long for its line can put every span at one position.
        is_measurable = len(pitches) > 3 and pitches.sum() > 0
        length = float(pitches.sum() / face_pitches.sum()) if is_measurable else stretch
        is_scaled = abs(length - 1) >= _MIN_JOINED_WIDTH_SCALING
        return _LineMetrics(size, length) if is_scaled else _LineMetrics(size * length, 1)
    height, width, area = (math.exp(compute_percentile(column)) for column in ratios.T)
    area_ratio, width = area / (width * height), width * stretch
    width_ratio = width / height
    if abs(width_ratio - 1) <= _MIN_WIDTH_SCALING:  # Hinting moves heights, and ink spread widths.
        height = width = (height * width) ** 0.5
    gaps, tracking = pitches - face_pitches * width, 0.0
    if len(gaps) > 1:
        median = compute_percentile(gaps)
        clipped = np.clip(gaps, median - _MAX_GAP_DEVIATION, median + _MAX_GAP_DEVIATION)
        tracking = float(clipped.mean()) / 100
    tracking += line.line.centreline.removed_gap / size
    return _LineMetrics(size * height, width_ratio, area_ratio, tracking / height)


def _interpolate_axes(
    index: FaceIndex, face_index: int, metrics: _LineMetrics
) -> tuple[dict[str, float], float]:
    """Return the axis values that fit `metrics`, and the width ratio that remains."""
    face = index.get_face(face_index)
    axes, width_ratio = face.axis_values, metrics.width_ratio
    if not axes or not index.has_metrics:
        return axes, width_ratio
    is_sibling = (index.family_ids == index.family_ids[face_index]) & (index.italic == face.italic)
    siblings = np.flatnonzero(is_sibling)

    def sum_metric(faces: IndexArray, metric: int) -> RealArray:
        """Return a metric summed over the letters of each of `faces`, relative to the face's."""
        totals = index.get_metrics(np.r_[face_index, faces])[..., metric].sum(1, dtype=float)
        return np.asarray(totals[1:] / (totals[0] + 1e-9))

    def interpolate(ratio: float, ratios: RealArray, values: ImageArray) -> float:
        order = np.argsort(ratios)
        return float(np.interp(ratio, ratios[order], values[order]))

    weights = siblings[index.series_ids[siblings] == index.series_ids[face_index]]
    if "wght" in axes and len(weights) > 1:
        densities = sum_metric(weights, AREA) / sum_metric(weights, WIDTH)
        offset = interpolate(metrics.area_ratio, densities, index.weight[weights]) - face.weight
        offset = min(max(offset, -_MAX_WEIGHT_OFFSET), _MAX_WEIGHT_OFFSET)
        axes["wght"] = 10 * round((face.weight + offset) / 10)
    is_other_width = (index.width[siblings] != face.width) | (siblings == face_index)
    widths = siblings[(index.weight[siblings] == face.weight) & is_other_width]
    if "wdth" in axes and len(widths) > 1:
        ratios = sum_metric(widths, WIDTH)
        axes["wdth"] = round(interpolate(width_ratio, ratios, index.width[widths]))
        width_ratio /= float(np.clip(width_ratio, ratios.min(), ratios.max()))
    return axes, width_ratio


def _estimate_colours(line: TextLine) -> tuple[str, str]:
    """Return the foreground and background colours of `line`, as `#1d3557`."""
    corners = expand_corners(line.corners, 0.2, 0.2)
    radius = round(_COLOUR_WINDOW * line.size * line.scale) + 4
    x, y = np.clip(corners.mean(0).astype(int), 0, np.array(line.grey.shape[::-1]) - 1)
    left, top = max(x - radius, 0), max(y - radius, 0)
    grey, colour = (
        image[top : y + radius, left : x + radius] for image in (line.grey, line.colour)
    )
    mask = np.zeros(grey.shape, np.uint8)
    cv2.fillConvexPoly(mask, (corners - [left, top]).round().astype(np.int32), [1])
    indices = np.flatnonzero(mask.view(bool) | (np.count_nonzero(mask) < 4))
    greys, colours = grey.take(indices), colour.reshape(-1, 3).take(indices, 0)
    is_background = greys >= compute_percentile(greys, 60)
    background = np.array(list(map(compute_percentile, colours.compress(is_background, 0).T)))
    background_grey = compute_percentile(greys[is_background])
    # The thinner the strokes, the fewer of their pixels have the pure foreground colour.
    dark_greys = greys[greys <= (background_grey + greys.min()) / 2]
    stroke_width = 2 * len(dark_greys) / (1 + np.count_nonzero(np.diff(greys <= dark_greys.max())))
    percent = min(max(7 * stroke_width - 12, 2), 30)
    contrast = compute_percentile(dark_greys, percent) - background_grey
    # JPEG smears the hue of thin strokes, so colour is regressed on grey with both blurred.
    grey_offsets = cv2.blur(grey, (7, 7)).take(indices) - background_grey
    blurred = cv2.blur(colour.astype(np.float32), (7, 7)).reshape(-1, 3).take(indices, 0)
    slope = grey_offsets @ (blurred - background) / (grey_offsets @ grey_offsets + 1e-6)
    return _format_colour(background + slope * contrast), _format_colour(background)


def _format_colour(rgb: ImageArray) -> str:
    return f"#{bytes(rgb.clip(0, 255).round().astype(np.uint8)).hex()}"
