"""Locating characters from synthetic class probabilities."""

from itertools import groupby

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fontid.inference.alignment import align_text, decode_spans
from fontid.preprocessing.strips import COLUMN_WIDTH
from fontid.typefaces.letters import LetterClasses, get_canonical_letters

LATIN = LetterClasses(get_canonical_letters("latin"))


def make_probabilities(columns):
    """Return probabilities that predict one character of `columns` per column; space is a gap."""
    probabilities = np.full((len(columns), LATIN.gap + 1), 0.001, np.float32)
    classes = [LATIN.gap if c == " " else LATIN.get_class(c) for c in columns]
    probabilities[np.arange(len(columns)), classes] = 0.9
    return probabilities


@given(st.text("abcD4 ", min_size=1, max_size=40))
def test_correct_text_and_empty_text_give_spans_on_matching_columns(columns):
    expected = "".join(letter for letter, _ in groupby(columns.replace(" ", "")))
    for text in (expected, ""):
        spans = align_text(make_probabilities(columns), text, LATIN)
        assert "".join(letter for letter, _ in groupby(span.letter for span in spans)) == expected
        for span in spans:
            assert (
                columns[span.start // COLUMN_WIDTH]
                == columns[span.end // COLUMN_WIDTH - 1]
                == span.letter
            )


def test_alignment_skips_extra_letters_splits_doubles_and_corrects_case():
    spans = align_text(make_probabilities("xx AAAllllxoo"), "állo", LATIN)
    assert [
        (span.letter, span.start // COLUMN_WIDTH, span.end // COLUMN_WIDTH) for span in spans
    ] == [
        ("A", 3, 6),
        ("l", 6, 8),
        ("l", 8, 10),
        ("o", 11, 13),
    ]


def test_spans_have_index_of_their_word():
    spans = align_text(make_probabilities("aabb  ccdd"), "ab cd", LATIN)
    assert [span.word_index for span in spans] == [0, 0, 1, 1]


def test_mismatched_text_falls_back_to_decoded_spans():
    probabilities = make_probabilities("aabbccdd")
    assert align_text(probabilities, "xyz", LATIN) == decode_spans(probabilities, LATIN)
