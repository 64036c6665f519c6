"""Resampling a letter chain along its path into a straight line on a clean background."""

import cv2
import numpy as np

from fontid.preprocessing.centreline import Centreline
from fontid.preprocessing.layout_fitting import Layout, LayoutPath
from fontid.preprocessing.letter_chain import LetterChain
from fontid.preprocessing.rectification import TextLine, add_greyscale
from fontid.utils.arrays import BoolArray, ImageArray, PointArray, Uint8Image, compute_percentile
from fontid.utils.images import resize_image

_MAX_LETTER_HEIGHT = 72  # In patch pixels. Larger letters are downscaled.
_MAX_DIACRITIC_AREA = 0.5  # As a fraction of the median letter's area.
_MIN_DILATION_PIXELS = 1.5  # The radius by which the letter mask grows, in pixels of the chain.

# In letter heights.
_DILATION_RADIUS = 0.03
_PATCH_HALF_HEIGHT = 1.2
_BOX_HALF_HEIGHT, _BOX_MARGIN = 0.7, 0.1  # Of the returned corners.
_BAND_HALF_HEIGHT = 0.4  # A component outside this band belongs to another row of a column.


def dewarp_chain(pixels: Uint8Image, chain: LetterChain, path: LayoutPath) -> TextLine:
    """Resample the letters of `chain` from the RGB image `pixels` along `path`.

    Everything but the letters is replaced by the background colour. The line's corners enclose the
    letters loosely, like those from the detector.
    """
    scale = min(1.0, _MAX_LETTER_HEIGHT * chain.scale / path.size)  # From image to patch pixels.
    chain_to_patch_scale, size = scale / chain.scale, path.size * scale / chain.scale
    centreline = Centreline(
        columns=(path.distances - path.distances[0]) * chain_to_patch_scale,
        row=round(_PATCH_HALF_HEIGHT * size),
        points=path.points / chain.scale,
        normals=path.normals / scale,
        removed_gap=path.removed_gap / chain.scale,
    )
    patch_size = centreline.columns[-1], 2 * centreline.row
    x, y = (np.arange(0.5, int(side), dtype=np.float64) for side in patch_size)
    image_points = centreline.map_to_image(x, y[:, None])
    patch = _sample_image(pixels, image_points, scale)

    chain_points = (image_points * chain.scale - 0.5).astype(np.float32)
    background_mask, letter_mask = (
        cv2.remap(mask.view(np.uint8), chain_points, None, cv2.INTER_NEAREST)
        for mask in (chain.background_mask, _build_letter_mask(chain))
    )
    if path.layout is Layout.COLUMN:
        letter_mask = _remove_other_rows(letter_mask, centreline.row, size)
    radius = round(max(_MIN_DILATION_PIXELS * chain_to_patch_scale, _DILATION_RADIUS * size))
    letter_mask = cv2.dilate(letter_mask, np.ones((2 * radius + 1,) * 2))
    background = _inpaint_background(patch, cv2.subtract(background_mask, letter_mask), size)
    cleaned = np.where(letter_mask[..., None], patch, background)

    letter_columns = np.flatnonzero(letter_mask.any(0) | ~letter_mask.any())
    left, right = letter_columns[[0, -1]] + [-_BOX_MARGIN * size, _BOX_MARGIN * size]
    top, bottom = centreline.row - _BOX_HALF_HEIGHT * size, centreline.row + _BOX_HALF_HEIGHT * size
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    return add_greyscale(TextLine(cleaned, cleaned, corners, centreline, scale))


def _sample_image(pixels: Uint8Image, points: PointArray, scale: float) -> Uint8Image:
    """Sample `pixels` at (height, width, 2) `points`, resizing by `scale` first to antialias."""
    image_size = np.array(pixels.shape[1::-1])
    start = np.clip(points.min((0, 1)) - 2, 0, image_size - 1).astype(int)
    end = np.clip(points.max((0, 1)) + 2, start + 1, image_size).astype(int)
    crop_size = np.maximum((end - start) * scale, 1).round().astype(int)
    crop = resize_image(pixels[start[1] : end[1], start[0] : end[0]], *crop_size.tolist())
    crop_points = ((points - start) * crop_size / (end - start) - 0.5).astype(np.float32)
    return np.asarray(
        cv2.remap(crop, crop_points, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
    )


def _build_letter_mask(chain: LetterChain) -> BoolArray:
    """Mask the letters, and the small components on their background: dots, accents and marks."""
    touches_background = cv2.dilate(chain.background_mask.view(np.uint8), np.ones((3, 3)))
    areas = np.bincount(chain.labels.ravel())
    is_kept = np.zeros(len(areas), bool)
    is_kept[chain.labels[touches_background.view(bool)]] = True
    is_kept &= areas < _MAX_DIACRITIC_AREA * compute_percentile(areas[chain.members])
    is_kept[chain.members], is_kept[0] = True, False
    return is_kept[chain.labels]


def _remove_other_rows(letter_mask: ImageArray, row: float, size: float) -> ImageArray:
    """Keep the components of `letter_mask` that intersect the band around `row`."""
    labels = cv2.connectedComponents(letter_mask)[1]
    band = labels[int(row - _BAND_HALF_HEIGHT * size) : int(row + _BAND_HALF_HEIGHT * size) + 1]
    return np.isin(labels, band[band > 0]).view(np.uint8)


def _inpaint_background(patch: Uint8Image, background_mask: ImageArray, size: float) -> Uint8Image:
    """Fill `patch` with the local mean of its background pixels, which preserves illumination."""
    window, weights = (2 * int(size) + 1,) * 2, background_mask.astype(np.float32) + 1e-4
    mean_colour = np.array(cv2.mean(patch, background_mask)[:3], np.float32)
    deviations = cv2.blur((patch - mean_colour) * background_mask[..., None], window)
    background = mean_colour + deviations / cv2.blur(weights, window)[..., None]
    return np.asarray(background.round(), np.uint8)
