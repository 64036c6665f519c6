"""Locating characters in a strip, from the encoder's class probabilities and any known text."""

import itertools
from typing import NamedTuple

import numpy as np

from fontid.preprocessing.strips import COLUMN_WIDTH
from fontid.typefaces.letters import LetterClasses, strip_accents
from fontid.utils.arrays import FloatArray, IndexArray

#: The summed probability, in columns, that a run needs for full confidence. A single column between
#: two letters is seldom a letter itself.
_FULL_CONFIDENCE_COLUMNS = 1.5
#: Added to a gap's probability, so that a gap can absorb a letter that the text omits.
_GAP_SMOOTHING = 0.03
#: Added to a letter's probability, to bound the cost of a column that contradicts the text.
_LETTER_SMOOTHING = 1e-3
#: An alignment whose summed probability is below this fraction of that of `decode_spans` is
#: discarded: its text belongs to another line, or covers only a small part of this one.
_MIN_ALIGNMENT_RATIO = 0.4
#: How many times more probable the opposite case must be to override the case in the text.
_CASE_OVERRIDE_RATIO = 3


class CharacterSpan(NamedTuple):
    """One character, and the pixel columns that it occupies in the strip."""

    letter: str
    start: int
    end: int  #: Exclusive.
    probability: float
    word_index: int = -1  #: The index of its word in the aligned text, or -1 without a text.


class _LetterRun(NamedTuple):
    """Consecutive identical letters in a word, which the encoder outputs as one wide letter."""

    letter: str
    length: int
    word_index: int


def decode_spans(probabilities: FloatArray, classes: LetterClasses) -> list[CharacterSpan]:
    """Return a span for each run of columns whose most probable class is one letter.

    `probabilities` has shape (columns, classes), in the order of `classes`.
    """
    predictions = probabilities.argmax(1)
    spans = []
    for start, end in _find_runs(predictions):
        if (class_index := predictions[start]) < classes.other:
            run = probabilities[start:end, class_index]
            probability = float(run.max()) * min(1.0, float(run.sum()) / _FULL_CONFIDENCE_COLUMNS)
            letter = classes.letters[class_index]
            spans.append(
                CharacterSpan(letter, start * COLUMN_WIDTH, end * COLUMN_WIDTH, probability)
            )
    return spans


def align_text(probabilities: FloatArray, text: str, classes: LetterClasses) -> list[CharacterSpan]:
    """Return the most probable spans of the letters of `text`, from left to right.

    `probabilities` has shape (columns, classes), in the order of `classes`, and decides each
    letter's case, because a font may have capitals as its lower case. Falls back to `decode_spans`
    if `text` is empty or does not match.
    """
    runs = [
        _LetterRun(letter, len(list(group)), word_index)
        for word_index, word in enumerate(map(strip_accents, text.split()))
        for letter, group in itertools.groupby(word)
    ]
    if not 0 < len(runs) <= len(probabilities):
        return decode_spans(probabilities, classes)
    case_classes = np.array(
        [[classes.get_class(c) for c in (run.letter, run.letter.swapcase())] for run in runs]
    )
    # Even states are the gaps before, between and after the runs; odd states are the runs.
    emissions = np.empty((len(probabilities), 2 * len(runs) + 1), np.float32)
    emissions[:, ::2] = np.log(probabilities[:, classes.gap] + _GAP_SMOOTHING)[:, None]
    emissions[:, 1::2] = np.log(probabilities[:, case_classes].max(2) + _LETTER_SMOOTHING)
    aligned_spans = []
    for index, start, end in _run_viterbi(emissions):
        aligned_spans += _split_run(
            probabilities, start, end, case_classes[index], runs[index], classes
        )
    decoded_spans = decode_spans(probabilities, classes)
    aligned_score = sum(span.probability for span in aligned_spans)
    if aligned_score < _MIN_ALIGNMENT_RATIO * sum(span.probability for span in decoded_spans):
        return decoded_spans
    return sorted(aligned_spans, key=lambda span: span.start)


def _run_viterbi(emissions: FloatArray) -> list[tuple[int, int, int]]:
    """Return each letter run's index, start column and end column, from the last to the first.

    `emissions` has log probabilities, of shape (columns, states). States are visited in order. A
    letter (an odd state) takes at least one column, and a gap may take none.
    """
    # With cumulative sums, a self-transition is a running maximum, which vectorises over columns.
    cumulative = np.vstack([np.zeros_like(emissions[:1]), emissions.cumsum(0)]).T
    scores, entry_scores = cumulative[0], []
    for state in range(1, len(cumulative)):
        entry_scores.append(scores - cumulative[state])
        scores = np.maximum.accumulate(entry_scores[-1])
        if state % 2:
            scores = np.concatenate([[-np.inf], scores[:-1]])
        scores = scores + cumulative[state]
    segments, end = [], len(emissions)
    for state in range(len(entry_scores), 0, -1):
        start = int(entry_scores[state - 1][: end + 1 - state % 2].argmax())
        if state % 2:
            segments.append((state // 2, start, end))
        end = start
    return segments


def _split_run(
    probabilities: FloatArray,
    start: int,
    end: int,
    case_classes: IndexArray,
    run: _LetterRun,
    classes: LetterClasses,
) -> list[CharacterSpan]:
    """Divide the columns from `start` to `end` equally among the letters of `run`.

    `case_classes` has the letter's class as written, and in the opposite case.
    """
    written, swapped = probabilities[start:end, case_classes].mean(0).tolist()
    class_index = case_classes[int(swapped > _CASE_OVERRIDE_RATIO * written)]
    if class_index == classes.other:
        return []
    edges = [
        round((start + (end - start) * index / run.length) * COLUMN_WIDTH)
        for index in range(run.length + 1)
    ]
    probability = max(written, swapped) ** 0.5
    return [
        CharacterSpan(classes.letters[class_index], left, right, probability, run.word_index)
        for left, right in itertools.pairwise(edges)
    ]


def _find_runs(values: IndexArray) -> list[tuple[int, int]]:
    """Return the start and the exclusive end of each run of equal `values`."""
    starts = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist()]
    return list(zip(starts, [*starts[1:], len(values)], strict=True))
