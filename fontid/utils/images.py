"""Resizing and border statistics of image arrays."""

from typing import cast

import cv2
import numpy as np

from fontid.utils.arrays import ImageArray, ImageArrayT


def resize_image(pixels: ImageArrayT, width: int, height: int) -> ImageArrayT:
    """Resample `pixels` to `width` by `height` pixels without aliasing."""
    # Halving first is several times faster than one step with a non-integer ratio.
    while pixels.shape[1] >= 4 * width and pixels.shape[0] >= 4 * height:
        halved = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        pixels = cast(ImageArrayT, halved)
    interpolation = cv2.INTER_AREA if height < len(pixels) else cv2.INTER_CUBIC
    return cast(ImageArrayT, cv2.resize(pixels, (width, height), interpolation=interpolation))


def get_border_colour(pixels: ImageArray) -> list[float]:
    """Return the per-channel median of the border of `pixels`, shape (height, width, channels)."""
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    return list(map(float, np.sort(border, axis=0)[len(border) // 2]))
