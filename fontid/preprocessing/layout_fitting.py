"""Classifying the layout of a letter chain, and fitting the path that its letters follow."""

from enum import Enum
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fontid.preprocessing.letter_chain import LetterChain
from fontid.utils.arrays import IndexArray, PointArray, compute_percentile

# Lengths are in letter heights, unless stated otherwise.

# A background region is a glyph, whose counters were taken for letters, if it is both small and
# concave.
_MAX_GLYPH_EXTENT = 0.9  # As a fraction of the image's longer side.
_MAX_GLYPH_SOLIDITY = 0.88

# One or two large letters.
_MIN_LARGE_SIZE = 0.25  # As a fraction of the image's shorter side.
_MAX_LARGE_HEIGHT = 1.6  # Of their joint bounding box.
_MAX_LARGE_ASPECT_RATIO = 2.9
_MAX_LARGE_SOLIDITY = 0.97  # A more solid component is a panel, a ring or a counter.

# Arcs.
_MIN_ARC_LETTER_COUNT = 5
_MIN_SAGITTA = 0.45  # Ascenders alone can give a straight line a third.
_MAX_RADIAL_DEVIATION = 0.2  # The standard deviation of the letter centres from the circle.
_MIN_RADIUS = 1.5
_MAX_ARC_ANGLE = 6  # In radians; a larger angle is clamped when computing the sagitta.
_ARC_KNOT_COUNT = 120

# Columns of upright letters.
_MAX_COLUMN_COSINE = 0.15  # Of the angle between the chain and the x axis.
_HEIGHT_DEVIATION_TOLERANCE = 0.04  # How much more the heights may vary than the widths.
_MIN_DESCENDING_HEIGHT = 1.08  # A taller capital, such as Q or J, descends below the baseline.

# Straight lines.
_MIN_JOINED_WORD_WIDTH = 2  # Of a single component.
_MIN_STRAIGHT_COSINE = 0.7  # Of the angle between the chain and the x axis.
_MAX_LINE_DEVIATION = 0.25  # The standard deviation of the letter centres from the line.
_MIN_TILT_RISE = 0.3  # A smaller rise over the whole line may be caused by ascenders.
_END_MARGIN = 0.6

# Widely spaced letters.
_MIN_SPACED_GAP = 0.5  # The lower quartile of the gaps.
_CLOSED_GAP = 0.22  # The gap after the letters are moved together.

# Panels. A shear is the slope of a side edge, relative to the line's normal.
_MAX_PANEL_HEIGHT = 5  # The edge of a taller panel does not disturb detection.
_MIN_EDGE_OFFSET = 0.7  # Of a side edge from the centre, as a fraction of the half width.
_EDGE_HALF_HEIGHT = 0.27  # The fraction of a side that is fitted, above and below its middle.
_MIN_EDGE_ROW_COUNT = 6
_MIN_SHEAR, _MAX_SHEAR = 0.03, 0.5
_MAX_SHEAR_DIFFERENCE = 0.3  # Edges that diverge more are the sign's shape, not perspective.


class Layout(Enum):
    """The arrangement of the letters in a chain."""

    ARC = "arc"
    COLUMN = "column"  #: Upright letters, stacked vertically.
    SPACED = "spaced"  #: A straight line with wide tracking.
    LARGE = "large"  #: One or two large letters.
    PANEL = "panel"  #: A straight line on a background that is little taller than it.
    PLAIN = "plain"  #: Any other straight line.


class LayoutPath(NamedTuple):
    """The N knots of a centreline, in reading order. Lengths are in pixels of the chain."""

    layout: Layout
    distances: PointArray  #: Shape (N,): each knot's position along the dewarped line.
    points: PointArray  #: Shape (N, 2).
    normals: PointArray  #: Shape (N, 2): the offset for one pixel down the dewarped line.
    size: float  #: The letter height.
    removed_gap: float = 0  #: The length that is omitted between adjacent letters.


def fit_layout(chain: LetterChain) -> LayoutPath | None:
    """Return the layout and path of `chain`, or None if its components do not form a line."""
    centres, size = chain.centres, chain.size
    if _is_inside_glyph(chain):
        return None
    is_large = len(centres) < 3 and size > min(chain.labels.shape) * _MIN_LARGE_SIZE
    if is_large and (path := _fit_large_letters(chain)):
        return path
    if len(centres) < 2:
        is_joined_word = chain.boxes[0, 2] - chain.boxes[0, 0] > _MIN_JOINED_WORD_WIDTH * size
        if not is_joined_word:
            return None
        return _fit_straight_line(chain, centres[0], np.array([1.0, 0]), np.arange(1))
    centroid = centres.mean(0)
    direction = np.linalg.svd(centres - centroid, full_matrices=False)[2][0]
    direction *= np.copysign(1, direction[0])
    x, y = _project_points(centres, centroid, direction)
    may_be_arc = len(centres) >= _MIN_ARC_LETTER_COUNT and np.ptp(y) > _MIN_SAGITTA * size / 2
    if may_be_arc and (path := _fit_arc(chain, np.ptp(y))):
        return path
    if len(centres) > 2 and abs(direction[0]) < _MAX_COLUMN_COSINE:
        return _fit_column(chain)
    if y.std() > _MAX_LINE_DEVIATION * size or direction[0] < _MIN_STRAIGHT_COSINE:
        return None
    return _fit_straight_line(chain, centroid, direction, np.argsort(x))


