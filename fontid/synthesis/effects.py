"""Print, screen and camera augmentations.

Their strength is proportional to `size`, the letter height in pixels. Each records its parameters
in `log`. Datasets store that beside the image, so its keys are part of the dataset format.
"""

import math
from collections.abc import Sequence
from functools import cache
from random import Random
from typing import Any, cast

import cv2
import numpy as np

from fontid.utils.arrays import FloatArray, ImageArray, ImageArrayT, RealArray, Uint8Image

AugmentationLog = dict[str, Any]
_NOISE_TILE_SIDE = 1024
_MAX_WARP_WIDTH = 32_000  # OpenCV 4 cannot warp an image that is 32,767 pixels wide.
_MIN_BLURRED_COVERAGE = 4  # Of 255. Lower values are background.
# The limits on the ratio of the foreground area after `degrade_outline` to that before.
_MIN_AREA_RATIO, _MAX_AREA_RATIO = 0.6, 2.6


@cache
def _get_noise_tile() -> FloatArray:
    shape = _NOISE_TILE_SIDE, _NOISE_TILE_SIDE * 3
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def sample_noise(rng: Random, shape: Sequence[int]) -> FloatArray:
    """Return standard normal noise of `shape`, which the caller must not modify.

    It is cropped from a cached tile at an offset from `rng`, which is much faster than sampling.
    """
    tile, row_count, column_count = _get_noise_tile(), shape[0], math.prod(shape[1:])
    if row_count > tile.shape[0] or column_count > tile.shape[1]:
        return np.random.default_rng(rng.getrandbits(32)).standard_normal(shape, np.float32)
    y, x = rng.randint(0, tile.shape[0] - row_count), rng.randint(0, tile.shape[1] - column_count)
    return tile[y : y + row_count, x : x + column_count].reshape(shape)


def sample_smooth_noise(rng: Random, height: int, width: int, cell_size: float) -> ImageArray:
    """Return (`height`, `width`) noise, interpolated from a grid of `cell_size` pixels."""
    coarse = sample_noise(rng, (int(height / cell_size) + 2, int(width / cell_size) + 2))
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)


def blur_image(image: ImageArrayT, sigma: float) -> ImageArrayT:
    """Return `image` with a Gaussian blur of `sigma` pixels."""
    return cast(ImageArrayT, cv2.GaussianBlur(image, (2 * int(2.5 * sigma) + 3,) * 2, sigma))


def shift_image(image: ImageArray, dx: float, dy: float) -> ImageArray:
    """Return `image` translated by (`dx`, `dy`) pixels, replicating its border."""
    if image.shape[1] > _MAX_WARP_WIDTH:
        middle, overlap = image.shape[1] // 2, math.ceil(abs(dx)) + 1
        left = shift_image(image[:, : middle + overlap], dx, dy)
        right = shift_image(image[:, middle - overlap :], dx, dy)
        return np.hstack([left[:, :middle], right[:, overlap:]])
    matrix = np.array([[1, 0, dx], [0, 1, dy]], np.float32)
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def compress_jpeg(image: ImageArray, quality: int) -> Uint8Image:
    """Return `image` after a JPEG round trip at `quality` (0 to 100)."""
    data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_UNCHANGED))


def convert_to_uint8(image: ImageArray) -> Uint8Image:
    """Round `image` and clip it to 0..255."""
    return np.asarray(cv2.addWeighted(image, 1, image, 0, 0, dtype=cv2.CV_8U))


