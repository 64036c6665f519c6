"""The strip: a rectified line of text at a fixed size, which is the encoder's input.

Lengths are in strip pixels.
"""

import cv2
import numpy as np

from fontid.utils.arrays import FloatArray, ImageArray, RealArray

HEIGHT = 40
SIZE = 27.0  #: The height of capitals and ascenders above the baseline.
BASELINE = 30.0  #: Measured from the top.
MARGIN = 8  #: The background to the left of the line.
COLUMN_WIDTH = 4  #: The encoder's stride: the width of one output column.
RECTIFIER_HEIGHT = 32  #: The height of the loose crop that is the rectifier's input.

#: A floor on the local variance, relative to its maximum, so that noise is not amplified where the
#: strip has no text.
MIN_RELATIVE_VARIANCE = 0.15


def standardise(grey: ImageArray) -> FloatArray:
    """Normalise the 2D `grey` to zero mean and unit variance in a window four heights wide.

    This removes uneven illumination.
    """
    image = grey.astype(np.float32)
    window = (4 * len(image) + 1, 1)
    image -= cv2.blur(cv2.reduce(image, 0, cv2.REDUCE_AVG), window)
    variance = cv2.blur(cv2.reduce(image * image, 0, cv2.REDUCE_AVG), window)
    image /= np.sqrt(np.maximum(variance, MIN_RELATIVE_VARIANCE * variance.max()) + 1e-3)
    return np.asarray(image)


def compute_column_coverage(starts: RealArray, ends: RealArray, column_count: int) -> FloatArray:
    """Return the fraction of each encoder column that each of N spans covers.

    `starts` and `ends` have shape (N,), in pixels. The result has shape (N, `column_count`).
    """
    edges = np.arange(column_count, dtype=np.float32)
    left, right = (np.asarray(x, np.float32)[:, None] / COLUMN_WIDTH for x in (starts, ends))
    return np.asarray(np.maximum(np.minimum(right, edges + 1) - np.maximum(left, edges), 0))
