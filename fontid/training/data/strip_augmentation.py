"""The augmentation of the encoder's strips on the device, which is new at every step.

Each effect applies to a fixed number of random strips, so shapes are static and the cost is
proportional to the effect's frequency. Effects take and return images (N, 1, H, W) in about 0..1.
Their randomness comes from torch's generator.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fontid.preprocessing import strips
from fontid.synthesis.effects import sample_texture
from fontid.training.data.encoder_batches import STRIP_WIDTH, EncoderBatch
from fontid.utils.arrays import Uint8Image

# The fraction of a batch that each effect applies to.
_WARP_FRACTION = 0.25
_GAMMA_FRACTION = 0.15
_TEXTURE_FRACTION = 0.12
_SHOW_THROUGH_FRACTION = 0.03
_PIXEL_GRID_FRACTION = 0.03
_OCCLUSION_FRACTION = 0.06
_NOISE_FRACTION = 0.15

_CRUMPLE_PROBABILITY = 0.3  # For a warped strip.
_MAX_CYLINDER_CURVATURE = 0.08
_TEXTURE_COUNT, _MAX_TEXTURE_AMPLITUDE = 1024, 2.5


def create_textures(backgrounds: Sequence[Uint8Image]) -> Tensor:
    """Return strip-sized textures (T, 1, H, W): crops of the photos `backgrounds`, and noise."""
    rng = Random(0)
    textures = [
        sample_texture(rng, strips.HEIGHT, STRIP_WIDTH, strips.SIZE, backgrounds)
        for _ in range(_TEXTURE_COUNT)
    ]
    stacked = torch.as_tensor(np.stack(textures)[:, None])
    return stacked.clamp(-_MAX_TEXTURE_AMPLITUDE, _MAX_TEXTURE_AMPLITUDE).half()


def _sample_uniform(images: Tensor, low: float = 0, high: float = 1) -> Tensor:
    """Return one value (N, 1, 1, 1) from `low` to `high` for each of `images`."""
    return torch.rand(len(images), 1, 1, 1, device=images.device) * (high - low) + low


def _sample_normal(images: Tensor, sigma: float) -> Tensor:
    """Return one value (N, 1, 1, 1) with the standard deviation `sigma` for each of `images`."""
    return torch.randn(len(images), 1, 1, 1, device=images.device) * sigma


def _sample_smooth_noise(images: Tensor, row_count: int, column_count: int) -> Tensor:
    """Return noise of the shape of `images`, interpolated from `row_count` × `column_count`."""
    coarse = torch.randn(len(images), 1, row_count, column_count, device=images.device)
    noise: Tensor = functional.interpolate(coarse, images.shape[2:], mode="bilinear")
    return noise


def _get_coordinates(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return the x (W,) and y (H, 1) of the pixel centres of `images`, from -1 to 1."""
    y, x = (
        (torch.arange(size, device=images.device) + 0.5) * 2 / size - 1 for size in images.shape[2:]
    )
    return x, y[:, None]


def _sample_subset(images: Tensor, fraction: float) -> Tensor:
    """Return the indices of a random `fraction` of `images`, and of one at least."""
    count = max(1, round(len(images) * fraction))
    return torch.rand(len(images), device=images.device).topk(count).indices


def _warp_strips(images: Tensor) -> tuple[Tensor, Tensor]:
    """Apply a cylinder, a curved baseline, residual perspective, and sometimes crumpling.

    Also return the cylinder's curvature (N,), the only term that moves letters noticeably.
    """
    (x, y), (height, width) = _get_coordinates(images), images.shape[2:]
    limit, baseline = _MAX_CYLINDER_CURVATURE, 2 * strips.BASELINE / height - 1
    curvature = _sample_normal(images, 0.035).clamp(-limit, limit)
    crumple = _sample_uniform(images, 0, 0.7) * (_sample_uniform(images) < _CRUMPLE_PROBABILITY)
    source_x = (
        x
        + curvature * (x * x - 1)
        + _sample_normal(images, 0.006) * x * y
        + _sample_smooth_noise(images, 4, 14) * crumple * 2 / width
    )
    source_y = (
        baseline
        + (y - baseline) * (1 + _sample_normal(images, 0.04) * x)
        + _sample_normal(images, 0.07) * (x * x - 1 / 3)
        + _sample_smooth_noise(images, 3, 10) * crumple * 2 / height
    )
    grid = torch.stack([source_x[:, 0], source_y[:, 0]], 3)
    warped = functional.grid_sample(images, grid, "bicubic", "border", align_corners=False)
    return warped, curvature.flatten()


