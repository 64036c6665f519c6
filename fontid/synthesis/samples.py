"""Rendering one dataset sample: a line or a single glyph, with one of four augmentation presets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from fontid.rendering.renderer import TextRenderer, UndrawableError
from fontid.synthesis import effects
from fontid.synthesis.effects import AugmentationLog
from fontid.typefaces.font import Font
from fontid.utils.arrays import Uint8Image

#: `none`, `standard` and `deepfont` are DeepFont's N, S and F data.
AUGMENTATIONS = ("none", "standard", "deepfont", "photo")
LINE_HEIGHT, GLYPH_HEIGHT = 105, 96
_MAX_JPEG_WIDTH = 65_500
_MAX_PIXEL_COUNT = _MAX_JPEG_WIDTH * 1024
_MAX_SCALE = 2.5
_MAX_CHARACTER_ASPECT_RATIO = 8  # An upper bound on a character's width over the image height.
_WARP_TILE_WIDTH = 8192  # OpenCV 4 cannot warp an image that is 32,767 pixels wide.


@dataclass(frozen=True)
class Sample:
    """A rendered image and its annotations."""

    image: Uint8Image  #: Greyscale, or BGR with the `photo` preset.
    text: str
    letters: list[str]
    boxes: list[list[int]]  #: (left, top, right, bottom) in pixels, for each of `letters`.
    settings: AugmentationLog  #: The sampled augmentation parameters.


@dataclass(frozen=True)
class SampleStyle:
    """The geometry and augmentation preset of a dataset's images."""

    augment: str = "photo"  #: One of `AUGMENTATIONS`.
    height: int = LINE_HEIGHT  #: In pixels.
    glyphs: bool = False  #: Square tiles of one character, instead of lines.
    jpeg: bool = False  #: Whether the images will be stored as JPEG.

    @property
    def max_width(self) -> int:
        """The maximum image width in pixels. The `photo` preset includes JPEG compression."""
        uses_jpeg = self.jpeg or self.augment == "photo"
        return _MAX_JPEG_WIDTH if uses_jpeg else _MAX_PIXEL_COUNT // self.height

    @property
    def _margin(self) -> float:
        return max(1, self.height * {"none": 0.01, "photo": 0.1}.get(self.augment, 0.04))

    def create_renderer(self, font: Font) -> TextRenderer:
        """Return a renderer of `font` at the letter size for this image height."""
        return TextRenderer(font, self.height * (0.62 if self.glyphs else 0.85))

    def check_text(self, renderer: TextRenderer, text: str) -> float:
        """Return the approximate image width of `text` in pixels, without letter spacing.

        Raises `UndrawableError` if `renderer` cannot render it, or the width is over `max_width`.
        """
        line = renderer.small_renderer.render_line(text)
        row_count, column_count = line.coverage.shape
        scale = min(
            (self.height - 2 * self._margin) / row_count, _MAX_SCALE * renderer.size / line.size
        )
        width = column_count * scale
        if width > self.max_width:
            raise UndrawableError(
                f"at a height of {self.height} the line would be about "
                f"{round(width, -2):,.0f} pixels wide, over the limit of {self.max_width:,}"
            )
        return float(width)

    def render_sample(
        self, renderer: TextRenderer, text: str, rng: Random, backgrounds: Sequence[Uint8Image] = ()
    ) -> Sample:
        """Render `text` with `renderer`, and augment it with parameters sampled from `rng`.

        The `photo` preset takes textures from the greyscale `backgrounds`. Raises
        `UndrawableError` if the face cannot render `text`.
        """
        log: AugmentationLog = {}
        pixel_scale = self.height / LINE_HEIGHT  # DeepFont's parameters assume a height of 105 px.
        spacing, stretch = 0.0, 1.0
        if self.augment == "deepfont":
            spacing = log["spacing"] = round(min(max(rng.gauss(10, 40), 0), 50) * pixel_scale, 1)
            stretch = log["stretch"] = round(rng.uniform(5 / 6, 7 / 6), 3)
        elif self.augment == "photo" and rng.random() < 0.4:
            spacing = log["spacing"] = round(rng.triangular(-0.03, 0.25, 0) * renderer.size, 1)
        if _MAX_CHARACTER_ASPECT_RATIO * len(text) * self.height > self.max_width:
            remaining_width = self.max_width / stretch - self.check_text(renderer, text)
            if spacing > (max_spacing := max(0.0, remaining_width / len(text))):
                spacing = log["spacing"] = round(max_spacing, 1)
        line = renderer.render_line(text)
        if spacing and not self.glyphs:  # `spacing` is in the output image's pixels.
            line = renderer.render_line(text, spacing * len(line.coverage) / self.height)

        linear = np.diag([stretch, 1.0])
        if self.augment != "none":
            # In radians. Longer lines are rotated less.
            max_angle = min(0.05, 0.2 * len(line.coverage) / line.coverage.shape[1])
            angle, shear = rng.uniform(-max_angle, max_angle), rng.uniform(-0.05, 0.05)
            log |= {"rotation": round(math.degrees(angle), 2), "shear": round(shear, 3)}
            cos, sin = math.cos(angle), math.sin(angle)
            linear = np.array(
                [[cos * stretch, cos * shear - sin], [sin * stretch, sin * shear + cos]]
            )
        letters, boxes = zip(*line.get_boxes(), strict=True)
        corners = np.array(boxes)[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2) @ linear.T
        starts, ends = corners.min(1), corners.max(1)
        origin, extent = starts.min(0), ends.max(0) - starts.min(0)
        margin = self._margin
        inner_height, max_inner_width = self.height - 2 * margin, self.max_width - 2 * margin - 1
        scale = (
            min(1, inner_height / extent.max())
            if self.glyphs
            else min(inner_height / extent[1], max_inner_width / extent[0], _MAX_SCALE)
        )
        width = self.height if self.glyphs else math.ceil(extent[0] * scale + 2 * margin)
        offset = (np.array([width, self.height]) - extent * scale) / 2 - origin * scale
        # OpenCV maps pixel centres, whereas box coordinates are pixel corners.
        matrix = np.column_stack([linear * scale, offset + linear.sum(1) * scale / 2 - 0.5])
        coverage = _warp_affine(line.coverage, matrix, width, self.height)
        output_boxes = np.hstack(
            [np.floor(starts * scale + offset), np.ceil(ends * scale + offset)]
        )

        if self.augment == "photo":
            size = line.size * scale
            coverage = effects.degrade_outline(coverage, size, rng, log)
            image = effects.simulate_photograph(
                coverage, size, rng, log, colour=True, backgrounds=backgrounds, min_size=14
            )
        elif self.augment == "none":
            image = 255 - coverage
        else:
            image = _apply_deepfont_effects(coverage, pixel_scale, rng, log)
        return Sample(image, text, list(letters), output_boxes.astype(int).tolist(), log)


