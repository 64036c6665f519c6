"""Glyph outlines, in FreeType's representation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fontid.utils.arrays import FloatArray

CONIC, ON, CUBIC = 0, 1, 2  #: Point tags: quadratic control, on-curve, cubic control.
DEFAULT_SPACE_WIDTH = 0.27  #: In ems, for a face without a space glyph.


class Outline(NamedTuple):
    """Closed contours, filled by the non-zero rule. Lengths are in ems, with y upwards."""

    points: FloatArray  #: Shape (point_count, 2), from the glyph origin on the baseline.
    tags: NDArray[np.uint8]  #: Shape (point_count,).
    ends: NDArray[np.int64]  #: The index of each contour's last point.
    advance: float
