"""Classifier inputs: squeezed patches of a line for DeepFont, and character tiles for SwordNet.

Unless stated otherwise, images are greyscale arrays of shape (height, width), dark on light.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np
from cv2.typing import MatLike

from fontid.utils.arrays import FloatArray, Uint8Image
from fontid.utils.images import resize_image

PATCH_SIZE = 105
SQUEEZE_RATIO = 2.5
TILE_SIZE = 96

#: Test-time ratios, within the ±1/6 by which DeepFont's training data is stretched.
_TEST_SQUEEZE_RATIOS = (2.17, SQUEEZE_RATIO, 2.83)
#: The paper's test-time range, at whose ends a font resembles a narrower or wider one.
_PUBLISHED_SQUEEZE_RANGE = (1.5, 3.5)
_PATCHES_PER_RATIO = 5
_PATCH_SEED = 15
_TILE_GLYPH_SIZE = 88  # The longer side of the character in a tile, in pixels.
_FINE_SIGMA, _COARSE_SIGMA = 1.5, 2.5  # The probes of `estimate_blur`, which suppress noise.

# Character segmentation. Lengths are in line heights.
_MAX_CHARACTER_WIDTH = 1.35
_MIN_CUT_OFFSET, _MAX_CUT_OFFSET = 0.6, 1.3  # From the start of a square character.
_CUT_OFFSET_PENALTY = 0.08  # For each line height by which a character's width is not square.
_MIN_CHARACTER_SIZE = 0.5  # Smaller segments are punctuation, which says little about the style.


def normalise_polarity(grey: MatLike) -> Uint8Image:
    """Stretch `grey` to full contrast, inverting it if needed to make its border light."""
    smoothed = cv2.blur(grey, (2, 2))
    low, high = cv2.minMaxLoc(smoothed)[:2]
    border = np.concatenate([smoothed[0], smoothed[-1], smoothed[:, 0], smoothed[:, -1]]).mean()
    gain = 255 / max(high - low, 1e-3)
    scale, offset = (gain, -low * gain) if border > (low + high) / 2 else (-gain, high * gain)
    return np.asarray(cv2.addWeighted(grey, scale, grey, 0, offset, dtype=cv2.CV_8U))


def _compute_foreground_mask(grey: Uint8Image) -> MatLike:
    return cv2.threshold(cv2.blur(grey, (2, 2)), 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]


def crop_to_foreground(grey: Uint8Image) -> Uint8Image:
    """Crop `grey` to the bounding box of its foreground, unless that is under 2 pixels a side."""
    x, y, width, height = cv2.boundingRect(_compute_foreground_mask(grey))
    return grey[y : y + height, x : x + width] if min(width, height) > 1 else grey


def squeeze_line(line: Uint8Image, ratio: float = SQUEEZE_RATIO) -> Uint8Image:
    """Resize a tightly cropped `line` to `PATCH_SIZE` rows, and divide its width by `ratio`.

    The result is padded to at least 1 patch wide, and squeezed to at most 40.
    """
    width = min(40 * PATCH_SIZE, max(1, round(line.shape[1] * PATCH_SIZE / len(line) / ratio)))
    squeezed = cv2.resize(line, (width, PATCH_SIZE), interpolation=cv2.INTER_AREA)
    padding = max(0, PATCH_SIZE - width)
    left, right = padding // 2, padding - padding // 2
    return np.asarray(
        cv2.copyMakeBorder(squeezed, 0, 0, left, right, cv2.BORDER_CONSTANT, value=[255])
    )


def sample_patch(line: Uint8Image, rng: Random) -> Uint8Image:
    """Return a square patch of the squeezed `line`, at an offset drawn from `rng`."""
    x = rng.randint(0, line.shape[1] - PATCH_SIZE)
    return line[:, x : x + PATCH_SIZE]


def _sample_test_patches(line: Uint8Image, ratios: Sequence[float]) -> list[Uint8Image]:
    """Return DeepFont's test patches: five for each of `ratios`, at seeded random offsets.

    If `ratios` is empty, three are drawn at random, as in the paper.
    """
    rng = Random(_PATCH_SEED)
    ratios = ratios or [rng.uniform(*_PUBLISHED_SQUEEZE_RANGE) for _ in range(3)]
    squeezed_lines = [squeeze_line(line, ratio) for ratio in ratios]
    return [
        sample_patch(squeezed, rng)
        for squeezed in squeezed_lines
        for _ in range(_PATCHES_PER_RATIO)
    ]


def make_tile(character: Uint8Image) -> Uint8Image:
    """Crop, resize and centre `character` in a `TILE_SIZE` square, which normalises its size."""
    glyph = crop_to_foreground(character)
    scale = _TILE_GLYPH_SIZE / max(glyph.shape)
    width, height = max(1, round(glyph.shape[1] * scale)), max(1, round(len(glyph) * scale))
    tile = np.full((TILE_SIZE, TILE_SIZE), 255, np.uint8)
    x, y = (TILE_SIZE - width) // 2, (TILE_SIZE - height) // 2
    tile[y : y + height, x : x + width] = resize_image(glyph, width, height)
    return tile


def is_tile(character: Uint8Image) -> bool:
    """Return whether `character` has SwordNet's input size, at which the paper uses it as it is."""
    return character.shape == (TILE_SIZE, TILE_SIZE)


