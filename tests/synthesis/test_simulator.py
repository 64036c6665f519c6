"""The simulator's effects, and the labels that must remain correct under them."""

import math
from random import Random

import numpy as np
import pytest
from helpers import CABIN_BOLD, DEJAVU, save_block_font
from hypothesis import given, settings
from hypothesis import strategies as st

from fontid import FontidError
from fontid.synthesis import effects, simulator, treatments, typography
from fontid.synthesis.emblems import add_emblem, read_emblems
from fontid.synthesis.simulator import Frame, Simulator
from fontid.typefaces.collection import collect_faces

SEEDS = st.integers(0, 2**32)
QUICK = settings(max_examples=25, derandomize=True, deadline=None)
SIMULATOR = Simulator(collect_faces([CABIN_BOLD]).faces)
LINE = SIMULATOR.get_renderer(0).render_line("HELM HILL")
SQUARE = np.full((60, 60), 255, np.uint8)


def assert_spans_contain_letters(line):
    for (_, start, end), (_, box) in zip(line.get_spans(), line.get_boxes(), strict=True):
        left, _, right, _ = box
        assert start < (left + right) / 2 < end
        assert line.coverage[:, left:right].any()


@QUICK
@given(SEEDS)
def test_tight_tracking_shortens_the_line_and_moves_its_spans(seed):
    line = typography.tighten_tracking(LINE, Random(seed))
    assert line.coverage.shape[1] < LINE.coverage.shape[1]
    assert_spans_contain_letters(line)


@QUICK
@given(SEEDS)
def test_small_capitals_are_labelled_with_their_relative_height(seed):
    line, log_size = typography.enlarge_initials(LINE, Random(seed))
    initial_height, small_height = (-glyph.y for glyph in line.glyphs[:2])
    assert initial_height > 1.1 * small_height
    expected = -LINE.glyphs[1].y / LINE.size * math.exp(log_size)
    assert small_height / line.size == pytest.approx(expected)
    assert_spans_contain_letters(line)


def test_letter_tones_differ_and_keep_the_spans():
    line = typography.vary_letter_tones(LINE, Random(0))
    assert len({glyph.coverage.max() for glyph in line.glyphs}) > 4
    assert line.get_spans() == LINE.get_spans()


@QUICK
@given(SEEDS)
def test_emblem_lies_outside_every_span(seed):
    line = add_emblem(LINE, SQUARE, Random(seed))
    spans, outside = line.get_spans(), line.coverage.copy()
    assert [text for text, *_ in spans] == list("HELMHILL") and line.size == LINE.size
    overhang = 2  # Pixels by which a glyph may exceed its advance.
    columns = slice(max(0, round(spans[0][1]) - overhang), round(spans[-1][2]) + overhang)
    assert line.coverage[:, columns].sum() == LINE.coverage.sum()
    outside[:, columns] = 0
    assert outside.any()


def test_emblems_are_the_symbols_of_a_font(tmp_path):
    assert len(read_emblems([DEJAVU])) > 100
    letters_only = save_block_font(tmp_path / "letters.ttf", "abcABC")
    with pytest.raises(FontidError, match=r"letters\.ttf has no symbols"):
        read_emblems([DEJAVU, letters_only])
    with pytest.raises(FontidError, match=r"missing\.ttf: there is no such file"):
        read_emblems([tmp_path / "missing.ttf"])


@pytest.mark.parametrize("apply_effect", treatments.TREATMENT_WEIGHTS)
def test_treatment_changes_the_letters_and_not_the_distant_background(apply_effect):
    coverage = np.pad(LINE.coverage / np.float32(255), 60)
    for seed in range(5):
        treated = apply_effect(coverage, LINE.size, Random(seed))
        assert treated.dtype == np.float32 and np.isfinite(treated).all()
        assert np.abs(treated - coverage).max() > 0.1 and not treated[:10].any()


@QUICK
@given(SEEDS, st.floats(12, 24), st.floats(26, 30))
def test_bitonal_scan_keeps_the_baseline_and_size_of_any_frame(seed, size, baseline):
    frame = Frame(32, 128, size, baseline)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(simulator, "_BITONAL_SCAN_PROBABILITY", 1)
        monkeypatch.setattr(simulator, "_add_clutter", lambda coverage, *_: coverage)
        monkeypatch.delattr(effects, "simulate_photograph")
        sample = SIMULATOR.simulate_line(LINE, frame, Random(seed))
    assert sample.image.shape == (32, 128) and not sample.is_plain
    rows = np.flatnonzero((sample.image < 128).any(1))
    expected_top = baseline - size * LINE.baseline / LINE.size
    assert (rows[0], rows[-1] + 1) == pytest.approx((expected_top, baseline), abs=1.5)


@QUICK
@given(SEEDS)
def test_sample_with_every_variation_fills_its_frame_and_is_not_plain(seed):
    source = Simulator(SIMULATOR.faces, emblems=[SQUARE])
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name in ("EMBLEM", "SMALL_CAPITALS", "TIGHT_TRACKING", "LETTER_TONES", "TINY_TEXT"):
            monkeypatch.setattr(simulator, f"_{name}_PROBABILITY", 1)
        monkeypatch.setattr(source, "render_phrase", lambda *_: LINE)
        sample = source.simulate_sample(0, Frame(40, 160, 27, 30), Random(seed))
    assert sample.image.shape == (40, 160) and sample.image.dtype == np.uint8
    assert not sample.is_plain and math.log(0.66) <= sample.log_size <= 0
    assert any(end > 0 and start < 160 for _, start, end in sample.spans)