def degrade_outline(
    coverage: ImageArray, size: float, rng: Random, log: AugmentationLog
) -> Uint8Image:
    """Randomly dilate, erode, roughen or binarise the letters, as printing and scanning do.

    `coverage` is (height, width) in 0..255, with letters `size` pixels high. The parameters
    sampled from `rng` are recorded in `log`.
    """
    selector, degraded = rng.random(), coverage
    if selector < 0.26:  # A slight change of weight that preserves sharp corners.
        radius = log["spread"] = round(rng.uniform(-0.016, 0.026) * size, 2)
        iterations = math.ceil(abs(radius)) or 1
        operation = cv2.dilate if radius > 0 else cv2.erode
        morphed = operation(coverage, np.ones((3, 3)), iterations=iterations)
        alpha = abs(radius) / iterations
        degraded = cv2.addWeighted(coverage, 1 - alpha, morphed, alpha, 0)
    elif selector < 0.48:  # Dot gain or loss, optionally with rough edges or as a 1-bit scan.
        blurred = blur_image(coverage, rng.uniform(0.012, 0.035) * size).astype(np.float32)
        threshold = log["threshold"] = round(rng.uniform(0.28, 0.6), 2)
        if rng.random() < 0.5:
            roughness = log["roughness"] = round(rng.uniform(0.02, 0.13), 2)
            cell_size = max(1, rng.uniform(0.02, 0.07) * size)
            noise = sample_smooth_noise(rng, len(coverage), coverage.shape[1], cell_size)
            blurred += noise * (255 * roughness) * (blurred > _MIN_BLURRED_COVERAGE)
        gain = rng.choice([2, 3, 5, 30])
        degraded = convert_to_uint8((blurred - threshold * float(blurred.max())) * gain + 127)
        degraded[blurred < _MIN_BLURRED_COVERAGE] = 0
    if degraded is not coverage:
        area_ratio = cv2.sumElems(degraded)[0] / (cv2.sumElems(coverage)[0] + 1)
        # Revert a change so large that hairlines vanish and the font is no longer recognisable.
        if not _MIN_AREA_RATIO < area_ratio < _MAX_AREA_RATIO:
            for key in ("spread", "threshold", "roughness"):
                log.pop(key, None)
            degraded = coverage
    return np.asarray(degraded, np.uint8)


def _sample_colours(rng: Random, colour: bool) -> tuple[RealArray, RealArray, float]:
    """Return the background, the foreground and their contrast. Greyscale is dark on light."""
    contrast = rng.uniform(70, 235)
    dark = rng.uniform(0, 250 - contrast)
    if not colour:
        return np.array([dark + contrast]), np.array([dark]), contrast
    tints = [np.array([rng.gauss(0, sigma) for _ in "bgr"], np.float32) for sigma in (22, 28)]
    background, foreground = (tint - tint.mean() for tint in tints)
    intensities = (dark + contrast, dark) if rng.random() < 0.7 else (dark, dark + contrast)
    return background + intensities[0], foreground + intensities[1], contrast


def sample_texture(
    rng: Random, height: int, width: int, size: float, backgrounds: Sequence[Uint8Image]
) -> ImageArray:
    """Return a crop of one of `backgrounds`, or noise, with zero mean and about unit variance."""
    if backgrounds and rng.random() < 0.7:
        photo = rng.choice(backgrounds)
        scale = min(photo.shape[0] / height, photo.shape[1] / width) * rng.uniform(0.1, 1)
        crop_height, crop_width = max(1, int(height * scale)), max(1, int(width * scale))
        y, x = rng.randint(0, len(photo) - crop_height), rng.randint(0, photo.shape[1] - crop_width)
        crop = cv2.resize(photo[y : y + crop_height, x : x + crop_width], (width, height))
        mean, deviation = cv2.meanStdDev(crop)
        return np.asarray((crop - np.float32(mean[0, 0])) / np.float32(deviation[0, 0] + 3))
    fine = sample_smooth_noise(rng, height, width, max(1, size * rng.uniform(0.03, 0.2)))
    fine_weight = rng.random()
    coarse = sample_smooth_noise(rng, height, width, size * rng.uniform(0.3, 1.5))
    return np.asarray(fine * fine_weight + coarse)


def _add_decoration(
    coverage: ImageArray, size: float, rng: Random, log: AugmentationLog
) -> ImageArray:
    """Add an outline, drop shadow or extrusion, at an intensity other than the foreground's."""
    kind = log["decoration"] = rng.choice(["outline", "shadow", "shadow", "extrusion"])
    dx, dy = (rng.uniform(-0.09, 0.09) * size for _ in "xy")
    if kind == "outline":
        mask = np.minimum(blur_image(coverage, rng.uniform(0.02, 0.05) * size) * 5, 1)
    elif kind == "shadow":
        mask = blur_image(shift_image(coverage, dx, dy), rng.uniform(0.01, 0.08) * size)
    else:
        mask = np.maximum(shift_image(coverage, dx / 2, dy / 2), shift_image(coverage, dx, dy))
    intensity = rng.choice([-0.2 - 1.3 * rng.random() ** 2, rng.uniform(0.15, 0.5)])
    return np.asarray(coverage + mask * (1 - coverage) * intensity)


