"""Rendering areas of a PDF page, and comparing the renderings."""

import math
from collections.abc import Callable, Iterable
from contextlib import closing

import cv2
import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

from fontid.io.image import Box
from fontid.utils.arrays import BoolArray, PointArray, Uint8Image

PIXEL_TOLERANCE = 6  #: The largest difference between 8-bit values that is ignored.

_MAX_PIXELS = 6_000_000
_MAX_SIDE = 20_000
_MAX_SCALE = 4  # Pixels per point.


class PageRenderer:
    """Renders a page at a fixed size, which is the original image that boxes refer to."""

    def __init__(self, page: pypdfium2.PdfPage, get_user_unit: Callable[[], float]) -> None:
        """`get_user_unit` returns the points per page unit. Only a small page needs it."""
        size = page.get_size()
        scale = min(math.sqrt(_MAX_PIXELS / math.prod(size)), _MAX_SIDE / max(size))
        if scale > _MAX_SCALE:
            scale = min(scale, _MAX_SCALE * max(1, get_user_unit()))
        self.page = page
        self.width, self.height = (math.ceil(side * scale) for side in size)

    def render_box(self, box: Box) -> Uint8Image:
        """Return the RGB pixels inside `box`, on a white background."""
        x0, y0, x1, y1 = box
        bitmap = pypdfium2.PdfBitmap.new_native(x1 - x0, y1 - y0, pdfium.FPDFBitmap_BGR)
        with closing(bitmap):
            pixels = bitmap.to_numpy()
            pixels[:] = 255
            viewport = -x0, -y0, self.width, self.height
            pdfium.FPDF_RenderPageBitmap(bitmap, self.page, *viewport, 0, pdfium.FPDF_ANNOT)
            return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8)

    def compute_pixel_transform(self, box: Box) -> PointArray:
        """Return the 3×2 matrix that maps page coordinates (x, y, 1) to pixels of `box`."""
        left, bottom, right, top = self.page.get_bbox()
        corners = [(left, top, 1), (right, top, 1), (right, bottom, 1), (left, bottom, 1)]
        page_corners = np.roll(corners, self.page.get_rotation() // 90, axis=0)
        pixel_corners = np.array([(0, 0), (self.width, 0), (self.width, self.height)]) - box[:2]
        return np.asarray(np.linalg.solve(page_corners[:3], pixel_corners), np.float64)


def set_visibility(objects: Iterable[pdfium.FPDF_PAGEOBJECT], is_visible: bool) -> None:
    """Include `objects` in later renderings of their page, or exclude them."""
    for item in objects:
        pdfium.FPDFPageObj_SetIsActive(item, is_visible)


def compute_difference_mask(first: Uint8Image, second: Uint8Image) -> BoolArray:
    """Return where any channel of two RGB images differs by more than `PIXEL_TOLERANCE`."""
    tolerance = np.full(3, float(PIXEL_TOLERANCE))
    return np.asarray(cv2.inRange(cv2.absdiff(first, second), np.zeros(3), tolerance) == 0)
