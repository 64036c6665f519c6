"""Decorative text effects: hollow letters, strokes, shadows, fills, relief, glow and panels.

Each function takes and returns `coverage`, a (height, width) array in which 0 is the background,
1 is the foreground, and any other value is a third intensity. `size` is the letter height in
pixels, and all parameters are sampled from `rng`.
"""

import math
from random import Random

import cv2
import numpy as np

from fontid.synthesis.effects import blur_image, sample_smooth_noise, shift_image
from fontid.utils.arrays import FloatArray, ImageArray

_FOREGROUND_THRESHOLD = 0.4


def _compute_signed_distance(coverage: FloatArray) -> ImageArray:
    """Return each pixel's distance from the letters' edges: positive inside, negative outside."""
    mask = (coverage > _FOREGROUND_THRESHOLD).view(np.uint8)
    inside, outside = (cv2.distanceTransform(side, cv2.DIST_L2, 5) for side in (mask, 1 - mask))
    return np.asarray(np.where(mask, inside - 1, 1 - outside) + coverage - 0.5)


def _offset_outline(signed_distance: ImageArray, radius: float) -> ImageArray:
    """Return the coverage of the letters dilated by `radius` pixels, or eroded if negative."""
    return (signed_distance + (radius + 0.5)).clip(0, 1)


def _sample_third_intensity(rng: Random) -> float:
    return rng.uniform(0.15, 0.85) if rng.random() < 0.6 else -0.15 - 1.2 * rng.random() ** 2


def apply_hollow(coverage: FloatArray, size: float, rng: Random) -> ImageArray:
    """Keep only an outline of `coverage`: centred on the edge as in browsers, outside or inside."""
    distance, thickness = _compute_signed_distance(coverage), size * rng.uniform(0.02, 0.075)
    outer_radius = rng.choice([0.5, 0.5, 0.5, 1, 0]) * thickness
    interior = _offset_outline(distance, outer_radius - thickness)
    fill_intensity = rng.uniform(-0.8, 0.4) if rng.random() < 0.3 else 0
    return _offset_outline(distance, outer_radius) + interior * (fill_intensity - 1)


def apply_stroke(coverage: FloatArray, size: float, rng: Random) -> ImageArray:
    """Add a border in a third intensity to `coverage`. It may overlap the letters."""
    distance, thickness = _compute_signed_distance(coverage), size * rng.uniform(0.025, 0.13)
    inset = min(thickness / 2, 0.025 * size)
    fill = _offset_outline(distance, -inset) if rng.random() < 0.3 else coverage
    intensity = -0.15 - 1.4 * rng.random() ** 1.5 if rng.random() < 0.8 else rng.uniform(0.2, 0.6)
    return fill + _offset_outline(distance, thickness) * (1 - fill) * intensity


def apply_shadow(coverage: FloatArray, size: float, rng: Random) -> ImageArray:
    """Add a hard or blurred drop shadow, or an extrusion, to `coverage`."""
    length, angle = size * rng.uniform(0.04, 0.2), rng.gauss(0.9, 0.4 if rng.random() < 0.7 else 3)
    step_count = rng.choice([1, 1, 5])
    offsets = (length * (step + 1) / step_count for step in range(step_count))
    layers = [
        shift_image(coverage, offset * np.cos(angle), offset * np.sin(angle)) for offset in offsets
    ]
    shadow: FloatArray = np.max(layers, axis=0)
    if rng.random() < 0.3:
        shadow = blur_image(shadow, rng.uniform(0.02, 0.1) * size)
    return coverage + shadow * (1 - coverage) * _sample_third_intensity(rng)


