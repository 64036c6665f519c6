"""Fitting a model's calibration on synthetic lines and on labelled images."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fontid.evaluation.metrics import LabelledImage
from fontid.evaluation.regression import fit_known_probability, fit_softmax
from fontid.evaluation.samples import (
    CalibrationSample,
    generate_real_samples,
    generate_synthetic_samples,
)
from fontid.inference.model import Model
from fontid.matching.calibration import (
    DEFAULT_OPEN_SET_WEIGHTS,
    DEFAULT_RANKING_WEIGHTS,
    Calibration,
)
from fontid.matching.features import RankingConfig, score_groups
from fontid.matching.ranking import Ranker, Ranking
from fontid.matching.scoring import Scorer, Scores
from fontid.pipeline.pipeline import Pipeline
from fontid.typefaces.face import Face, normalise_name
from fontid.typefaces.groups import get_typeface_name
from fontid.utils.arrays import BoolArray
from fontid.utils.progress import ProgressCallback, ignore_progress

_MIN_SAMPLE_COUNT, _MAX_SYNTHETIC_COUNT = 80, 1500
_DESIGN_COUNT = 40  # The leading designs of each sample; the others have no probability.
_SYNTHETIC_WEIGHT = 0.3  # Relative to a labelled image.
_REMOVED_WEIGHT = 0.12  # Of a sample whose answer is removed from the index.
#: Synthetic lines have one font each, sampled uniformly, so they say nothing of these features.
_PRIOR_FEATURES = ("popularity", "in_print", "unusual", "elsewhere")


class TopPrediction(NamedTuple):
    """The most probable design, or typeface, of a sample."""

    sample: CalibrationSample
    features: dict[str, float]  #: Its open-set features.
    probability: float  #: Conditional on the font being in the index.
    is_correct: bool
    is_removed: bool  #: Whether the correct answer was removed from the index for this prediction.


def calibrate_model(
    model: Model,
    faces: Sequence[Face],
    real: Sequence[LabelledImage] = (),
    on_progress: ProgressCallback = ignore_progress,
) -> None:
    """Calibrate `model` on lines rendered in `faces` and on `real` images, and save that."""
    pipeline = Pipeline(model, threads=1)
    matchers = map(pipeline.matchers.get_index_matcher, model.letters.scripts)
    scorer, samples = next(filter(None, matchers)).scorer, []
    count = min(_MAX_SYNTHETIC_COUNT, max(_MIN_SAMPLE_COUNT, 2 * len(faces)))
    for source in (
        generate_synthetic_samples(pipeline, scorer, faces, count),
        generate_real_samples(pipeline, scorer, real),
    ):
        for sample in source:
            samples.append(sample)
            on_progress(len(samples), count + len(real), "lines to calibrate on")
    fit_calibration(scorer, samples).save(model)


def fit_calibration(scorer: Scorer, samples: Sequence[CalibrationSample]) -> Calibration:
    """Fit the ranking weights on all `samples`, and the open-set weights on the real ones."""
    for _ in range(2):  # The weights decide which faces get the slower features.
        weights = fit_ranking_weights(scorer, score_samples(scorer, samples))
        scorer = replace(scorer, calibration=Calibration(weights))
    real = [sample for sample in samples if sample.label]
    predictions = find_top_predictions(scorer, real if len(real) >= _MIN_SAMPLE_COUNT else samples)
    return Calibration(weights, *map(fit_open_set_weights, predictions))


def score_samples(
    scorer: Scorer, samples: Sequence[CalibrationSample]
) -> list[tuple[CalibrationSample, Scores]]:
    """Return each of `samples` with the scores of its first group."""
    config = RankingConfig()
    return [(sample, score_groups(sample.groups, scorer, config, 1)[0]) for sample in samples]


def fit_ranking_weights(
    scorer: Scorer, scored: Sequence[tuple[CalibrationSample, Scores]]
) -> dict[str, float]:
    """Return the ranking weights under which the correct designs are the most probable."""
    features = np.zeros((len(scored), _DESIGN_COUNT, len(DEFAULT_RANKING_WEIGHTS)))
    is_correct, is_present = np.zeros((2, len(scored), _DESIGN_COUNT), bool)
    for row, (sample, scores) in enumerate(scored):
        positions = scorer.select_designs(scores)[0][:_DESIGN_COUNT]
        is_present[row, : len(positions)] = True
        is_correct[row, : len(positions)] = sample.is_correct[scores.faces[positions]]
        for column, name in enumerate(DEFAULT_RANKING_WEIGHTS):
            if name in scores.features and (sample.label or name not in _PRIOR_FEATURES):
                features[row, : len(positions), column] = scores.features[name][positions]
    sample_weights = np.array([1 if sample.label else _SYNTHETIC_WEIGHT for sample, _ in scored])
    prior = np.array(list(DEFAULT_RANKING_WEIGHTS.values()))
    weights = fit_softmax(
        features, is_present, is_correct, sample_weights * is_correct.any(1), prior
    )
    return dict(zip(DEFAULT_RANKING_WEIGHTS, weights.round(4).tolist(), strict=True))


def find_top_predictions(
    scorer: Scorer, samples: Sequence[CalibrationSample]
) -> tuple[list[TopPrediction], list[TopPrediction]]:
    """Return the predicted designs and the predicted typefaces of `samples`.

    Each sample is ranked as it is, and again as if the index lacked its design or its typeface.
    """
    index, config = scorer.index, RankingConfig()
    designs = (index.get_face(face_index).design for face_index in range(len(index)))
    typefaces = np.array([normalise_name(get_typeface_name(design)) for design in designs])

    def rank_without(sample: CalibrationSample, removed: BoolArray) -> Ranking:
        reduced = replace(scorer, allowed=scorer.allowed & ~removed)
        return Ranker(reduced, config).rank_groups(sample.groups, 1)[0]

    ranker, predictions = Ranker(scorer, config), (list[TopPrediction](), list[TopPrediction]())
    for sample in samples:
        complete = ranker.rank_groups(sample.groups, 1)[0]
        members = sample.is_correct | np.isin(typefaces, list(sample.typefaces))
        levels = (_predict_design, sample.is_correct), (_predict_typeface, members)
        for results, (predict, removed) in zip(predictions, levels, strict=True):
            results.append(predict(sample, complete, False))
            if removed.any() and (scorer.allowed & ~removed).any():
                results.append(predict(sample, rank_without(sample, removed), True))
    return predictions


def _predict_design(sample: CalibrationSample, ranking: Ranking, is_removed: bool) -> TopPrediction:
    probability, is_correct = float(ranking.probabilities[0]), sample.is_correct[ranking.faces[0]]
    return TopPrediction(sample, ranking.design_features, probability, bool(is_correct), is_removed)


def _predict_typeface(
    sample: CalibrationSample, ranking: Ranking, is_removed: bool
) -> TopPrediction:
    row, probability = ranking.select_typeface()
    is_correct = normalise_name(ranking.typefaces[row]) in sample.typefaces
    return TopPrediction(sample, ranking.typeface_features, probability, is_correct, is_removed)


def fit_open_set_weights(predictions: Sequence[TopPrediction]) -> dict[str, float]:
    """Return the open-set weights under which the calibrated probabilities come true."""
    names = list(DEFAULT_OPEN_SET_WEIGHTS)
    features = [[prediction.features[name] for name in names] for prediction in predictions]
    weights = fit_known_probability(
        np.array(features).reshape(-1, len(names)),
        np.array([prediction.probability for prediction in predictions]),
        np.array([prediction.is_correct for prediction in predictions], bool),
        np.array([_REMOVED_WEIGHT if p.is_removed else 1.0 for p in predictions]),
    )
    return dict(zip(names, weights.round(4).tolist(), strict=True))
