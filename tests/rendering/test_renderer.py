from random import Random

import cv2
import numpy as np
import pytest
from bidi import get_display
from helpers import CABIN, DEJAVU, DEVANAGARI, FONTS, VOLLKORN, create_renderer
from hypothesis import given
from hypothesis import strategies as st
from synthesis.made_fonts import save_patched_dejavu, save_wedge_font

from fontid.rendering.bidi import split_direction_runs
from fontid.rendering.renderer import UndrawableError
from fontid.synthesis.samples import AUGMENTATIONS, SampleStyle
from fontid.synthesis.texts import get_common_chinese, load_words


def get_visual_order(line):
    """Return the first character of each cluster of `line`, from left to right."""
    return "".join(text[0] for text, _ in sorted(line.get_boxes(), key=lambda pair: pair[1][0]))


def test_kerning_narrows_text_and_tracking_disables_ligatures():
    renderer = create_renderer(DEJAVU)
    assert (
        renderer.render_line("AVAVA").coverage.shape[1]
        < renderer.render_line("AVAVA", kerning=False).coverage.shape[1] - 5
    )
    assert [text for text, _ in renderer.render_line("fin").get_boxes()] == ["fi", "n"]
    assert [text for text, _ in renderer.render_line("fin", tracking=10).get_boxes()] == [
        "f",
        "i",
        "n",
    ]


# The expected order is that of Chromium for a line with `dir=auto`.
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("שלום", "םולש"),
        ("אב 12.5 גד", "דג12.5בא"),
        ("go אב גד on", "goדגבאon"),
        ("الصفحات 12-48 فقط", "طقف48-12تاحفصلا"),
        ("خصم 30% على الكتب", "بتكلاىلع%30مصخ"),
        ("ab \u2067גד 12 cd\u2069 ef", "abcd12דגef"),
        ("ab \u202ecd ef\u202c gh", "abfedcgh"),
    ],
)
def test_bidirectional_text_is_rendered_in_visual_order(text, expected):
    assert get_visual_order(create_renderer(DEJAVU).render_line(text)) == expected


def test_embedding_levels_are_resolved_for_characters_of_any_utf8_length():
    runs = split_direction_runs("aé€😀 אב 12 גד")
    assert [(run.start, run.end, run.embedding_level) for run in runs] == [
        (0, 5, 0),
        (10, 13, 1),
        (8, 10, 2),
        (5, 8, 1),
    ]


@given(st.text("אבabé12٣-%()😀 \u200f\u202b\u202c\u2066\u2069", min_size=1, max_size=30))
def test_runs_partition_the_text_in_the_order_of_python_bidi(text):
    reordered = [
        text[index]
        for run in split_direction_runs(text)
        for index in range(run.start, run.end)[:: -1 if run.is_right_to_left else 1]
    ]
    assert sorted(reordered) == sorted(text)
    assert list(filter(str.isalnum, reordered)) == list(filter(str.isalnum, get_display(text)))


@given(st.sampled_from(["ọ̀rẹ́ ẹ̀kọ́", "ສະບາຍດີທຸກຄົນ", "שָׁלוֹם", "q̃x̄"]), st.integers(-2, 60))
def test_tracking_shifts_marks_with_their_base_letters(text, tracking):
    renderer = create_renderer(DEJAVU)
    untracked, tracked = renderer.render_line(text), renderer.render_line(text, tracking)
    for (_, before), (_, after) in zip(
        untracked.group_letters(), tracked.group_letters(), strict=True
    ):
        shifts = [new.x - old.x for old, new in zip(before, after, strict=True)]
        assert max(shifts) - min(shifts) <= 1
    gap_count = len(untracked.group_letters()) + text.count(" ") - 1
    assert tracked.coverage.shape[1] - untracked.coverage.shape[1] == pytest.approx(
        gap_count * tracking, abs=3
    )


def test_isolated_vowel_sign_has_no_dotted_circle():
    assert len(create_renderer(DEVANAGARI).render_line("ा").glyphs) == 1


def test_placeholder_glyph_is_rejected_unless_it_depicts_the_character(tmp_path):
    copies = {"7": ".notdef", "□": ".notdef", "ü": "question", "\u0304": ".notdef"}
    mapped = {"é": "question", "？": "question", "\u0303": "space"}
    renderer = create_renderer(save_patched_dejavu(tmp_path / "a.ttf", copies, mapped))
    for text, cause in [
        ("room 707", "'7' is its missing-glyph box"),
        ("café", "'é' is its question mark"),
        ("über", "'ü' is its question mark"),
        ("x\u0304", "'\u0304' is its missing-glyph box"),
        ("q\u0303", "'\u0303' is blank"),
    ]:
        with pytest.raises(UndrawableError, match=cause):
            renderer.render_line(text)
    assert get_visual_order(renderer.render_line("who? □ 8？")) == "who?□8？"


