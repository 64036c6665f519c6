"""Text selection for each face, character sets, and the limit on image width."""

import json
import unicodedata
from collections import Counter
from random import Random

import cv2
import numpy as np
import pytest
from helpers import CABIN, DEJAVU, create_renderer, run_cli
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from synthesis.made_fonts import save_wedge_font

from fontid import FontidError, render
from fontid.synthesis import texts
from fontid.synthesis.samples import SampleStyle, _warp_affine

SMALL_OPTIONS = {"augment": "none", "height": 16}


def read_records(directory, split="*"):
    files = sorted(directory.glob(f"{split}/metadata.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


@settings(max_examples=12)
@given(st.integers(0, 1000))
def test_every_face_gets_samples_of_the_texts_it_supports(tmp_path_factory, seed):
    directory = tmp_path_factory.mktemp("scripts")
    lines = ["one", "two", "Привет", "中文"]
    fonts = [CABIN, DEJAVU, save_wedge_font(directory / "han.ttf", "中文")]
    output_directory = directory / "out"
    result = render(
        output_directory, fonts, text=lines, per_font=8, validation=0.25, seed=seed, **SMALL_OPTIONS
    )
    assert result.skipped_fonts == [] and result.images == 24
    assert list(Counter(row["label"] for row in read_records(output_directory)).values()) == [
        8,
        8,
        8,
    ]
    train, validation = (
        read_records(output_directory, "train"),
        read_records(output_directory, "validation"),
    )
    assert len({row["label"] for row in train}) == 3
    assert not {row["text"] for row in train} & {row["text"] for row in validation}
    assert {row["text"] for row in train if row["family"] == "Blocks"} == {"中文"}
    assert ("validation" in result.splits) == bool(validation)
    train_only = {row["label"] for row in train} - {row["label"] for row in validation}
    assert set(result.train_only) == (train_only if validation else set())


@pytest.mark.parametrize(("name", "script"), [("cyrillic", "CYRILLIC"), ("Greek", "GREEK")])
def test_named_charset_generates_words_in_its_script(tmp_path, name, script):
    render(tmp_path, [DEJAVU], charset=name, per_font=5, **SMALL_OPTIONS)
    letters = "".join(row["text"] for row in read_records(tmp_path))
    assert {unicodedata.name(letter).split()[0] for letter in letters} == {script}


@pytest.mark.parametrize(
    "name",
    [
        *("hebrew", "thai", "Korean", "polish", "hindi", "cyrilic", "digit", "ascii", "hex"),
        *("latin1", "latin+digits", "A-Za-z", "кириллица", "my.txt"),
    ],
)
def test_unsupported_charset_name_is_rejected(name):
    with pytest.raises(FontidError, match="not a character set"):
        texts.resolve_charset(name)


@pytest.mark.parametrize(
    "letters",
    ["abc", "aeiou", "ACGT", "IVXLCDM", "0123456789abcdef", "AaBbCc", "t h a i", "абвгд", "+-*/"],
)
def test_literal_characters_resolve_to_themselves(letters):
    assert texts.resolve_charset(letters) == letters.replace(" ", "")


def test_text_is_not_resolved_as_charset_name(tmp_path):
    render(tmp_path, [CABIN], text=["latin"], glyphs=True, per_font=5, **SMALL_OPTIONS)
    assert {row["text"] for row in read_records(tmp_path)} == set("latin")


@pytest.mark.parametrize("options", [("--height", 1024), ("--augment", "none", "--format", "jpeg")])
def test_line_over_width_limit_is_rejected_before_writing(tmp_path, options):
    process = run_cli(
        "render", "--fonts", DEJAVU, "--text", "W" * 500, *options, "--out", tmp_path / "a"
    )
    assert process.returncode == 1 and "over the limit of 65,500" in process.stderr
    assert len(process.stderr.splitlines()) == 1 and not (tmp_path / "a").exists()


def test_line_over_jpeg_width_limit_is_skipped_in_jpeg_but_not_png(tmp_path):
    options = {"text": ["W" * 500, "short"], "augment": "none", "per_font": 2}
    result = render(tmp_path / "jpeg", [DEJAVU], file_format="jpeg", **options)
    assert {row["text"] for row in read_records(tmp_path / "jpeg")} == {"short"}
    assert "pixels wide" in result.skipped_texts[0].reason
    render(tmp_path / "png", [DEJAVU], **options)
    assert max(Image.open(path).width for path in tmp_path.glob("png/train/*/*")) > 65_500


def test_letter_spacing_is_clamped_to_width_limit():
    sample_style = SampleStyle("deepfont", jpeg=True)
    renderer = sample_style.create_renderer(create_renderer(DEJAVU).font)
    samples = [sample_style.render_sample(renderer, "W" * 440, Random(seed)) for seed in range(6)]
    assert max(sample.image.shape[1] for sample in samples) <= 65_500
    assert any(sample.settings["spacing"] for sample in samples)
    assert min(y1 - y0 for sample in samples for _, y0, _, y1 in sample.boxes) > 70


def test_tiled_warp_matches_single_warp():
    coverage = create_renderer(DEJAVU).render_line("Hamburg " * 60).coverage
    matrix = np.array([[1.7, -0.05, 3.2], [0.0003, 1.5, 2.6]])
    size = (round(1.7 * coverage.shape[1]) + 10, 100)
    expected = cv2.warpAffine(coverage, matrix, size)
    assert cv2.absdiff(_warp_affine(coverage, matrix, *size), expected).max() <= 10
