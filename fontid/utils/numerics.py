"""Numerical functions that several packages share."""

import numpy as np
from numpy.typing import ArrayLike

from fontid.utils.arrays import RealArray


def compute_softmax(logits: RealArray) -> RealArray:
    """Return the softmax of `logits` over the last axis, in their shape and precision."""
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def compute_sigmoid(logits: ArrayLike) -> RealArray:
    """Return the logistic function of `logits`, element-wise. It cannot overflow."""
    return np.asarray(0.5 + 0.5 * np.tanh(np.asarray(logits) / 2))
