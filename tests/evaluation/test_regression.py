"""The calibration's two models recover the parameters that generated their data."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fontid.evaluation.metrics import compute_calibration_error
from fontid.evaluation.regression import fit_known_probability, fit_softmax
from fontid.utils.numerics import compute_sigmoid, compute_softmax

WEIGHTS = st.lists(st.floats(-1.5, 1.5), min_size=3, max_size=3).map(np.array)


def sample_choices(weights, count=3000):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(count, 6, len(weights)))
    choices = (features @ weights + rng.gumbel(size=(count, 6))).argmax(1)
    return features, np.arange(6) == choices[:, None]


@settings(max_examples=8)
@given(WEIGHTS)
def test_softmax_fit_recovers_its_weights(expected):
    features, is_correct = sample_choices(expected)
    is_present, sample_weights = np.ones_like(is_correct), np.ones(len(features))
    fitted = fit_softmax(features, is_present, is_correct, sample_weights, np.zeros(3))
    assert fitted == pytest.approx(expected, abs=0.1, rel=0.12)


def test_softmax_fit_ignores_absent_candidates_and_keeps_the_prior_of_a_constant_feature():
    features, is_correct = sample_choices(np.array([1.0, -1.0, 0.0]))
    features[..., 2] = 7
    padded = np.concatenate([features, np.full_like(features, 50)], axis=1)
    is_present = np.tile(np.arange(12) < 6, (len(features), 1))
    is_correct = np.pad(is_correct, ((0, 0), (0, 6)))
    fitted = fit_softmax(
        padded, is_present, is_correct, np.ones(len(padded)), np.array([0, 0, 3.0])
    )
    assert fitted == pytest.approx([1, -1, 3], abs=0.1)


@settings(max_examples=8)
@given(WEIGHTS)
def test_known_probability_fit_is_calibrated(expected):
    rng = np.random.default_rng(0)
    features = np.c_[np.ones(8000), rng.normal(size=(8000, 2))]
    conditional = rng.uniform(0.4, 1, 8000)
    is_correct = rng.random(8000) < conditional * compute_sigmoid(features @ expected)
    fitted = fit_known_probability(features, conditional, is_correct, np.ones(8000))
    assert fitted == pytest.approx(expected, abs=0.25)
    predictions = conditional * compute_sigmoid(features @ fitted)
    assert compute_calibration_error(predictions, is_correct) < 0.025


@given(st.lists(st.floats(-1e4, 1e4), min_size=1, max_size=9).map(np.array))
def test_softmax_and_sigmoid_are_finite_and_agree(logits):
    assert compute_softmax(logits).sum() == pytest.approx(1)
    pairs = np.c_[logits, np.zeros_like(logits)]
    assert compute_sigmoid(logits) == pytest.approx(compute_softmax(pairs)[:, 0], abs=1e-9)