def simulate_photograph(
    coverage: ImageArray,
    size: float,
    rng: Random,
    log: AugmentationLog,
    *,
    colour: bool = False,
    backgrounds: Sequence[Uint8Image] = (),
    min_size: float = 9,
    decoration_probability: float = 0.08,
) -> Uint8Image:
    """Apply random texture, lighting, blur, downsampling, tone curve, noise and compression.

    Args:
        coverage: The text, (height, width) in 0..255. The result has the same height and width.
        size: The letter height in pixels.
        rng: The source of all randomness.
        log: Receives the sampled parameters.
        colour: Return BGR instead of dark-on-light greyscale.
        backgrounds: Greyscale photos to take textures from.
        min_size: The minimum letter height after downsampling, in pixels.
        decoration_probability: The probability of an outline, shadow or extrusion.
    """
    height, width = coverage.shape
    signal: ImageArray = coverage * np.float32(1 / 255)  # 0 is background and 1 is foreground.
    if rng.random() < decoration_probability:
        signal = _add_decoration(signal, size, rng, log)
    is_camera = rng.random() < 0.55
    if rng.random() < (0.45 if is_camera else 0.1):
        strength = log["texture"] = round(0.6 * rng.random() ** 2 + 0.02, 2)
        texture_mask = 1 - signal if rng.random() < 0.75 else 1
        texture = sample_texture(rng, height, width, size, backgrounds) * strength
        signal = signal + np.minimum(texture, 0.75) * texture_mask
    if is_camera and rng.random() < 0.6:
        illumination = sample_smooth_noise(rng, height, width, size * rng.uniform(1.5, 6))
        strength = log["light"] = round(rng.uniform(0.03, 0.2), 2)
        if rng.random() < 0.15:  # The hard edge of a shadow or of glare.
            illumination = np.tanh(illumination * 6)
        gain = 1 + illumination * (strength * rng.uniform(-1, 1))
        signal = signal * gain + illumination * strength
    if is_camera and rng.random() < 0.7:
        sigma = log["blur"] = round(size * (0.012 + 0.045 * rng.random() ** 2), 2)
        signal = blur_image(signal, sigma)
        if rng.random() < 0.12:
            motion = log["shake"] = [round(rng.gauss(0, 0.03) * size, 1) for _ in "xy"]
            signal = (signal + shift_image(signal, *motion)) / 2
    if size > min_size and rng.random() < 0.5:
        lower_bound = max(min_size, size * 0.33)
        scale = log["resolution"] = round(
            lower_bound * max(1, size * 0.85 / lower_bound) ** rng.random() / size, 2
        )
        reduced_size = max(2, round(width * scale)), max(2, round(height * scale))
        signal = cv2.resize(signal, reduced_size, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.4:  # Rasterisers darken small text's edges; cameras apply a tone curve.
        gamma = log["gamma"] = round(math.exp(rng.uniform(-0.9, 0.55)), 2)
        clipped = np.clip(signal, 0, 1)
        correction = cv2.pow(clipped + 0.02, gamma) - 0.02**gamma - clipped
        signal = signal + correction * (0.5 if is_camera else 1)
    if rng.random() < 0.2:  # An unsharp mask.
        strength = log["sharpen"] = round(rng.uniform(0.3, 1.5), 2)
        blurred = blur_image(signal, rng.uniform(0.8, 2))
        signal = cv2.addWeighted(signal, 1 + strength, blurred, -strength, 0)

    background, foreground, contrast = _sample_colours(rng, colour)
    if is_camera:
        sigma = log["noise"] = round(contrast * (0.005 + 0.075 * rng.random() ** 3), 1)
        signal = cv2.scaleAdd(sample_noise(rng, signal.shape), sigma / contrast, signal)
    channels = [
        cv2.addWeighted(signal, float(end - start), signal, 0, float(start), dtype=cv2.CV_8U)
        for start, end in zip(background, foreground, strict=True)
    ]
    image = cv2.merge(channels) if colour else channels[0]
    if rng.random() < (0.45 if is_camera else 0.2):
        image = compress_jpeg(image, log.setdefault("jpeg", rng.randint(30, 92)))
    if image.shape[:2] != (height, width):
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_CUBIC)
    return np.asarray(image, np.uint8)