def _project_points(points: PointArray, origin: PointArray, direction: PointArray) -> PointArray:
    """Return the (2, N) offsets of `points` from `origin`, along and across `direction`."""
    rotation = [[direction[0], -direction[1]], [direction[1], direction[0]]]
    return np.asarray(((points - origin) @ rotation).T)


def _is_inside_glyph(chain: LetterChain) -> bool:
    """Return whether the components are counters. A real background is large or convex."""
    background = chain.background_mask.view(np.uint8)
    if max(cv2.boundingRect(background)[2:]) > _MAX_GLYPH_EXTENT * max(background.shape):
        return False
    return _compute_solidity(background) < _MAX_GLYPH_SOLIDITY


def _compute_solidity(mask: NDArray[np.uint8]) -> float:
    """Return the area of `mask`, including its holes, divided by that of its convex hull."""
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull = cv2.convexHull(np.concatenate(contours))
    return sum(map(cv2.contourArea, contours)) / (cv2.contourArea(hull) + 1e-6)


def _fit_large_letters(chain: LetterChain) -> LayoutPath | None:
    (left, top), (right, bottom) = chain.boxes[:, :2].min(0), chain.boxes[:, 2:].max(0)
    size, y = bottom - top, (top + bottom) / 2
    if size > _MAX_LARGE_HEIGHT * chain.size or right - left > _MAX_LARGE_ASPECT_RATIO * size:
        return None
    if len(chain.boxes) == 1:
        mask = (chain.labels == chain.members[0]).view(np.uint8)
        if _compute_solidity(mask) > _MAX_LARGE_SOLIDITY:
            return None
    x = np.array([left - size, right + size])
    return LayoutPath(Layout.LARGE, x, np.c_[x, [y, y]], np.array([[0.0, 1]] * 2), size)


def _fit_arc(chain: LetterChain, observed_sagitta: float) -> LayoutPath | None:
    """Fit a circle to the letter centres, whose spread across their axis is `observed_sagitta`.

    As on a badge, text above the circle's centre reads clockwise, and text below it anticlockwise.
    """
    centres = chain.centres
    solution = np.linalg.lstsq(np.c_[2 * centres, np.ones(len(centres))], (centres**2).sum(1))[0]
    origin, offsets = solution[:2], centres - solution[:2]
    rows, columns = np.nonzero(np.isin(chain.labels, chain.members))
    pixel_radii = np.hypot(columns + 0.5 - origin[0], rows + 0.5 - origin[1])
    inner, outer = compute_percentile(pixel_radii, 2), compute_percentile(pixel_radii, 98)
    size, radius = outer - inner, (outer + inner) / 2
    angles = np.unwrap(np.arctan2(offsets[:, 0], -offsets[:, 1]))
    fitted_sagitta = radius * (1 - np.cos(min(np.ptp(angles), _MAX_ARC_ANGLE) / 2))
    if (
        min(observed_sagitta, fitted_sagitta) < _MIN_SAGITTA * size
        or np.hypot(*offsets.T).std() > _MAX_RADIAL_DEVIATION * size
        or radius < _MIN_RADIUS * size
    ):
        return None
    sign = np.copysign(1, np.cos((angles[0] + angles[-1]) / 2))
    # Each letter's angular span. Its pixels' angles are unwrapped around that of its centre.
    letter_spans = []
    for label, angle in zip(chain.members, angles, strict=True):
        in_letter = chain.labels[rows, columns] == label
        x, y = columns[in_letter] + 0.5 - origin[0], origin[1] - rows[in_letter] - 0.5
        relative_angles = np.arctan2(x, y) - angle
        pixel_angles = sign * (angle + (relative_angles + np.pi) % (2 * np.pi) - np.pi)
        letter_spans.append((pixel_angles.min(), pixel_angles.max()))
    spans = np.array(sorted(letter_spans))
    is_spaced = _is_widely_spaced(spans * radius, size)
    if is_spaced:
        knot_angles = spans
    else:
        margin = size / radius
        knot_angles = np.linspace(spans.min() - margin, spans.max() + margin, _ARC_KNOT_COUNT)
    radial_vectors = np.stack([np.sin(sign * knot_angles), -np.cos(sign * knot_angles)], axis=-1)
    points, normals = origin + radius * radial_vectors, -sign * radial_vectors
    if is_spaced:
        return _close_gaps(Layout.ARC, points, normals, size)
    return LayoutPath(Layout.ARC, knot_angles * radius, points, normals, size)


