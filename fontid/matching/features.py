"""The ranking features that are too slow to compute while lines are being grouped."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fontid.matching.grouping import Group
from fontid.matching.overlay import Overlay
from fontid.matching.proportions import compute_proportion_errors, get_span_metrics
from fontid.matching.scoring import (
    EncodedLine,
    Scorer,
    Scores,
    compute_feature_scale,
    pool_embeddings,
)
from fontid.utils.arrays import FloatArray

Features = dict[str, FloatArray]


@dataclass(frozen=True)
class RankingConfig:
    """Thresholds of the rank stage."""

    #: The keys of `FEATURE_EXTRACTORS`, in order. Each sees the logits of those before it.
    features: tuple[str, ...] = ("proportions", "overlay")
    other_group_logit: float = 3.0  #: What a design gains if another group is certainly set in it.
    sharp_line_size: float = 36  #: In pixels. A larger line is no better for measuring.
    overlay_face_count: int = 6
    overlay_logit_range: float = 5.0  #: How far behind the best face an overlaid one may be.
    max_monogram_letter_count: float = 2.3
    min_monogram_size: float = 40  #: In pixels.
    monogram_overlay_face_count: int = 30
    monogram_overlay_logit_range: float = 10.0
    monogram_overlay_weight: float = 3
    typeface_row_count: int = 20  #: The leading designs whose probabilities are summed by typeface.


def score_groups(
    groups: Sequence[Group], scorer: Scorer, config: RankingConfig, max_groups: int | None = None
) -> list[Scores]:
    """Return the complete scores of the first `max_groups` groups; by default, of all."""
    design_ids = scorer.index.design_ids
    initial = [scorer.score_embedding(pool_embeddings(group)) for group in groups]
    probabilities = np.zeros((len(groups), design_ids.max() + 1), np.float32)
    for row, scores in zip(probabilities, initial, strict=True):
        positions, design_probabilities = scorer.select_designs(scores)
        row[design_ids[scores.faces[positions]]] = design_probabilities
    results = []
    for group_index, (group, scores) in enumerate(zip(groups[:max_groups], initial, strict=False)):
        in_other_groups = np.delete(probabilities, group_index, axis=0).max(0, initial=0)
        odds = math.expm1(config.other_group_logit) * in_other_groups[design_ids[scores.faces]]
        scores = scorer.add_features(scores, {"elsewhere": np.log1p(odds)})
        for name in config.features:
            if features := FEATURE_EXTRACTORS[name](group, scores, scorer, config):
                scores = scorer.add_features(scores, features)
        results.append(scores)
    return results


def _select_clearest_line(group: Group, config: RankingConfig) -> EncodedLine:
    def score_line(line: EncodedLine) -> float:
        size = min(line.recognised.line.size, config.sharp_line_size)
        return line.embedding.effective_character_count * size

    return max(group, key=score_line)


def _extract_proportions(
    group: Group, scores: Scores, scorer: Scorer, config: RankingConfig
) -> Features:
    """Compare the letters' boxes on the group's clearest line with each face's."""
    line = _select_clearest_line(group, config)
    if line.measurements.is_joined or not scorer.index.has_metrics:
        return {}
    metrics = get_span_metrics(scorer.index, scores.faces, line.encoding.spans)
    return {"proportions": compute_proportion_errors(line.measurements, metrics)}


def _extract_overlay(
    group: Group, scores: Scores, scorer: Scorer, config: RankingConfig
) -> Features:
    """Fit the leading faces' outlines to the group's clearest line, if several designs are close.

    The other faces get the worst fit. A face without outlines gets the fit of the best face with
    outlines, so that the other features decide between those two.
    """
    index, line = scorer.index, _select_clearest_line(group, config)
    count, logit_range, weight = config.overlay_face_count, config.overlay_logit_range, 1.0
    if (
        line.embedding.effective_character_count < config.max_monogram_letter_count
        and line.recognised.line.size > config.min_monogram_size
    ):
        count, logit_range = config.monogram_overlay_face_count, config.monogram_overlay_logit_range
        weight = config.monogram_overlay_weight
    positions = np.argsort(-scores.logits)
    positions = positions[scores.logits[positions] > scores.logits[positions[0]] - logit_range]
    if not np.ptp(index.design_ids[scores.faces[positions]]):
        return {}
    has_outlines = index.has_outlines[scores.faces]
    glyph_sets = {
        position: glyph_set
        for position in positions[has_outlines[positions]][:count].tolist()
        if (glyph_set := index.get_glyph_set(int(scores.faces[position])))
    }
    if len(glyph_sets) < 2:
        return {}
    overlay, positions = Overlay(line.line, line.encoding.spans), np.array(list(glyph_sets))
    fits = np.array(list(map(overlay.fit_glyph_set, glyph_sets.values())), np.float32)
    fits *= compute_feature_scale(line.embedding) * np.array([weight, 1], np.float32)
    gains = scorer.calibration.compute_logits({"residual": fits[:, 0], "spacing": fits[:, 1]})
    best = (scores.logits[positions] + gains).argmax()
    table = np.where(has_outlines[:, None], fits.max(0), fits[best])
    table[positions] = fits
    return {"residual": table[:, 0], "spacing": table[:, 1]}


FEATURE_EXTRACTORS: dict[str, Callable[[Group, Scores, Scorer, RankingConfig], Features]] = {
    "proportions": _extract_proportions,
    "overlay": _extract_overlay,
}
