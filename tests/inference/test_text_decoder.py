"""Decoding text from synthetic encoder outputs."""

from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fontid.inference.encoder import EncoderOutput
from fontid.inference.text_decoder import Space, decode_text
from fontid.typefaces.letters import LetterClasses, get_canonical_letters

CLASSES = LetterClasses(get_canonical_letters("latin cyrillic greek"))
CENTRE, SPACE, ACCENT = range(3)  # The columns of `EncoderOutput.spelling`.
SATURATED_LOGIT = 20
LETTER_WIDTH = 3  # In columns.
WORDS = st.lists(st.text("abdelnoH47,", min_size=1, max_size=6), min_size=1, max_size=4)


def make_output(text, letter_width=LETTER_WIDTH):
    """Return a certain output in which each character of `text` takes `letter_width` columns."""
    classes = np.array([CLASSES.gap if c == " " else CLASSES.get_class(c) for c in text], np.intp)
    probabilities = np.eye(CLASSES.gap + 1, dtype=np.float32)[np.repeat(classes, letter_width)]
    spelling = np.full((len(probabilities), 3), -SATURATED_LOGIT, np.float32)
    for index, character in enumerate(text):
        column = index * letter_width + letter_width // 2
        spelling[column, SPACE if character == " " else CENTRE] = SATURATED_LOGIT
    unused = np.empty((0, 0), np.float32)
    return EncoderOutput(unused, unused, probabilities, spelling=spelling)


def compute_logit(probability):
    return np.log(probability / (1 - probability))


def decode_latin(output):
    return decode_text(output, CLASSES, "latin")


@given(WORDS, st.integers(1, 5))
def test_certain_output_round_trips_with_full_confidence(words, letter_width):
    text = " ".join(words)
    decoded = decode_latin(make_output(text, letter_width))
    assert decoded.text == text
    assert decoded.spaces == [
        Space(index * letter_width, (index + 1) * letter_width, index)
        for index, character in enumerate(text)
        if character == " "
    ]
    assert decoded.confidences == pytest.approx(np.ones(len(text) * letter_width + 1), abs=1e-4)


@given(st.integers(0, 2**32 - 1), st.integers(1, 40))
def test_random_output_gives_consistent_spaces_and_bounded_confidences(seed, column_count):
    rng = np.random.default_rng(seed)
    output = make_output("")._replace(
        class_probabilities=rng.dirichlet([0.02] * (CLASSES.gap + 1), column_count).astype("f4"),
        spelling=rng.normal(0, 3, (column_count, 3)).astype("f4"),
    )
    text, spaces, confidences = decode_latin(output)
    assert text == " ".join(text.split()) and text.isascii()
    assert [space.text_index for space in spaces] == [i for i, c in enumerate(text) if c == " "]
    assert all(0 < space.start <= space.end < column_count for space in spaces)
    assert confidences.shape == (column_count + 1,) and (confidences <= 1).all()


def test_letter_count_of_run_follows_centres_and_not_width():
    output = make_output("balloon")
    assert decode_latin(output).text == "balloon"
    output.spelling[3 * LETTER_WIDTH + 1, CENTRE] = -SATURATED_LOGIT
    assert decode_latin(output).text == "baloon"


@pytest.mark.parametrize(
    ("centre", "expected_text", "expected_confidence"),
    [(0.1, "al", 0.8), (0.45, "al", 0.1), (0.55, "all", 0.1), (0.9, "all", 0.8)],
)
def test_fractional_centre_count_is_rounded_and_lowers_confidence(
    centre, expected_text, expected_confidence
):
    output = make_output("all")
    output.spelling[2 * LETTER_WIDTH + 1, CENTRE] = compute_logit(centre)
    decoded = decode_latin(output)
    assert decoded.text == expected_text
    assert decoded.confidences.min() == pytest.approx(expected_confidence, abs=1e-4)


