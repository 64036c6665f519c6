"""The scorer of line candidates and their selection, on lines with stated text and geometry."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from helpers import render_poster, render_text_image, run_cli
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageOps

from fontid.detection.candidates import LineSearch, Proposal
from fontid.detection.config import DetectionConfig
from fontid.detection.generators import LINE_GENERATORS
from fontid.detection.recognised_line import RecognisedLine
from fontid.detection.selection import select_lines
from fontid.matching.embedding import VIEW_GENERATORS
from fontid.pipeline.config import PipelineConfig
from fontid.pipeline.pipeline import Pipeline
from fontid.preprocessing.rectification import crop_line

PIXELS = np.full((400, 600, 3), 255, np.uint8)


def make_candidate(text, top=50, confidence=0.99, size=40, **conditions):
    corners = np.array([[20, top], [400, top], [400, top + size], [20, top + size]], np.float32)
    line = crop_line(PIXELS, corners)
    return Proposal(line, **conditions), RecognisedLine(line, text, confidence)


def select_texts(*rounds):
    search = LineSearch(PIXELS, 12, DetectionConfig(), ocr=None)
    for number, candidates in enumerate(rounds):
        select_lines(search, f"generator {number}", candidates)
    return [line.text for line in search.lines]


def test_of_overlapping_candidates_the_most_legible_letters_win():
    assert select_texts([make_candidate("Harb")], [make_candidate("Harbour")]) == ["Harbour"]
    doubtful = make_candidate("Harbonrx", confidence=0.7)
    assert select_texts([make_candidate("Harbour")], [doubtful]) == ["Harbour"]


def test_a_prior_decides_between_equal_candidates():
    assert select_texts([make_candidate("one")], [make_candidate("two", prior=1.2)]) == ["two"]
    assert select_texts([make_candidate("one")], [make_candidate("two", prior=0.5)]) == ["one"]


def test_a_candidate_that_fails_its_conditions_is_rejected():
    assert not select_texts([make_candidate("Harbour", confidence=0.8, min_confidence=0.9)])
    assert not select_texts([make_candidate("Har", min_letter_count=4)])


def test_a_single_character_beside_legible_words_is_an_icon():
    assert select_texts([make_candidate("Q", size=90)]) == ["Q"]
    assert select_texts([make_candidate("Q", size=90), make_candidate("Search", 250)]) == ["Search"]


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(2, 12)), max_size=8), st.randoms())
def test_selected_lines_do_not_overlap_and_ignore_the_order_of_generators(layout, rng):
    candidates = [
        make_candidate(chr(ord("a") + number) * length, top, confidence=0.99 - number / 1000)
        for number, (top, length) in enumerate(layout)
    ]
    selected = select_texts(candidates)
    assert bool(selected) == bool(candidates)
    lines = [line for _, line in candidates if line.text in selected]
    assert all(a is b or a.compute_overlap(b) <= 0.3 for a in lines for b in lines)
    rng.shuffle(candidates)
    assert sorted(select_texts(*([candidate] for candidate in candidates))) == sorted(selected)


def test_every_generator_is_enabled_by_default():
    config = PipelineConfig()
    assert set(config.detection.generators) == set(LINE_GENERATORS)
    assert set(config.embedding.generators) == set(VIEW_GENERATORS)


@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_generator_can_be_disabled(identifier, caplog, is_enabled):
    detection = DetectionConfig()
    names = tuple(name for name in detection.generators if is_enabled or name != "mirror")
    config = PipelineConfig(detection=replace(detection, generators=names))
    pixels = np.asarray(ImageOps.mirror(render_text_image()))
    with caplog.at_level(logging.DEBUG, "fontid"):
        lines = Pipeline(identifier.model, config=config).find_lines(pixels)
    assert ([line.text for line in lines] == ["Night Market opens"]) == is_enabled
    assert ("mirror won" in caplog.text) == is_enabled


def test_verbose_logs_each_stage_and_leaves_standard_output_alone(tmp_path):
    render_poster().save(path := tmp_path / "a.png")
    plain, verbose = (run_cli("identify", path, "--json", *flag) for flag in ([], ["--verbose"]))
    assert verbose.stdout == plain.stdout and not plain.stderr
    timed = [line.split(":")[0] for line in verbose.stderr.splitlines() if line.endswith(" ms")]
    stages = list(dict.fromkeys(name.split()[0] for name in timed))
    assert stages == [
        "load",
        "detect",
        "rectify",
        "recognise",
        "embed",
        "group",
        "rank",
        "describe",
    ]
    assert "detector won" in verbose.stderr
