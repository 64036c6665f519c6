"""Array type aliases, and a fast percentile for inner loops."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Uint8Image = NDArray[np.uint8]  #: Shape (height, width) or (height, width, channels).
ByteArray = NDArray[np.uint8]
FloatArray = NDArray[np.float32]
BoolArray = NDArray[np.bool_]
IndexArray = NDArray[np.intp]
RealArray = NDArray[np.floating[Any]]  #: Single or double precision.
PointArray = RealArray  #: Shape (..., 2), in (x, y) order.
#: An image of any dtype, as OpenCV returns it.
ImageArray = NDArray[np.integer[Any] | np.floating[Any]]
ArrayDict = dict[str, NDArray[Any]]  #: Arrays of any dtype by name, as in a safetensors file.
ImageArrayT = TypeVar("ImageArrayT", bound=ImageArray)


def compute_percentile(values: ImageArray, percent: float = 50) -> float:
    """Return the `percent` (0 to 100) percentile of `values`, with linear interpolation.

    Equivalent to `np.percentile`, which is ten times slower on small arrays.
    """
    sorted_values = np.sort(values, axis=None)
    index, fraction = divmod((len(sorted_values) - 1) * percent / 100, 1)
    lower, upper = sorted_values[int(index)], sorted_values[int(index) + (fraction > 0)]
    return float(lower) * (1 - fraction) + float(upper) * fraction