@pytest.mark.parametrize(
    ("text", "letters"), [("a != b", ["a", "!=", "b"]), ("Wait...", [*"Wait", "..."])]
)
def test_programming_ligature_is_one_cluster_unless_tracked(text, letters):
    renderer = create_renderer(FONTS / "FiraCode-Regular.ttf")
    assert [letter for letter, _ in renderer.render_line(text).get_boxes()] == letters
    assert [letter for letter, _ in renderer.render_line(text, 10).get_boxes()] == list(
        "".join(letters)
    )


def test_arabic_letters_join_even_when_tracked():
    coverage = create_renderer(DEJAVU).render_line("محمد", tracking=8).coverage
    assert cv2.connectedComponents((coverage > 100).astype(np.uint8))[0] == 2


def test_devanagari_forms_conjuncts_and_reorders_vowel_signs():
    renderer = create_renderer(DEVANAGARI)
    assert len(renderer.render_line("क्ष").glyphs) == 1
    assert np.array_equal(
        renderer.render_line("कि").glyphs[1].coverage, renderer.render_line("क").glyphs[0].coverage
    )


@pytest.mark.parametrize(
    ("text", "cause"), [("abz", "no glyph for 'z'"), ("abc", "'c' is blank"), (" ", "nothing")]
)
def test_missing_and_blank_glyphs_raise_undrawable_error(tmp_path, text, cause):
    renderer = create_renderer(save_wedge_font(tmp_path / "a.ttf", "abc ", blank="c"))
    with pytest.raises(UndrawableError, match=cause):
        renderer.render_line(text)


def test_backslash_is_rendered_and_zero_width_joiner_is_not():
    renderer = create_renderer(CABIN)
    assert get_visual_order(renderer.render_line("a\\nb")) == "a\\nb"
    assert np.array_equal(
        renderer.render_line("a\u200db").coverage, renderer.render_line("ab").coverage
    )


@given(
    st.text("gjyÅÉfW.ix ", min_size=1, max_size=60).filter(str.strip),
    st.sampled_from(AUGMENTATIONS),
    st.integers(24, 130),
    st.integers(),
)
def test_letter_boxes_are_within_the_image_bounds(text, augment, height, seed):
    sample_style = SampleStyle(augment, height)
    sample = sample_style.render_sample(
        sample_style.create_renderer(create_renderer(VOLLKORN).font), text, Random(seed)
    )
    boxes = np.array(sample.boxes)
    assert len(sample.image) == height
    assert "".join(sample.letters) == text.replace(" ", "")
    assert (
        boxes.min() >= 0
        and boxes[:, 2].max() <= sample.image.shape[1]
        and boxes[:, 3].max() <= height
    )
    if augment == "none":
        background = sample.image.copy()
        for x0, y0, x1, y1 in boxes:
            background[y0:y1, x0:x1] = 255
        assert background.min() > 170


def test_deepfont_augmentation_matches_the_published_parameters():
    renderer = SampleStyle().create_renderer(create_renderer(CABIN).font)
    settings_by_augmentation = {
        name: [
            SampleStyle(name).render_sample(renderer, "example", Random(index)).settings
            for index in range(200)
        ]
        for name in AUGMENTATIONS[:3]
    }
    assert not any(settings_by_augmentation["none"])
    assert set(settings_by_augmentation["standard"][0]) == {
        "noise",
        "blur",
        "rotation",
        "shear",
        "gradient",
    }
    for key, low, high in (("blur", 2.5, 3.5), ("spacing", 0, 50), ("stretch", 5 / 6, 7 / 6)):
        values = [settings[key] for settings in settings_by_augmentation["deepfont"]]
        assert (min(values), max(values)) == pytest.approx((low, high), abs=0.03)
    assert np.mean(
        [settings["spacing"] == 0 for settings in settings_by_augmentation["deepfont"]]
    ) == pytest.approx(0.4, abs=0.1)


def test_built_in_corpora_are_complete_and_exclude_profanity():
    assert len(set(get_common_chinese())) == 3755
    assert len(load_words()) > 10_000 and not {"damn", "shit", "bitch", "ass"} & set(load_words())
