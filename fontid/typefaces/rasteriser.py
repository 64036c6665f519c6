"""Thread-safe rasterisation of an outline with FreeType, without a font."""

import ctypes

import freetype
import numpy as np
from numpy.typing import NDArray

from fontid.typefaces.outlines import Outline

_LIBRARY = freetype.get_handle()


def rasterise_outline(outline: Outline, pixels_per_em: float) -> tuple[NDArray[np.uint8], int, int]:
    """Rasterise `outline` at `pixels_per_em`.

    Returns the coverage, shape (height, width), and the offsets in pixels of its left and top
    edges from the glyph origin, y upwards.
    """
    points = outline.points * pixels_per_em
    bottom_left = np.floor(points.min(0))
    width, height = np.maximum(np.ceil(points.max(0)) - bottom_left, 1).astype(int).tolist()
    coverage = np.zeros((height, width), np.uint8)
    coordinates = np.rint((points - bottom_left) * 64).astype(ctypes.c_long)  # 26.6 fixed point.
    tags, ends = np.ascontiguousarray(outline.tags), outline.ends.astype(np.int16)
    freetype_outline = freetype.FT_Outline(
        len(ends),
        len(coordinates),
        ctypes.cast(coordinates.ctypes.data, ctypes.POINTER(freetype.FT_Vector)),
        ctypes.cast(tags.ctypes.data, ctypes.POINTER(ctypes.c_ubyte)),
        ctypes.cast(ends.ctypes.data, ctypes.POINTER(ctypes.c_short)),
    )
    buffer = ctypes.cast(coverage.ctypes.data, ctypes.POINTER(ctypes.c_ubyte))
    bitmap = freetype.FT_Bitmap(height, width, width, buffer, 256, freetype.FT_PIXEL_MODE_GRAY)
    # FreeType validates the outline first, and leaves the bitmap blank if it is invalid.
    freetype.FT_Outline_Get_Bitmap(_LIBRARY, ctypes.byref(freetype_outline), ctypes.byref(bitmap))
    return coverage, int(bottom_left[0]), int(bottom_left[1]) + height
