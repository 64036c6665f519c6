"""The two logistic models of a calibration, fitted by damped Newton steps."""

import numpy as np

from fontid.utils.arrays import BoolArray, RealArray
from fontid.utils.numerics import compute_sigmoid, compute_softmax

_STEP_SIZE, _STEP_COUNT = 0.5, 40
#: Added to the probability of the correct answer, so that a few hopeless samples do not set the
#: temperature for all.
_PROBABILITY_FLOOR = 0.003
_BIAS_REGULARISATION, _REGULARISATION = 1e-3, 0.2


def fit_softmax(
    features: RealArray,
    is_present: BoolArray,
    is_correct: BoolArray,
    sample_weights: RealArray,
    prior: RealArray,
) -> RealArray:
    """Return the feature weights under which the correct candidates are the most probable.

    `features` is (samples, candidates, features), and the two masks are (samples, candidates).
    The weights are regularised towards `prior`, the more weakly the larger it is.
    """
    weights, regularisation = prior.copy(), np.diag(2 / (prior**2 + 1))
    for _ in range(_STEP_COUNT):
        probabilities = compute_softmax(np.where(is_present, features @ weights, -np.inf))
        centred = features - np.einsum("sc,scf->sf", probabilities, features)[:, None]
        correct = probabilities * is_correct
        posteriors = correct / (correct.sum(1, keepdims=True) + _PROBABILITY_FLOOR)
        gradient = np.einsum("s,sc,scf->f", sample_weights, posteriors, centred)
        gradient -= regularisation @ (weights - prior)
        rows = centred.reshape(-1, len(prior))
        hessian = rows.T @ (rows * (sample_weights[:, None] * probabilities).reshape(-1, 1))
        weights += _STEP_SIZE * np.linalg.solve(hessian + regularisation, gradient)
    return weights


def fit_known_probability(
    features: RealArray, probabilities: RealArray, is_correct: BoolArray, sample_weights: RealArray
) -> RealArray:
    """Return weights such that `probabilities * sigmoid(features @ weights)` predicts `is_correct`.

    `features` is (samples, features), and its first column is the constant 1.
    """
    probabilities, weights = np.minimum(probabilities, 0.999), np.zeros(features.shape[1])
    regularisation = np.diag([_BIAS_REGULARISATION] + [_REGULARISATION] * (len(weights) - 1))
    for _ in range(_STEP_COUNT):
        known = compute_sigmoid(features @ weights)
        predictions = known * probabilities
        scales = sample_weights * (1 - known) / (1 - predictions)
        gradient = features.T @ (scales * (is_correct - predictions)) - regularisation @ weights
        hessian = features.T @ (features * (scales * predictions * (1 - known))[:, None])
        weights += _STEP_SIZE * np.linalg.solve(hessian + regularisation, gradient)
    return weights
