"""A sequence of connected components that may be the letters of one line."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fontid.utils.arrays import BoolArray, IndexArray, PointArray, compute_percentile

_SIZE_PERCENTILE = 70
# Ratios of a component's width to its height.
_MAX_LETTER_ASPECT_RATIO = 1.15  # A wider component may be several touching letters.
_MAX_COUNTED_ASPECT_RATIO = 1.4  # Further width does not add to its size.


@dataclass(frozen=True)
class LetterChain:
    """N components in chain order. Lengths are in pixels of `labels`, which may be downscaled."""

    boxes: PointArray  #: Shape (N, 4): each component's `x0, y0, x1, y1`.
    members: IndexArray  #: Shape (N,): each component's value in `labels`.
    labels: NDArray[np.int32]  #: Shape (height, width): each pixel's component; 0 is background.
    background_mask: BoolArray  #: The connected background region that surrounds the letters.
    scale: float  #: Pixels of `labels` per image pixel.

    @property
    def centres(self) -> PointArray:
        """The centres of `boxes`, of shape (N, 2)."""
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    @cached_property
    def size(self) -> float:
        """The typical size of the larger letters."""
        return compute_percentile(compute_letter_sizes(self.boxes), _SIZE_PERCENTILE)


def compute_letter_sizes(boxes: PointArray) -> PointArray:
    """Return the letter size in each of the (N, 4) `boxes`, in their units.

    It is the longer side, since a letter may be rotated. For a box that is wide enough to hold
    touching letters, it is the geometric mean of the height and the capped width.
    """
    width, height = (boxes[:, 2:] - boxes[:, :2]).T
    wide_sizes = np.sqrt(height * np.minimum(width, _MAX_COUNTED_ASPECT_RATIO * height))
    is_single_letter = width < _MAX_LETTER_ASPECT_RATIO * height
    return np.asarray(np.where(is_single_letter, np.maximum(width, height), wide_sizes))