def _is_widely_spaced(spans: PointArray, size: float) -> bool:
    """`spans` has shape (N, 2): each letter's start and end along the line, in reading order."""
    gaps = spans[1:, 0] - spans[:-1, 1]
    return len(gaps) > 1 and compute_percentile(gaps, 25) > _MIN_SPACED_GAP * size


def _close_gaps(
    layout: Layout, endpoints: PointArray, normals: PointArray, size: float
) -> LayoutPath:
    """Return a path that skips the gaps between letters.

    `endpoints` has shape (N, 2, 2): each letter's left and right point, in reading order.
    `normals` broadcasts to that shape.
    """
    normals = np.broadcast_to(normals, endpoints.shape).reshape(-1, 2)
    margins = np.tile([-_CLOSED_GAP / 2, _CLOSED_GAP / 2], len(endpoints))
    margins[[0, -1]] = -_END_MARGIN, _END_MARGIN
    points = endpoints.reshape(-1, 2) + normals[:, ::-1] * (1, -1) * size * margins[:, None]
    lengths = np.hypot(*np.diff(points, axis=0).T)
    removed_gap = 0 if layout is Layout.COLUMN else compute_percentile(lengths[1::2], 45)
    lengths[1::2] = 1e-6  # The segments between letters take no width in the dewarped line.
    return LayoutPath(layout, np.r_[0, lengths.cumsum()], points, normals, size, removed_gap)


def _fit_column(chain: LetterChain) -> LayoutPath | None:
    """Return None for a line rotated by 90°, whose boxes vary in height instead of in width."""
    boxes = chain.boxes[np.argsort(chain.boxes[:, 1])]
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    size = compute_percentile(heights)
    height_deviation = compute_percentile(np.abs(heights - size))
    width_deviation = compute_percentile(np.abs(widths - compute_percentile(widths)))
    if height_deviation > width_deviation + _HEIGHT_DEVIATION_TOLERANCE * size:
        return None
    y = boxes[:, 1] + np.where(heights > _MIN_DESCENDING_HEIGHT * size, size, heights) / 2
    endpoints = np.stack([np.c_[boxes[:, 0], y], np.c_[boxes[:, 2], y]], axis=1)
    return _close_gaps(Layout.COLUMN, endpoints, np.array([0.0, 1]), size)


def _fit_straight_line(
    chain: LetterChain, centroid: PointArray, direction: PointArray, order: IndexArray
) -> LayoutPath:
    """Fit a line through `centroid` along the unit `direction`; `order` is the reading order."""
    boxes, size = chain.boxes[order], chain.size
    if abs(direction[1]) * np.ptp(chain.centres[:, 0]) < _MIN_TILT_RISE * size or len(boxes) < 3:
        direction = np.array([1.0, 0])
    normal = np.array([-direction[1], direction[0]])
    spans = (boxes[:, [0, 2]] - centroid[0]) / direction[0]
    if _is_widely_spaced(spans, size):
        return _close_gaps(Layout.SPACED, centroid + spans[..., None] * direction, normal, size)
    width, height = cv2.boundingRect(chain.background_mask.view(np.uint8))[2:]
    fills_image = (height, width) == chain.background_mask.shape
    distances = np.array([spans.min() - _END_MARGIN * size, spans.max() + _END_MARGIN * size])
    points = centroid + distances[:, None] * direction
    if fills_image or height - abs(direction[1]) * width > _MAX_PANEL_HEIGHT * size:
        return LayoutPath(Layout.PLAIN, distances, points, np.array([normal, normal]), size)
    normals = normal + _estimate_panel_shears(chain, centroid, direction)[:, None] * direction
    return LayoutPath(Layout.PANEL, distances, points, normals, size)


def _estimate_panel_shears(
    chain: LetterChain, centroid: PointArray, direction: PointArray
) -> PointArray:
    """Return the shear of a panel's left and right edges, which perspective gives its letters too.

    Both are 0 if the panel touches the image border, or if its edges do not indicate perspective.
    """
    mask = chain.background_mask
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    outline = max(contours, key=len)[:, 0]
    if (outline.min(0) == 0).any() or (outline.max(0) + 1 == mask.shape[::-1]).any():
        return np.zeros(2)
    x, y = _project_points(outline.astype(float), centroid, direction)
    shears = []
    for on_side in (x < _MIN_EDGE_OFFSET * x.min(), x > _MIN_EDGE_OFFSET * x.max()):
        top, bottom = y[on_side].min(initial=0), y[on_side].max(initial=0)
        on_edge = on_side & (np.abs(y - (top + bottom) / 2) < _EDGE_HALF_HEIGHT * (bottom - top))
        has_enough_rows = np.unique(y[on_edge]).size >= _MIN_EDGE_ROW_COUNT
        shears.append(np.polyfit(y[on_edge], x[on_edge], 1)[0] if has_enough_rows else 0)
    is_perspective = (
        _MIN_SHEAR < max(map(abs, shears)) < _MAX_SHEAR
        and abs(shears[0] - shears[1]) < _MAX_SHEAR_DIFFERENCE
    )
    return np.array(shears, float) if is_perspective else np.zeros(2)
