"""The rectify stage: a network fits the baseline, size, orientation and polarity of a line."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from fontid.inference.onnx_session import OnnxSession
from fontid.preprocessing import strips
from fontid.preprocessing.rectification import (
    MAX_LENGTH,
    RECTIFIER_STRIDE,
    TextLine,
)
from fontid.utils.arrays import RealArray, compute_percentile
from fontid.utils.numerics import compute_sigmoid

# Rows of the network's output. Rows 2 and 3 are the log errors of the first two.
_BASELINE, _LOG_SIZE = 0, 1
_INVERTED, _UPSIDE_DOWN, _TEXT, _NON_LATIN, _CHINESE, _CYRILLIC = range(4, 10)


@dataclass(frozen=True)
class RectificationConfig:
    """Thresholds of the rectify stage."""

    half_turn_margin: float = 3  #: By which the other orientation must be more upright, in logits.
    convergence_distance: float = 0.05  #: A smaller corner movement, in line heights, ends a fit.
    max_refinements: int = 2


class _View(NamedTuple):
    """Where a line lies in the network's input, in pixels."""

    size: float
    baseline: float
    margin: float


_ROUGH_VIEW = _View(float(strips.RECTIFIER_HEIGHT), float(strips.RECTIFIER_HEIGHT), 4.0)
_REFINING_VIEW = _View(19, 23.5, 4)


class Rectifier:
    """Moves a line's corners to its baseline and cap height, and fills in its logits."""

    def __init__(
        self, directory: Path, config: RectificationConfig = RectificationConfig()
    ) -> None:
        self.directory, self._config = directory, config
        self._session = OnnxSession(directory / "model.onnx", threads=1)

    def rectify_line(self, line: TextLine) -> TextLine:
        """Rectify a loosely boxed `line`, and turn it upright."""
        outputs = self._predict(line, _ROUGH_VIEW)
        if (upside_down_logit := _average_logit(outputs, _UPSIDE_DOWN)) > 0:
            turned = line.rotate_half_turn()
            turned_outputs = self._predict(turned, _ROUGH_VIEW)
            gain = upside_down_logit - _average_logit(turned_outputs, _UPSIDE_DOWN)
            if gain > self._config.half_turn_margin:
                line, outputs = turned, turned_outputs
        return self.refine_line(_move_corners(line, outputs, _ROUGH_VIEW))

    def refine_line(self, line: TextLine) -> TextLine:
        """Rectify a `line` whose corners are nearly right, without changing its orientation."""
        for _ in range(self._config.max_refinements):
            outputs, previous_corners = self._predict(line, _REFINING_VIEW), line.corners
            line = _move_corners(line, outputs, _REFINING_VIEW)
            movement = np.abs(line.corners - previous_corners).max()
            if movement < self._config.convergence_distance * line.size * line.scale:
                break
        return replace(
            line,
            grey=-line.grey if _average_logit(outputs, _INVERTED) > 0 else line.grey,
            text_logit=compute_percentile(outputs[_TEXT]),
            upright_logit=-_average_logit(outputs, _UPSIDE_DOWN),
            non_latin_logit=_average_logit(outputs, _NON_LATIN),
            chinese_logit=_average_logit(outputs, _CHINESE),
            cyrillic_logit=_average_logit(outputs, _CYRILLIC),
        )

    def _predict(self, line: TextLine, view: _View) -> RealArray:
        """Return the network's output, of shape (10, columns)."""
        crop = strips.standardise(line.render_view(strips.RECTIFIER_HEIGHT, *view))
        return np.asarray(self._session(crop[None, None])[0][0], np.float64)


def _average_logit(outputs: RealArray, row: int) -> float:
    """Average a row of `outputs` over the columns, weighted by their probability of being text."""
    weights = compute_sigmoid(outputs[_TEXT]) + 1e-6
    return float(outputs[row] @ weights / weights.sum())


def _fit_robust_line(
    x: RealArray, values: RealArray, errors: RealArray, weights: RealArray, slope_deviation: float
) -> tuple[float, float]:
    """Return the intercept and slope of `values` over `x`, by iteratively reweighted least squares.

    `slope_deviation` is the standard deviation of a zero-mean prior on the slope.
    """
    terms = np.array([x**0, x, x * x, values, x * values])
    # Neighbouring columns see the same letters, so each counts as a third of a measurement.
    weights = base_weights = weights / errors**2 / 3
    for _ in range(3):
        count, sum_x, sum_xx, sum_y, sum_xy = (terms @ weights).tolist()
        sum_xx += slope_deviation**-2
        slope = (sum_xy - sum_x * sum_y / count) / (sum_xx - sum_x**2 / count)
        intercept = (sum_y - slope * sum_x) / count
        weights = base_weights / (1 + ((values - intercept - slope * x) / (3 * errors)) ** 2)
    return intercept, slope


def _move_corners(line: TextLine, outputs: RealArray, view: _View) -> TextLine:
    """Return `line` with its corners where `outputs`, predicted for `view`, put them."""
    matrix, _ = line.get_view_transform(*view)
    half_height, length = strips.RECTIFIER_HEIGHT / 2, line.length * view.size
    x = (np.arange(outputs.shape[1]) + 0.5) * RECTIFIER_STRIDE - view.margin - length / 2
    weights = compute_sigmoid(outputs[_TEXT]) + 1e-4
    baseline_errors, size_errors = np.exp(np.clip(outputs[2:4], -3, 3) - 2)
    baseline, slope = _fit_robust_line(
        x, (outputs[_BASELINE] + 1) * half_height, baseline_errors * half_height, weights, 0.1
    )
    log_size, size_slope = _fit_robust_line(
        x, outputs[_LOG_SIZE], size_errors, weights, 0.04 / max(length, 150)
    )
    slope = min(max(slope, -0.3), 0.3)
    ends = np.array([-length / 2, length / 2])
    sizes = half_height * np.exp(np.clip(log_size + size_slope * ends, -1, 1))
    bottoms = np.stack([ends + view.margin + length / 2, baseline + slope * ends], axis=1)
    ascents = sizes[:, None] * np.array([slope, -1]) / np.hypot(slope, 1)
    bottoms[:, 0] -= ascents[:, 0] / 2
    corners = np.vstack([bottoms + ascents, bottoms[::-1]])
    moved = replace(line, corners=cv2.perspectiveTransform(corners[None], np.linalg.inv(matrix))[0])
    return moved if 0.2 < moved.length < 4 * MAX_LENGTH else line
