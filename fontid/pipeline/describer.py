"""The describe stage: from a ranking to calibrated matches, a typeface and a setting."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from fontid.matching.answers import Answer
from fontid.matching.descriptions import describe_design
from fontid.matching.matches import Match, TypefaceMatch
from fontid.matching.ranking import Ranking
from fontid.matching.scoring import Scorer
from fontid.matching.segmentation import trim_margins
from fontid.matching.typography import estimate_setting


class Describer:
    """With `only_free`, each design is named by its free member."""

    def __init__(self, scorer: Scorer, *, only_free: bool = False) -> None:
        self._scorer = scorer
        self._describe = lru_cache(2048)(
            partial(describe_design, scorer.index, only_free=only_free)
        )

    def describe_ranking(self, ranking: Ranking, top: int) -> Answer:
        """Return the `top` listed designs. Their probabilities allow for unlisted faces too."""
        index, calibration = self._scorer.index, self._scorer.calibration
        known = calibration.compute_known_probability(ranking.design_features)
        typeface_known = calibration.compute_typeface_known_probability(ranking.typeface_features)

        def build_match(row: int) -> Match:
            description = self._describe(int(ranking.faces[row]))
            return description.to_match(ranking.probabilities[row] * known)

        rows = np.flatnonzero(ranking.is_listed)[:top].tolist()
        matches, best_face = list(map(build_match, rows)), int(ranking.faces[rows[0]])
        setting, axes = estimate_setting(ranking.group[0], index, best_face)
        if matches[0].axes == index.get_face(best_face).axis_values:
            matches[0] = replace(matches[0], axes=axes)
        closest_row, total = ranking.select_typeface()
        closest = matches[0] if closest_row == rows[0] else build_match(closest_row)
        typeface = TypefaceMatch.from_closest(closest, total * typeface_known)
        return Answer(list(map(trim_margins, ranking.group)), matches, typeface, setting)
