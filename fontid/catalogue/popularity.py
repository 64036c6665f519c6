"""Estimate the usage of each family, on one scale for open and commercial typefaces."""

from collections.abc import Sequence

import numpy as np

from fontid.typefaces.face import Face
from fontid.utils.arrays import FloatArray

_DOWNLOADS_PER_UNIT = 1000
_MIN_REGRESSION_FAMILY_COUNT = 20
_MIN_EXPONENT = 0.1


def compute_popularity(faces: Sequence[Face]) -> FloatArray:
    """Return, for each of `faces`, log1p of its family's monthly downloads in thousands.

    Commercial typefaces have no downloads, so downloads are also predicted from `collections`, by
    a power law fitted to the families that have both counts. The greater value is used.
    """
    counts = {face.family: (face.downloads, face.collections) for face in faces}
    log_counts = np.log([pair for pair in counts.values() if all(pair)]).reshape(-1, 2)
    # With too few families to fit, one collection counts as one unit.
    exponent, intercept = 1.0, np.log(_DOWNLOADS_PER_UNIT)
    if len(log_counts) >= _MIN_REGRESSION_FAMILY_COUNT and np.ptp(log_counts[:, 1]):
        exponent, intercept = np.polyfit(log_counts[:, 1], log_counts[:, 0], 1)
    downloads, collections = np.array([counts[face.family] for face in faces], float).T
    predicted = np.exp(intercept) * collections ** max(exponent, _MIN_EXPONENT)
    return np.asarray(np.log1p(np.maximum(downloads, predicted) / _DOWNLOADS_PER_UNIT), np.float32)
