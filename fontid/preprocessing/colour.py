"""Separating foreground from background in an RGB image."""

import cv2
import numpy as np

from fontid.utils.arrays import ImageArray, compute_percentile

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

# Kernel density estimation of colours.
_MAX_SAMPLE_COUNT, _MAX_CANDIDATE_COUNT = 2500, 300
_BANDWIDTH = 16  # In 8-bit RGB units.
_MIN_EXPONENT = -30  # Smaller kernel values are negligible, and would be slow denormals.
_DENSITY_SMOOTHING = 0.002


def convert_to_greyscale(image: ImageArray, sample: ImageArray) -> ImageArray:
    """Return the greyscale conversion of the RGB `image` that best shows its text.

    `sample` is its line of text, 24 pixels high. The conversion is the principal component
    of the stroke-scale detail in `sample`. It weights chroma less than luma, because cameras and
    JPEG store chroma at a lower resolution.
    """
    pixels, sample = image.astype(np.float32), sample.astype(np.float32)
    basis = np.array([_LUMA, 0.35 * ([1, 0, 0] - _LUMA), 0.3 * ([0, 0, 1] - _LUMA)], np.float32)
    detail = (sample - cv2.blur(sample, (13, 13))).reshape(-1, 3) @ basis.T
    axes = np.linalg.eigh(detail.T @ detail + np.diag([1e-3, 0, 0]))[1]
    projections = (axes * np.copysign(1, axes[0])).T @ basis
    return cv2.transform(pixels, projections[2:])


def estimate_foreground_colour(text_band: ImageArray, surroundings: ImageArray) -> ImageArray:
    """Return the RGB colour, of shape (3,), that is common in `text_band` and rare outside it.

    `surroundings` has the RGB pixels above and below the band.
    """
    inside, outside = (
        _subsample(pixels.reshape(-1, 3).astype(np.float32), _MAX_SAMPLE_COUNT)
        for pixels in (text_band, surroundings)
    )
    candidates = _subsample(inside, _MAX_CANDIDATE_COUNT)
    inside_density = _estimate_density(candidates, inside)
    outside_density = _estimate_density(candidates, outside)
    ratios = (inside_density + _DENSITY_SMOOTHING) / (outside_density + _DENSITY_SMOOTHING)
    return np.asarray(candidates[(inside_density * np.log(ratios)).argmax()])


def _subsample(colours: ImageArray, max_count: int) -> ImageArray:
    return colours[:: 1 + len(colours) // max_count]


def _estimate_density(queries: ImageArray, samples: ImageArray) -> ImageArray:
    """Return the Gaussian kernel density of (M, 3) `samples` at each of (N, 3) `queries`."""
    squared_distances = (queries**2).sum(1)[:, None] + (samples**2).sum(1) - 2 * queries @ samples.T
    exponents = np.maximum(squared_distances / (-2 * _BANDWIDTH**2), _MIN_EXPONENT)
    return np.asarray(np.exp(exponents).mean(1))


def remove_background(image: ImageArray, foreground_colour: ImageArray, size: float) -> ImageArray:
    """Return a greyscale of the RGB `image`: 0 at `foreground_colour`, and 255 far from it.

    Any background texture becomes uniform. `size` is the letter height in pixels.
    """
    distance = np.linalg.norm(image.astype(np.float32) - foreground_colour, axis=2)
    kernel = np.ones((int(size * 0.1) * 2 + 3,) * 2)
    local_contrast = cv2.blur(cv2.dilate(distance, kernel), kernel.shape)
    global_contrast = compute_percentile(distance, 70)
    contrast = np.clip(local_contrast, 0.5 * global_contrast + 1, 1.2 * global_contrast + 2)
    return np.asarray(255 * np.clip((distance / contrast - 0.15) / 0.55, 0, 1))