def split_characters(line: Uint8Image, *, square: bool) -> list[Uint8Image]:
    """Split `line` into characters at its empty columns, or return `[line]` if that finds none.

    With `square`, as for Chinese, characters may contain gaps, so cuts are about a height apart.
    """
    cropped = crop_to_foreground(line)
    height, width = cropped.shape
    if width < _MAX_CHARACTER_WIDTH * height or line.shape[1] < _MAX_CHARACTER_WIDTH * len(line):
        return [line]
    coverage = _compute_foreground_mask(cropped).mean(0)
    if not square:
        spans = np.flatnonzero(np.diff(np.r_[0, coverage > 0, 0])).reshape(-1, 2)
        segments = [cropped[:, start:end] for start, end in spans if end - start > height / 12]
        return list(map(_pad_with_white, segments)) or [line]
    segments, start = [], 0
    while width - start > _MAX_CHARACTER_WIDTH * height:
        cuts = np.arange(
            start + int(_MIN_CUT_OFFSET * height) + 1,
            min(width, start + int(_MAX_CUT_OFFSET * height) + 2),
        )
        costs = coverage[cuts] + _CUT_OFFSET_PENALTY * np.abs(cuts - start - height) / height
        end = int(cuts[costs.argmin()])
        segments.append(cropped[:, start:end])
        start = end + int((coverage[end:] > 0).argmax())
    segments.append(cropped[:, start:])
    return [
        _pad_with_white(segment)
        for segment in segments
        if max(crop_to_foreground(segment).shape) > _MIN_CHARACTER_SIZE * height
    ] or [line]


def _pad_with_white(segment: Uint8Image) -> Uint8Image:
    return np.pad(segment, 2, constant_values=255)


def make_input_batch(images: list[Uint8Image], channels: int = 1) -> FloatArray:
    """Stack `images` to shape (N, `channels`, height, width): background 0, foreground 1."""
    batch: FloatArray = (255 - np.stack(images)[:, None]) * np.float32(1 / 255)
    return batch.repeat(channels, axis=1) if channels > 1 else batch


def estimate_blur(grey: Uint8Image) -> float:
    """Return the σ, in pixels, of the Gaussian that makes sharp edges as soft as those of `grey`.

    An edge's squared Laplacian is proportional to σ⁻³, so two additional blurs determine σ.
    """
    image = grey.astype(np.float32)
    fine_norm, coarse_norm = (
        cv2.norm(cv2.Laplacian(cv2.GaussianBlur(image, (0, 0), sigma), cv2.CV_32F))
        for sigma in (_FINE_SIGMA, _COARSE_SIGMA)
    )
    ratio = (fine_norm / (coarse_norm + 1e-6)) ** (4 / 3)
    return math.sqrt(max(0, _COARSE_SIGMA**2 - ratio * _FINE_SIGMA**2) / max(ratio - 1, 0.01))


def _apply_blur(grey: Uint8Image, sigma: float) -> Uint8Image:
    return normalise_polarity(cv2.GaussianBlur(grey, (0, 0), sigma))