def _warp_affine(
    coverage: Uint8Image, matrix: NDArray[np.float64], width: int, height: int
) -> Uint8Image:
    """Apply `cv2.warpAffine` with the (2, 3) `matrix`, in tiles if the image is very wide."""
    if max(width, coverage.shape[1]) <= _WARP_TILE_WIDTH:
        return np.asarray(cv2.warpAffine(coverage, matrix, (width, height)), np.uint8)
    tiles, inverse_x_row = [], np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))[0]
    for start in range(0, width, _WARP_TILE_WIDTH):
        end = min(start + _WARP_TILE_WIDTH, width)
        source_xs = [inverse_x_row @ (x, y, 1) for x in (start, end) for y in (0, height)]
        source_start = min(max(int(min(source_xs)) - 2, 0), coverage.shape[1] - 1)
        tile_matrix = matrix.copy()
        tile_matrix[:, 2] += matrix[:, 0] * source_start - (start, 0)
        source = coverage[:, source_start : max(int(max(source_xs)) + 3, source_start + 1)]
        tiles.append(cv2.warpAffine(source, tile_matrix, (end - start, height)))
    return np.hstack(tiles).astype(np.uint8, copy=False)


def _apply_deepfont_effects(
    coverage: Uint8Image, pixel_scale: float, rng: Random, log: AugmentationLog
) -> Uint8Image:
    """Apply DeepFont's blur (scaled by `pixel_scale`), illumination gradient and noise."""
    sigma = log["blur"] = round(rng.uniform(2.5, 3.5) * pixel_scale, 2)
    corner_intensities = log["gradient"] = [rng.randint(170, 255) for _ in range(3)]
    top_left, top_right, bottom_left = corner_intensities
    noise_sigma = log["noise"] = 3
    horizontal = np.linspace(top_left, top_right, coverage.shape[1], dtype=np.float32)
    vertical = np.linspace(0, (bottom_left - top_left) / 4, len(coverage), dtype=np.float32)
    shaded = cv2.multiply(
        255 - effects.blur_image(coverage, sigma),
        horizontal + vertical[:, None],
        scale=1 / 255,
        dtype=cv2.CV_32F,
    )
    noise = effects.sample_noise(rng, coverage.shape)
    return np.asarray(cv2.addWeighted(shaded, 1, noise, noise_sigma, 0, dtype=cv2.CV_8U))
