"""The rank stage: from groups of lines to designs and typefaces with probabilities."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fontid.matching.answers import select_typeface
from fontid.matching.descriptions import select_named_face
from fontid.matching.features import RankingConfig, score_groups
from fontid.matching.grouping import Group
from fontid.matching.scoring import Scorer, Scores, pool_embeddings
from fontid.typefaces.groups import get_typeface_name
from fontid.utils.arrays import BoolArray, IndexArray, RealArray

_RUNNER_UP_COUNT = 3
_MAX_LETTER_COUNT, _MAX_LINE_SIZE = 25, 40  # Beyond these, the open-set features are constant.


class Ranking(NamedTuple):
    """A group's designs, with one row for each, in descending order of probability."""

    group: Group
    scores: Scores
    faces: IndexArray  #: The face that represents each design in an answer.
    probabilities: RealArray  #: Conditional on the font being in the index.
    is_listed: BoolArray  #: Whether the design has a face that passes the filter.
    typefaces: list[str]  #: For the leading rows only, which include a listed one.
    design_features: dict[str, float]  #: The open-set features of the first design.
    typeface_features: dict[str, float]  #: Those of the most probable typeface.

    def select_typeface(self) -> tuple[int, float]:
        """Return the closest listed row of the most probable typeface, and its probability."""
        count = len(self.typefaces)
        return select_typeface(
            self.typefaces, self.probabilities[:count].tolist(), self.is_listed[:count].tolist()
        )


class Ranker:
    """With `only_free`, a design is named by its free member, which may be another typeface."""

    def __init__(self, scorer: Scorer, config: RankingConfig, *, only_free: bool = False) -> None:
        self._scorer, self._config, self._only_free = scorer, config, only_free
        self._get_typeface_name = lru_cache(8192)(self._find_typeface_name)

    def _find_typeface_name(self, face_index: int) -> str:
        face = select_named_face(self._scorer.index, face_index, only_free=self._only_free)[1]
        return get_typeface_name(face.design)

    def rank_groups(self, groups: Sequence[Group], max_groups: int | None = None) -> list[Ranking]:
        """Rank the first `max_groups` of an image's `groups`; by default, all of them."""
        all_scores = score_groups(groups, self._scorer, self._config, max_groups)
        return list(map(self._rank_designs, groups, all_scores))

    def _rank_designs(self, group: Group, scores: Scores) -> Ranking:
        scorer = self._scorer
        positions, probabilities = scorer.select_designs(scores)
        faces, is_listed = scores.faces[positions], np.ones(len(positions), bool)
        if scorer.listed is not None:
            faces = _substitute_listed_faces(faces, scores, scorer.listed, scorer.index.design_ids)
            is_listed = scorer.listed[faces]
        count = max(self._config.typeface_row_count, int(is_listed.argmax()) + 1)
        typefaces = list(map(self._get_typeface_name, faces[:count].tolist()))
        row, _ = select_typeface(typefaces, probabilities[:count].tolist(), [True] * len(typefaces))
        other_rows = [other for other, name in enumerate(typefaces) if name != typefaces[row]]
        features = (
            _compute_open_set_features(group, scores, scorer, best, others[:_RUNNER_UP_COUNT])
            for best, others in (
                (positions[0], positions[1:]),
                (positions[row], positions[other_rows]),
            )
        )
        return Ranking(group, scores, faces, probabilities, is_listed, typefaces, *features)


def _substitute_listed_faces(
    faces: IndexArray, scores: Scores, listed: BoolArray, design_ids: IndexArray
) -> IndexArray:
    """Replace each of `faces` with the best listed face of its design, if it has one."""
    positions = np.flatnonzero(listed[scores.faces])
    ascending = scores.faces[positions[np.argsort(scores.logits[positions])]].tolist()
    best_listed = {int(design_ids[face]): face for face in ascending}
    return np.array([best_listed.get(int(design_ids[face]), face) for face in faces.tolist()])


def _compute_open_set_features(
    group: Group, scores: Scores, scorer: Scorer, best: int, runners_up: IndexArray
) -> dict[str, float]:
    """Return the features that tell a font in the index from a lookalike of one.

    `best` and `runners_up` are positions in the shortlist. The keys are stored in calibrations.
    """
    index, embedding, face = scorer.index, pool_embeddings(group), scores.faces[best : best + 1]
    best_score, count = scores.letter_scores[best], embedding.effective_character_count
    runner_up_scores = scores.letter_scores[runners_up if len(runners_up) else [best]]
    letters = scorer.encoder.project_to_reference_space(embedding.letters)
    cosines = (index.get_glyph_embeddings(face)[0] * letters).sum(1)
    weights = embedding.weights * index.has_letters(face)[0]
    similarity = float(cosines @ weights / (weights.sum() + 1e-3))
    # A lookalike has most letters right, and a few clearly wrong.
    clear_cosines = np.sort(cosines[weights > 0.5])
    worst = clear_cosines[: 1 + len(clear_cosines) // 4]
    return {
        "base": 1,
        "distance": math.log(1.02 - min(similarity, 1)),
        "lead": math.log1p(max(0, best_score - runner_up_scores[0])),
        "lead_over_three": math.log1p(max(0, best_score - runner_up_scores.mean())),
        "amount": math.log(min(count, _MAX_LETTER_COUNT) + 1),
        "letters": math.log(max(best_score, 1)),
        "popularity": float(index.popularity[face[0]]),
        "missing": 1 - float(weights.sum() + 1e-3) / (count + 1e-3),
        "size": math.log(min(group[0].recognised.line.size, _MAX_LINE_SIZE) / _MAX_LINE_SIZE),
        "worst_letters": math.log(1.02 - min(float(worst.mean()), 1)) if len(worst) else 0,
    }