def _warp_positions(positions: Tensor, curvature: Tensor, width: int) -> Tensor:
    """Move x coordinates `positions` (N, ...) as `curvature` (N,) does in a strip of `width`."""
    x = (positions.flatten(1) * 2 / width - 1).clamp(-1, 1)
    return positions - (curvature[:, None] * (x * x - 1) * width / 2).view_as(positions)


def _apply_gamma(images: Tensor) -> Tensor:
    return (images.clamp(min=0) + 0.03).pow(_sample_normal(images, 0.35).exp())


def _add_texture(textures: Tensor, images: Tensor) -> Tensor:
    """Add one of `textures` to the background only, or to the letters as well."""
    texture = textures[torch.randint(len(textures), (len(images),), device=images.device)]
    mask = images.masked_fill(_sample_uniform(images) < 0.4, 1)
    return images + _sample_normal(images, 0.13) * texture * mask


def _add_show_through(images: Tensor) -> Tensor:
    """Add the faint mirror image of another strip, as from the back of a page."""
    return images + _sample_uniform(images, 0.05, 0.3) * images.roll(1, 0).flip(3)


def _add_pixel_grid(images: Tensor) -> Tensor:
    """Add the grid, or the moiré, of a photographed screen."""
    x, y = _get_coordinates(images)
    columns = torch.sin(x * _sample_uniform(images, 50, 250) + y * _sample_normal(images, 4))
    rows = torch.sin(y * _sample_uniform(images, 12, 62) + x * _sample_normal(images, 4))
    return images + _sample_uniform(images, 0.02, 0.1) * (columns + rows)


def _add_occlusion(images: Tensor) -> Tensor:
    """Cover part of each strip with a wire or with blobs."""
    (x, y), (height, width) = _get_coordinates(images), images.shape[2:]
    angle = _sample_uniform(images, 0, math.tau)
    dx = (x - _sample_uniform(images, -1, 1)) * width / 2
    dy = (y - _sample_uniform(images, -1, 1)) * height / 2
    wire = _sample_uniform(images, 0.6, 2.5) - (dx * angle.cos() + dy * angle.sin()).abs()
    blobs = _sample_smooth_noise(images, 3, 10) * 6 - 7
    opacity = wire.where(_sample_uniform(images) < 0.5, blobs).clamp(0, 1)
    return images + (_sample_uniform(images, -0.1, 1.1) - images) * opacity


def _add_noise(images: Tensor) -> Tensor:
    grain = _sample_smooth_noise(images, 16, 64)
    noise = torch.randn_like(images).where(_sample_uniform(images) < 0.5, grain)
    return images + 0.1 * _sample_uniform(images).square() * noise


def augment_strips(batch: EncoderBatch[Tensor], textures: Tensor) -> EncoderBatch[Tensor]:
    """Return a randomly warped and degraded copy of `batch`, with float images and new labels.

    `textures` is the result of `create_textures`.
    """
    images, width = batch.images.float(), batch.images.shape[3]
    minimum = images.amin((2, 3), keepdim=True)
    contrast = images.amax((2, 3), keepdim=True) - minimum + 1
    images = (images - minimum) / contrast

    warped = _sample_subset(images, _WARP_FRACTION)
    images[warped], warped_curvature = _warp_strips(images[warped])
    curvature = images.new_zeros(len(images)).index_copy(0, warped, warped_curvature)
    effects: list[tuple[Callable[[Tensor], Tensor], float]] = [
        (_apply_gamma, _GAMMA_FRACTION),
        (partial(_add_texture, textures), _TEXTURE_FRACTION),
        (_add_show_through, _SHOW_THROUGH_FRACTION),
        (_add_pixel_grid, _PIXEL_GRID_FRACTION),
        (_add_noise, _NOISE_FRACTION),
    ]
    for apply_effect, fraction in effects:
        indices = _sample_subset(images, fraction)
        images[indices] = apply_effect(images[indices])
    occluded = _sample_subset(images, _OCCLUSION_FRACTION)
    images[occluded] = _add_occlusion(images[occluded])
    return batch._replace(
        images=images * contrast + minimum,
        is_plain=batch.is_plain.index_fill(0, torch.cat([warped, occluded]), False),
        span_bounds=_warp_positions(batch.span_bounds, curvature, width),
        space_centres=_warp_positions(batch.space_centres, curvature, width),
    )
