"""The encoder's inputs and targets, computed on the device with fixed shapes."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from fontid.preprocessing import strips
from fontid.training.data.encoder_batches import EncoderBatch
from fontid.typefaces.letters import LetterClasses

_MIN_VISIBLE_FRACTION = 0.8  # Of a letter's width, for the letter to be an example.
_MIN_COLUMN_COVERAGE = 0.5  # For a column to have a letter's class.


class EncoderTargets(NamedTuple):
    """The labels of N strips of C columns and S spans, and of L letters selected from them."""

    column_classes: Tensor  #: (N, C)
    spelling: Tensor  #: (N, C, 3): the coverage by a letter's centre, a space's, and an accent.
    column_weights: Tensor  #: (N, S, C): the fraction of each span in each column.
    span_indices: Tensor  #: (L,), into the flattened (N, S).
    strip_indices: Tensor  #: (L,)
    letter_classes: Tensor  #: (L,); 0 for padding.
    is_valid: Tensor  #: (L,): False for padding.


def _blur_horizontally(rows: Tensor, radius: int) -> Tensor:
    """Apply a box filter of `radius` to `rows` (N, 1, W), reflecting the border as OpenCV does."""
    width = rows.shape[2]
    period = 2 * width - 2
    positions = torch.arange(-radius, width + radius, device=rows.device).abs() % period
    padded = rows.index_select(2, torch.minimum(positions, period - positions))
    return functional.avg_pool1d(padded, 2 * radius + 1, stride=1)


def standardise_strips(images: Tensor) -> Tensor:
    """Apply `strips.standardise` to each of `images` (N, 1, H, W)."""
    images, radius = images.float(), 2 * images.shape[2]
    images = images - _blur_horizontally(images.mean(2), radius)[:, :, None]
    variance = _blur_horizontally(images.square().mean(2), radius)[:, :, None]
    min_variance = strips.MIN_RELATIVE_VARIANCE * variance.amax(3, keepdim=True)
    return images * (torch.maximum(variance, min_variance) + 1e-3).rsqrt()


def _compute_column_coverage(starts: Tensor, ends: Tensor, column_count: int) -> Tensor:
    """Return the fraction (N, S, `column_count`) of each column that each span (N, S) covers."""
    edges = torch.arange(column_count, device=starts.device)
    left, right = starts[..., None] / strips.COLUMN_WIDTH, ends[..., None] / strips.COLUMN_WIDTH
    return (torch.minimum(right, edges + 1) - torch.maximum(left, edges)).clamp(min=0)


def compute_targets(
    batch: EncoderBatch[Tensor], letters: LetterClasses, letter_count: int
) -> EncoderTargets:
    """Label the columns of `batch` with the classes `letters`, and select `letter_count` letters.

    Excess letters are dropped from the strips that have the most, and missing ones are padding.
    """
    column_count = batch.images.shape[3] // strips.COLUMN_WIDTH
    classes, (starts, ends) = batch.span_classes, batch.span_bounds.unbind(2)
    coverage = _compute_column_coverage(starts, ends, column_count)
    max_coverage, covering_spans = coverage.max(1)
    column_classes = classes.gather(1, covering_spans).masked_fill(
        max_coverage < _MIN_COLUMN_COVERAGE, letters.gap
    )
    radius = strips.COLUMN_WIDTH / 2
    spelling = [
        _compute_column_coverage(centres - radius, centres + radius, column_count).sum(1)
        for centres in ((starts + ends) / 2, batch.space_centres)
    ]
    spelling.append((coverage * batch.is_accented[..., None]).sum(1))

    visible_columns = coverage.sum(2)
    is_visible = visible_columns * strips.COLUMN_WIDTH > _MIN_VISIBLE_FRACTION * (ends - starts)
    is_valid = is_visible & (ends > starts) & (classes < letters.other)
    ranks = is_valid.cumsum(1).masked_fill(~is_valid, classes.shape[1] + 1)
    span_indices = ranks.flatten().topk(letter_count, largest=False).indices
    return EncoderTargets(
        column_classes=column_classes,
        spelling=torch.stack(spelling, 2).clamp(max=1),
        column_weights=coverage / (visible_columns[..., None] + 1e-6),
        span_indices=span_indices,
        strip_indices=span_indices // classes.shape[1],
        letter_classes=(classes * is_valid).flatten()[span_indices],
        is_valid=is_valid.flatten()[span_indices],
    )