@pytest.mark.parametrize(
    ("space", "expected_text", "expected_confidence"),
    [(0.05, "ab", 0.8), (0.2, "ab", 0.2), (0.3, "a b", 0.2), (0.6, "a b", 1)],
)
def test_space_confidence_is_distance_from_threshold(space, expected_text, expected_confidence):
    output = make_output("a b")
    output.spelling[LETTER_WIDTH + 1, SPACE] = compute_logit(space)
    decoded = decode_latin(output)
    assert decoded.text == expected_text
    expected = [1] * 3 + [expected_confidence] * 4 + [1] * 3
    assert decoded.confidences == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("text", "expected"), [("  ab  cd ", "ab cd"), ("   ", "")])
def test_outer_and_repeated_spaces_are_dropped(text, expected):
    assert decode_latin(make_output(text)).text == expected


@given(st.integers(0, 3), st.floats(0.55, 1))
def test_ambiguous_letter_lowers_confidence_only_in_its_columns(index, probability):
    output, expected = make_output("hand"), np.ones(4 * LETTER_WIDTH + 1)
    start, end = index * LETTER_WIDTH, (index + 1) * LETTER_WIDTH
    output.class_probabilities[start:end] *= probability
    output.class_probabilities[start:end, CLASSES.get_class("x")] = 1 - probability
    expected[start : end + 1] = 2 * probability - 1
    decoded = decode_latin(output)
    assert decoded.text == "hand"
    assert decoded.confidences == pytest.approx(expected, abs=1e-4)


def test_accent_keeps_base_letter_and_makes_confidence_negative():
    output = make_output("cafe")
    output.spelling[-LETTER_WIDTH:, ACCENT] = SATURATED_LOGIT
    decoded = decode_latin(output)
    assert decoded.text == "cafe"
    assert decoded.confidences[-1] < 0 and decoded.confidences[0] == pytest.approx(1, abs=1e-4)


def test_unknown_character_is_omitted_with_zero_confidence():
    decoded = decode_latin(make_output("a@b"))
    assert decoded.text == "ab"
    assert decoded.confidences == pytest.approx([1] * 3 + [0] * 4 + [1] * 3, abs=1e-4)


def test_runner_up_character_in_gap_lowers_confidence():
    output = make_output("a b")
    output.class_probabilities[LETTER_WIDTH + 1, [CLASSES.get_class(","), CLASSES.gap]] = 0.4, 0.6
    decoded = decode_latin(output)
    assert decoded.text == "a b"
    assert decoded.confidences.min() == pytest.approx(0.2, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HoteI", "Hotel"),
        ("BIue", "Blue"),
        ("saIt", "salt"),
        ("Island", "Island"),
        ("an Inn", "an Inn"),
        ("MILK", "MILK"),
        ("TAXI", "TAXI"),
        ("I", "I"),
    ],
)
def test_capital_i_becomes_l_only_inside_lower_case_word(text, expected):
    assert decode_latin(make_output(text)).text == expected


@pytest.mark.parametrize(
    ("script", "expected"), [("latin", "TOPA"), ("cyrillic", "ТОРА"), ("greek", "ΤΟΡΑ")]
)
def test_shared_glyphs_decode_to_characters_of_requested_script(script, expected):
    assert decode_text(make_output("TOPA"), CLASSES, script).text == expected


@given(WORDS)
def test_without_spelling_output_each_run_is_one_letter(words):
    text = " ".join(words)
    decoded = decode_latin(make_output(text)._replace(spelling=None))
    assert decoded.text == "".join(character for character, _ in groupby(text))


@pytest.mark.parametrize(("gap_columns", "expected"), [(1, "ab"), (2, "a b")])
def test_without_spelling_output_only_wide_gap_is_space(gap_columns, expected):
    output = make_output(f"aaa{' ' * gap_columns}bbb", letter_width=1)._replace(spelling=None)
    assert decode_latin(output).text == expected