def apply_textured_fill(coverage: FloatArray, size: float, rng: Random) -> ImageArray:
    """Fill the letters of `coverage` with a gradient or a texture, as on foil and chrome."""
    height, width = coverage.shape
    texture: ImageArray
    if rng.random() < 0.5:
        rows = np.arange(height, dtype=np.float32)[:, None]
        texture = np.sin(rows / size * rng.uniform(1.5, 7) + rng.uniform(0, math.tau))
    else:
        texture = np.tanh(sample_smooth_noise(rng, height, width, size * rng.uniform(0.05, 0.6)))
    return np.asarray(coverage * (1 - rng.uniform(0.2, 0.75) * (0.5 + 0.5 * texture)))


def apply_distress(coverage: FloatArray, size: float, rng: Random) -> ImageArray:
    """Cut holes in the letters of `coverage`, as in letterpress and flaking paint."""
    height, width = coverage.shape
    fine = sample_smooth_noise(rng, height, width, max(1, size * rng.uniform(0.02, 0.09)))
    noise = fine + 0.6 * sample_smooth_noise(rng, height, width, size * 0.6)
    return np.asarray(coverage * ((rng.uniform(0.4, 1.4) - noise) * 4).clip(0, 1))


def apply_relief(coverage: FloatArray, size: float, rng: Random) -> ImageArray:
    """Shade `coverage` as raised or engraved letters under a directional light."""
    depth, angle = blur_image(coverage, size * rng.uniform(0.015, 0.06)), rng.uniform(0, math.tau)
    dx, dy = cv2.Sobel(depth, -1, 1, 0), cv2.Sobel(depth, -1, 0, 1)
    shading = cv2.addWeighted(dx, math.cos(angle), dy, math.sin(angle), 0)
    gain = rng.uniform(0.3, 0.9) / (float(np.abs(shading).max()) + 1e-6)
    shading_mask = coverage if rng.random() < 0.5 else 1
    return np.asarray(coverage * rng.uniform(0.35, 1) + shading * gain * shading_mask)


def apply_glow(coverage: FloatArray, size: float, rng: Random) -> ImageArray:
    """Add a halo to `coverage` and clip it, as for illuminated letters."""
    halo = blur_image(coverage, size * rng.uniform(0.04, 0.16))
    exposure = coverage * rng.uniform(1, 1.6) + halo * rng.uniform(0.4, 1.3)
    return np.asarray(np.minimum(exposure, rng.uniform(1, 1.5)))


#: The relative frequency of each treatment.
TREATMENT_WEIGHTS = {
    apply_hollow: 4,
    apply_stroke: 3,
    apply_shadow: 4,
    apply_textured_fill: 2,
    apply_distress: 1.5,
    apply_relief: 2,
    apply_glow: 1.5,
}


def apply_treatment(coverage: FloatArray, size: float, rng: Random) -> ImageArray:
    """Apply one of the treatments in `TREATMENT_WEIGHTS` to `coverage`, chosen by `rng`."""
    (apply_effect,) = rng.choices(list(TREATMENT_WEIGHTS), list(TREATMENT_WEIGHTS.values()))
    return apply_effect(coverage, size, rng)


def add_panel(
    coverage: FloatArray, text_box: tuple[float, float, float, float], rng: Random
) -> ImageArray:
    """Add the edge of a button or a sign around `text_box`, (left, top, right, bottom) pixels."""
    left, top, right, bottom = text_box
    size = bottom - top
    padding = [size * (0.06 + 0.9 * rng.random() ** 2) for _ in range(4)]
    panel_box = left - padding[0], top - padding[1] / 2, right + padding[2], bottom + padding[3] / 2
    x0, y0, x1, y1 = map(round, panel_box)
    exterior = np.ones_like(coverage)
    exterior[max(y0, 0) : max(y1, 0), max(x0, 0) : max(x1, 0)] = 0
    if rng.random() < 0.4:  # Keep only a border.
        thickness = round(size * rng.uniform(0.04, 0.2))
        exterior -= cv2.erode(exterior, np.ones((2 * thickness + 1,) * 2))
    intensity = rng.choice([1, _sample_third_intensity(rng)])
    return coverage + exterior * (1 - np.clip(coverage, 0, 1)) * intensity
