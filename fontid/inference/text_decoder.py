"""Decoding text from the encoder's output: Cyrillic, Greek, and Latin that can skip PP-OCR."""

import re
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fontid.inference.encoder import EncoderOutput
from fontid.preprocessing import strips
from fontid.typefaces.letters import LetterClasses, get_canonical_letter, get_script_characters
from fontid.utils.arrays import FloatArray, IndexArray, RealArray
from fontid.utils.numerics import compute_sigmoid

# Decision thresholds: the outputs at which the confidence is 0.
_SPACE_THRESHOLD = 0.25  # The space output, summed between two letters.
_ACCENT_THRESHOLD = 0.3  # The accent output, averaged over a letter's centre.
_OMISSION_THRESHOLD = 0.5  # The probability of a character that is not in the decoded text.
#: For a model without the spelling output: a wider gap, in strip pixels, is a space.
_MAX_LETTER_GAP = 0.22 * strips.SIZE
#: An I where the neighbours' case implies an l. The two glyphs are identical in many fonts.
_MISRECOGNISED_L = re.compile("(?<=[A-Za-z])I(?=[a-z])|(?<=[a-z])I")


class Space(NamedTuple):
    """A space between two words. `start` and `end` are encoder columns."""

    start: int  #: The first column after the previous word.
    end: int  #: The first column of the next word.
    text_index: int  #: The index of the space in the decoded text.


class DecodedText(NamedTuple):
    """The text of a strip of N columns."""

    text: str
    spaces: list[Space]
    #: Shape (N + 1,): at each column boundary, the confidence of the least certain decision about a
    #: letter, space or accent. It is 1 for certainty, 0 at a threshold, and negative beyond one.
    confidences: FloatArray


@cache
def _map_canonical_letters(script: str) -> dict[str, str]:
    """Map each canonical letter to the character that it represents in `script`."""
    return {get_canonical_letter(c): c for c in reversed(get_script_characters(script))}


def decode_text(output: EncoderOutput, letters: LetterClasses, script: str) -> DecodedText:
    """Decode `output`, whose classes are `letters`, as unaccented text in `script`.

    A run of columns of one class gives as many letters as it has letter centres.
    """
    classes = np.array([*letters.get_script_classes(script), letters.other, letters.gap])
    predictions = classes[output.class_probabilities[:, classes].argmax(1)]
    column_count = len(predictions)
    probabilities = output.class_probabilities[np.arange(column_count), predictions]
    starts = np.flatnonzero(np.diff(predictions, prepend=-1))
    centre, space, accent = _compute_spelling_scores(output, predictions, starts, letters).T

    # Each of these lists has one value for each run.
    centre_sums, space_sums, probability_sums, accent_sums = (
        np.add.reduceat(values, starts).tolist()
        for values in (centre, space, centre * probabilities, centre * accent)
    )
    peak_probabilities, omission_probabilities = (
        np.maximum.reduceat(values, starts).tolist()
        for values in (probabilities, _compute_omission_probabilities(output, predictions, classes))
    )
    run_classes = predictions[starts].tolist()

    text, spaces, confidences = "", [], np.ones(column_count + 1, np.float32)
    space_score, previous_end = 0.0, 0
    for index, (start, end) in enumerate(pairwise([*starts.tolist(), column_count])):
        class_index, centre_sum = run_classes[index], centre_sums[index]
        letter_count = round(centre_sum)
        margins = [
            1 - omission_probabilities[index] / _OMISSION_THRESHOLD,
            1 - 2 * abs(centre_sum - letter_count),
        ]
        if not letter_count or class_index >= letters.other:
            space_score += space_sums[index]
            if letter_count:  # A character outside the script, or a letter centre in a gap.
                margins.append(0)
            elif class_index != letters.gap:  # A character without a centre is dropped.
                margins.append(1 - peak_probabilities[index])
        else:
            space_score += space_sums[index] / 2
            if text:
                space_margin = abs(space_score - _SPACE_THRESHOLD) / _SPACE_THRESHOLD
                _cap_confidences(confidences, previous_end, start, space_margin)
                if space_score > _SPACE_THRESHOLD:
                    spaces.append(Space(previous_end, start, len(text)))
                    text += " "
            margins.append(2 * probability_sums[index] / centre_sum - 1)
            margins.append(1 - accent_sums[index] / centre_sum / _ACCENT_THRESHOLD)
            text += _map_canonical_letters(script)[letters.letters[class_index]] * letter_count
            space_score, previous_end = space_sums[index] / 2, end
        _cap_confidences(confidences, start, end, min(margins))
    return DecodedText(_MISRECOGNISED_L.sub("l", text), spaces, confidences)


def _cap_confidences(confidences: FloatArray, start: int, end: int, maximum: float) -> None:
    """Limit `confidences` to `maximum` in place, from `start` to `end` inclusive."""
    view = confidences[start : end + 1]
    np.minimum(view, maximum, out=view)


def _compute_omission_probabilities(
    output: EncoderOutput, predictions: IndexArray, classes: IndexArray
) -> FloatArray:
    """Return each column's highest probability of a character that `predictions` omits.

    The gap, and the predictions for the column and its two neighbours, do not count. A narrow
    character such as a comma may be omitted without winning any column.
    """
    probabilities, columns = output.class_probabilities.copy(), np.arange(len(predictions))
    probabilities[:, classes[-1]] = 0
    for shift in (-1, 0, 1):
        probabilities[columns, np.roll(predictions, shift)] = 0
    return np.asarray(probabilities[:, classes].max(1))


def _compute_spelling_scores(
    output: EncoderOutput, predictions: IndexArray, starts: IndexArray, letters: LetterClasses
) -> RealArray:
    """Return each column's share of a letter centre, a space and an accent: shape (columns, 3)."""
    if output.spelling is not None:
        return compute_sigmoid(output.spelling)
    # Without that output, each run is one letter, and a wide gap is a space.
    scores = np.zeros((len(predictions), 3), np.float32)
    run_widths = np.diff(starts, append=len(predictions)) * strips.COLUMN_WIDTH
    is_gap = predictions[starts] == letters.gap
    scores[starts, 0], scores[starts, 1] = ~is_gap, is_gap & (run_widths > _MAX_LETTER_GAP)
    return scores
