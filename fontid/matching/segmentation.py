"""The words of an encoded line: where their font changes, and where each of them lies."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from fontid.detection.recognised_line import RecognisedLine
from fontid.inference.embeddings import LineEmbedding
from fontid.matching.scoring import EncodedLine, Scorer
from fontid.preprocessing import strips
from fontid.utils.arrays import FloatArray, IndexArray, RealArray

# In line heights. A punctuation mark may have no span, so it needs more room than a letter.
_LETTER_MARGIN, _MARK_MARGIN = 0.15, 1.2


@dataclass(frozen=True)
class SegmentationConfig:
    """Thresholds for splitting a line. A similarity is a mean cosine between letters."""

    explained_similarity: float = 0.7  #: A word above this, with the line's face, is in that face.
    min_outlier_letter_count: float = 2
    similarity_noise: float = 0.1  #: By which some face beats a word's true font by accident.
    min_font_gain: float = 0.45  #: The similarity beyond that, summed over the letters.
    font_change_cost: float = 0.25  #: In the same unit.
    min_weight_difference: int = 200
    candidates_per_word: int = 4
    max_fonts: int = 4


def split_by_font(line: EncodedLine, scorer: Scorer, config: SegmentationConfig) -> list[range]:
    """Return the ranges of word indices that each have one font; none if the line has only one."""
    if len(spans_by_word := _group_spans_by_word(line)) < 2:
        return []
    index, encoder = scorer.index, scorer.encoder
    words = [encoder.embed_spans(line.encoding, spans) for spans in spans_by_word.values()]
    projections = [encoder.project_to_reference_space(word.letters) for word in words]
    counts = np.array([word.effective_character_count for word in words])

    def compare_words(faces: IndexArray) -> FloatArray:
        """Return the similarities, of shape (words, faces)."""
        pairs = zip(projections, words, strict=True)
        return np.array([index.compute_similarities(faces, p, word.weights) for p, word in pairs])

    def find_candidates(embedding: LineEmbedding) -> IndexArray:
        scores = scorer.score_embedding(embedding)
        return scores.faces[np.argsort(-scores.letter_scores)[: config.candidates_per_word]]

    faces = find_candidates(line.embedding)
    is_outlier = compare_words(faces[:1])[:, 0] < config.explained_similarity
    is_outlier &= counts > config.min_outlier_letter_count
    similarities = np.empty((len(words), 0), np.float32)
    if is_outlier.any():
        others = [find_candidates(words[i]) for i in np.flatnonzero(is_outlier)]
        similarities = _select_fonts(
            compare_words(np.concatenate([faces, *others])), counts, config
        )
    if similarities.shape[1] < 2:
        series = np.flatnonzero(index.series_ids == index.series_ids[faces[0]])
        similarities = _select_weights(compare_words(series), index.weight[series], counts, config)
    fonts = _assign_fonts(similarities * counts[:, None], config.font_change_cost)
    runs = groupby(zip(spans_by_word, fonts, strict=True), key=lambda pair: pair[1])
    starts = [next(run)[0] for _, run in runs]
    boundaries = [0, *starts[1:], len(line.recognised.text.split())]
    return list(map(range, boundaries, boundaries[1:])) if len(starts) > 1 else []


def _group_spans_by_word(line: EncodedLine) -> dict[int, list[int]]:
    """Return the span indices of each word; nothing if the spans were not aligned with the text."""
    words: dict[int, list[int]] = {}
    for span_index, span in enumerate(line.encoding.spans):
        words.setdefault(span.word_index, []).append(span_index)
    return {} if -1 in words else words


def _select_fonts(
    similarities: FloatArray, counts: RealArray, config: SegmentationConfig
) -> FloatArray:
    """Greedily keep the columns of `similarities`, (words, faces), that explain some words."""
    selected = [int((counts @ similarities).argmax())]
    while len(selected) < config.max_fonts:
        leads = similarities - similarities[:, selected].max(1, keepdims=True)
        gains = counts @ np.maximum(leads - config.similarity_noise, 0)
        if gains.max() < config.min_font_gain:
            break
        selected.append(int(gains.argmax()))
    return similarities[:, selected]


def _select_weights(
    similarities: FloatArray,
    weights: NDArray[np.int16],
    counts: RealArray,
    config: SegmentationConfig,
) -> FloatArray:
    """Keep the columns of a light and a bold face, if each explains some words; else one column.

    `_select_fonts` misses this case, because a medium weight is similar to both.
    """
    best = similarities.argmax(1)
    light, bold = best[weights[best].argmin()], best[weights[best].argmax()]
    lead = similarities[:, bold] - similarities[:, light]
    gain = min(counts @ np.maximum(side - config.similarity_noise, 0) for side in (lead, -lead))
    is_distinct = weights[bold] - weights[light] > config.min_weight_difference
    return similarities[
        :, [light, bold] if is_distinct and gain >= config.min_font_gain else [light]
    ]


def _assign_fonts(scores: RealArray, change_cost: float) -> list[int]:
    """Return each word's column of `scores`, (words, fonts), by the Viterbi algorithm."""
    costs = change_cost * (1 - np.eye(scores.shape[1]))
    totals, paths = scores[0], [[font] for font in range(scores.shape[1])]
    for row in scores[1:]:
        transitions = totals[:, None] - costs
        paths = [[*paths[previous], font] for font, previous in enumerate(transitions.argmax(0))]
        totals = transitions.max(0) + row
    return paths[totals.argmax()]


def extract_words(line: EncodedLine, word_indices: range) -> RecognisedLine | None:
    """Return those words of `line` as a line of their own; None if they have no spans."""
    spans = [span for span in line.encoding.spans if span.word_index in word_indices]
    if not spans:
        return None
    part = line.line.slice_columns(spans[0].start - 1, spans[-1].end + 1)
    text = " ".join(line.recognised.text.split()[word_indices.start : word_indices.stop])
    return replace(line.recognised, line=part, text=text, requested_words=None)


def trim_margins(line: EncodedLine) -> RecognisedLine:
    """Return the recognised line without the background at its ends, if its spans are complete."""
    spans, recognised = line.encoding.spans, line.recognised
    if not spans or spans[0].word_index or recognised.line.centreline.is_bent:
        return recognised
    left, right = (
        strips.SIZE * (_LETTER_MARGIN if character.isalnum() else _MARK_MARGIN)
        for character in (recognised.text[0], recognised.text[-1])
    )
    # The spans are in the encoded view, whose size or width may differ.
    ends = np.array([spans[0].start - left, spans[-1].end + right]) - strips.MARGIN
    ends = np.clip(ends / line.line.length, 0, strips.SIZE) * recognised.line.length
    start, end = strips.MARGIN + ends
    if spans[-1].word_index != len(recognised.text.split()) - 1 or end <= start:
        return recognised
    return replace(recognised, line=recognised.line.slice_columns(start, end))
