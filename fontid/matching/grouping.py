"""The group stage: joining the lines, or parts of lines, that are set in one font."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fontid.matching.embedding import EmbeddedLine
from fontid.matching.scoring import EncodedLine, Scorer, Scores, pool_embeddings
from fontid.matching.segmentation import trim_margins

Group = list[EncodedLine]
"""Lines that share a font, the most prominent first."""


@dataclass(frozen=True)
class GroupingConfig:
    """A cost is the logit that a line and a group lose by sharing one face."""

    max_line_cost: float = 5.0
    max_part_cost: float = 3.5  #: Lower, since blur and ink spread are constant along a line.
    #: A line that matches no face loses little by taking any, so it must also resemble the group's.
    min_similarity: float = 0.42
    max_weight_difference: int = 250  #: Lines of one design and slant within this cost nothing.
    max_requested_words_loss: float = 0.1  #: The similarity lost by taking the whole line's face.


def group_lines(
    lines: Sequence[EmbeddedLine], scorer: Scorer, config: GroupingConfig
) -> list[Group]:
    """Choose between each line and its parts, and cluster them. The most prominent comes first."""
    items = [item for line in lines for item in _select_segments(line, scorer, config)]
    return _cluster_lines(items, scorer, config)


def _select_segments(
    line: EmbeddedLine, scorer: Scorer, config: GroupingConfig
) -> list[tuple[EncodedLine, float]]:
    """Return the whole line or its parts, each with the maximum cost of joining a group."""
    whole, parts = line
    if whole.recognised.requested_words and parts:
        (words,) = parts
        line_face = scorer.score_embedding(whole.embedding).best_face
        loss = scorer.compute_similarity(words.embedding)
        loss -= scorer.compute_similarity(words.embedding, line_face)
        if loss < config.max_requested_words_loss:  # The whole line is more evidence of that font.
            words = replace(whole, recognised=trim_margins(words))
        return [(words, config.max_line_cost)]
    items = [(part, config.max_part_cost) for part in parts]
    is_split = len(_cluster_lines(items, scorer, config)) > 1
    return items if is_split else [(whole, config.max_line_cost)]


def _cluster_lines(
    items: list[tuple[EncodedLine, float]], scorer: Scorer, config: GroupingConfig
) -> list[Group]:
    """The lines with the most letters start the groups, and the others join the cheapest one."""
    groups: list[Group] = []
    group_scores: list[Scores] = []
    for line, max_cost in sorted(items, key=lambda i: -i[0].embedding.effective_character_count):
        scores = scorer.score_embedding(line.embedding)
        costs = [_compute_cost(other, scores, scorer, config) for other in group_scores]
        cost, nearest = min(zip(costs, range(len(costs)), strict=True), default=(np.inf, 0))
        if cost < max_cost and (
            cost == 0
            or scorer.compute_similarity(line.embedding, group_scores[nearest].best_face)
            > config.min_similarity
        ):
            groups[nearest].append(line)
            group_scores[nearest] = scorer.score_embedding(pool_embeddings(groups[nearest]))
        else:
            groups.append([line])
            group_scores.append(scores)
    for group in groups:
        group.sort(key=lambda line: -line.recognised.prominence)
    return sorted(groups, key=lambda group: -group[0].recognised.prominence)


def _compute_cost(first: Scores, second: Scores, scorer: Scorer, config: GroupingConfig) -> float:
    index, a, b = scorer.index, first.best_face, second.best_face
    if (
        index.design_ids[a] == index.design_ids[b]
        and index.italic[a] == index.italic[b]
        and abs(index.weight[a] - index.weight[b]) < config.max_weight_difference
    ):
        return 0
    _, in_first, in_second = np.intersect1d(first.faces, second.faces, True, True)
    best_shared = (first.logits[in_first] + second.logits[in_second]).max(initial=-np.inf)
    return float(first.logits.max() + second.logits.max() - best_shared)