def _whiten_background(line: Uint8Image) -> Uint8Image:
    """Give a photographed `line` the uniform background and full contrast of rendered text."""
    smoothed = cv2.GaussianBlur(line, (0, 0), 5)
    background = cv2.blur(cv2.dilate(smoothed, np.ones((41, 41))), (61, 61))
    flattened = cv2.divide(line, np.maximum(background, 1), scale=200)
    is_foreground = _compute_foreground_mask(np.asarray(flattened, np.uint8)) > 0
    if is_foreground.all() or not is_foreground.any():
        return line
    low = np.percentile(flattened[is_foreground], 10)
    high = np.percentile(flattened[~is_foreground], 40)
    return np.asarray(((flattened - low) * 255 / max(high - low, 1)).clip(0, 255), np.uint8)


def _resize_to_patch_height(line: Uint8Image) -> Uint8Image:
    width = min(100 * PATCH_SIZE, max(1, round(line.shape[1] * PATCH_SIZE / len(line))))
    return np.asarray(resize_image(line, width, PATCH_SIZE))


@dataclass(frozen=True)
class InputPreprocessing:
    """The steps that match an image to a model's training data.

    The field names are keys of `model.json`. The defaults reproduce fontid 0.1, whose models store
    none of them. Raises `ValueError` for a value that is out of range.
    """

    blur: float = 0  #: A sharper image is blurred to this σ, in pixels.
    #: Whether a tile-sized image is used `raw`, cropped `tight` like any other, or `both`.
    tiles: str = "both"
    squeezes: Sequence[float] = ()  #: A line's squeeze ratios; if empty, the paper's random ones.
    whitened: bool = False  #: Whether a line's background is first made uniformly white.

    def __post_init__(self) -> None:
        has_valid_ratios = all(1 <= ratio <= 10 for ratio in self.squeezes)
        is_in_range = 0 <= self.blur <= PATCH_SIZE and has_valid_ratios
        if not is_in_range or self.tiles not in ("raw", "tight", "both"):
            raise ValueError(self)

    @staticmethod
    def fit_to_images(images: Sequence[Uint8Image], *, tiles: bool) -> "InputPreprocessing":
        """Fit to a sample of training `images`: characters if `tiles` is set, or else lines.

        `blur` is the lower quartile of their blur, so most training images need no further blur.
        """
        are_mostly_tiles = tiles and 2 * sum(map(is_tile, images)) > len(images)
        if tiles:
            views = (image if is_tile(image) else make_tile(image) for image in images)
        else:
            views = (_resize_to_patch_height(crop_to_foreground(image)) for image in images)
        blur = min(PATCH_SIZE, float(np.percentile([estimate_blur(view) for view in views], 25)))
        return InputPreprocessing(
            blur=round(blur, 2),
            tiles="raw" if are_mostly_tiles else "tight",
            squeezes=() if tiles else _TEST_SQUEEZE_RATIOS,
            whitened=not tiles,
        )

    def _compute_additional_blur(self, grey: Uint8Image) -> float:
        """Return the σ that raises the blur of `grey` to `blur`, or 0 if it is at most 1 pixel."""
        variance = self.blur**2 - estimate_blur(grey) ** 2 if self.blur > 1 else 0
        return math.sqrt(variance) if variance > 1 else 0

    def _match_blur(self, tile: Uint8Image) -> Uint8Image:
        return _apply_blur(tile, sigma) if (sigma := self._compute_additional_blur(tile)) else tile

    def extract_patches(self, line: Uint8Image) -> list[Uint8Image]:
        """Return DeepFont's inputs for `line`: five square patches for each squeeze ratio."""
        line = crop_to_foreground(_whiten_background(line) if self.whitened else line)
        resized = _resize_to_patch_height(line)
        if sigma := self._compute_additional_blur(resized):
            # The blur spreads the foreground into a margin of the background value.
            padded = np.pad(resized, 8, constant_values=int(np.percentile(resized, 95)))
            line = crop_to_foreground(_apply_blur(padded, sigma))
        return _sample_test_patches(line, self.squeezes)

    def prepare_character(self, image: Uint8Image) -> list[Uint8Image]:
        """Return SwordNet's one or two input tiles for an `image` of a single character."""
        if not is_tile(image) or self.tiles == "tight":
            return [self.prepare_segmented_character(image)]
        if self.tiles == "raw":
            return [self._match_blur(image)]
        return [self.prepare_segmented_character(image), self._match_blur(image)]

    def prepare_segmented_character(self, character: Uint8Image) -> Uint8Image:
        """Return SwordNet's input tile for a `character` that was segmented from a line."""
        return self._match_blur(make_tile(character))
