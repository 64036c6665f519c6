"""Tracing a glyph bitmap into an outline."""

import cv2
import numpy as np
from numpy.typing import NDArray

from fontid.typefaces.outlines import ON, Outline

_UPSAMPLING_SCALE = 4
# Below half of 255, because a contour passes through the centres of the boundary pixels, which
# shrinks the shape.
_COVERAGE_THRESHOLD = 100


def trace_outline(
    coverage: NDArray[np.uint8],
    left: float,
    top: float,
    advance: float,
    pixels_per_em: float,
    tolerance: float = 0.25,
) -> Outline | None:
    """Approximate the edges of `coverage`, shape (height, width), to within `tolerance` pixels.

    `left` and `top` are the bitmap's offsets from the glyph origin, y upwards. They and `advance`
    are in pixels, and `pixels_per_em` converts them to ems. Returns None for a blank bitmap.
    """
    if not coverage.size:
        return None
    scale = _UPSAMPLING_SCALE
    upsampled = cv2.resize(
        np.pad(coverage, 1), None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR
    )
    mask = (upsampled > min(_COVERAGE_THRESHOLD, int(coverage.max()) // 2)).view(np.uint8)
    contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    polygons = [cv2.approxPolyDP(contour, tolerance * scale, True)[:, 0] for contour in contours]
    if not (polygons := [polygon for polygon in polygons if len(polygon) > 2]):
        return None
    points = (np.concatenate(polygons) + 0.5) / scale - 1
    return Outline(
        ((points * (1, -1) + (left, top)) / pixels_per_em).astype(np.float32),
        np.full(len(points), ON, np.uint8),
        np.cumsum([len(polygon) for polygon in polygons]) - 1,
        advance / pixels_per_em,
    )
