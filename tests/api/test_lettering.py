"""Logos and signs: letters that are not one straight, close line on a plain background."""

import json
import math

import cv2
import numpy as np
import pytest
from helpers import (
    CABIN_BOLD,
    FONTS,
    LECKERLI,
    STANDARD,
    YANONE,
    get_top_families,
    render_text_image,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont, ImageOps

from fontid.pipeline.results import convert_to_json

SPARTAN = FONTS / "LeagueSpartan-Bold.otf"
FOREGROUND, BACKGROUND = "#fdf0d5", "#1d3557"


def render_letters(font, positions, size=(700, 700), text="BRAMBLE"):
    """Render each letter of `text` at a position (x, y, angle in degrees)."""
    image = Image.new("RGB", size, BACKGROUND)
    for letter, (x, y, angle) in zip(text, positions, strict=False):
        tile = Image.new("L", (120, 120))
        ImageDraw.Draw(tile).text((60, 80), letter, 255, ImageFont.truetype(font, 60), "ms")
        image.paste(FOREGROUND, (round(x) - 60, round(y) - 60), tile.rotate(angle, Image.BICUBIC))
    return image


def render_arc(font, side):
    angles = [0.23 * (index - 3) for index in range(7)]
    positions = [
        (350 + 220 * math.sin(t), 350 - side * 220 * math.cos(t), -side * math.degrees(t))
        for t in angles
    ]
    image = render_letters(font, positions)
    ImageDraw.Draw(image).ellipse((80, 80, 620, 620), outline=FOREGROUND, width=5)
    return image


def render_panel(font, lean=0):
    words = render_text_image("BRAMBLE", font, 60, BACKGROUND, "#f6c445", margin=16)
    sign = np.asarray(ImageOps.expand(words, 50, "#222"))
    matrix = np.array([[1, lean, -lean * len(sign) / 2], [0, 1, 0]], float)
    return cv2.warpAffine(sign, matrix, sign.shape[1::-1], borderValue=(34,) * 3)


LAYOUTS = {
    "column": lambda font: render_letters(
        font, [(70, 70 + 68 * index, 0) for index in range(7)], (140, 560)
    ),
    "spaced": lambda font: render_letters(
        font, [(70 + 150 * index, 70, 0) for index in range(7)], (1040, 140)
    ),
    "upper arc": lambda font: render_arc(font, 1),
    "lower arc": lambda font: render_arc(font, -1),
    "panel": render_panel,
    "panel from the side": lambda font: render_panel(font, -0.25),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("font", "family"), [(CABIN_BOLD, "Cabin"), (YANONE, "Yanone Kaffeesatz")])
def test_layout_is_dewarped_and_identified(identifier, layout, font, family):
    (region,) = identifier.identify(LAYOUTS[layout](font)).regions
    best = region.matches[0]
    assert (region.text, best.family, best.italic) == ("BRAMBLE", family, False)


def test_box_of_a_curved_line_encloses_its_letters(identifier):
    (region,) = identifier.identify(render_arc(SPARTAN, 1)).regions
    assert region.box == pytest.approx((180, 105, 520, 210), abs=30)


@pytest.mark.parametrize(
    ("text", "font", "family"),
    [("RG", STANDARD, "Old Standard TT"), ("g", LECKERLI, "Leckerli One")],
)
def test_monogram_is_identified(identifier, text, font, family):
    assert get_top_families(identifier.identify(render_text_image(text, font, 240))) == [family]


def test_mirrored_text_is_identified_and_reported(identifier):
    result = identifier.identify(ImageOps.mirror(render_text_image(font=CABIN_BOLD)))
    assert get_top_families(result) == ["Cabin"] and "mirrored" in result.message
    assert result.regions[0].text == "Night Market opens"
    assert not identifier.identify(render_text_image(font=CABIN_BOLD)).message


def test_long_page_is_not_taken_for_a_vertical_line(identifier):
    page = Image.new("RGB", (500, 10_000), "white")
    page.paste(render_text_image("Welcome home", SPARTAN, 56), (10, 10))
    for y in range(150, 9900, 400):
        page.paste(render_text_image("Lanterns, noodles and music", size=30), (10, y))
    assert get_top_families(identifier.identify(page)) == ["League Spartan", "Cabin"]


SHAPES = st.tuples(st.sampled_from("lrct"), *[st.integers(0, 220)] * 4, st.integers(0, 3))


@settings(max_examples=30)
@given(st.lists(SHAPES, max_size=14), st.integers(8, 220))
def test_any_flat_drawing_gives_a_json_serialisable_result(identifier, shapes, height):
    image = np.full((height, 260, 3), 255, np.uint8)
    for kind, x, y, a, b, colour_index in shapes:
        colour = [(0, 0, 0), (255, 255, 255), (200, 30, 30), (20, 40, 160)][colour_index]
        if kind == "l":
            cv2.line(image, (x, y), (x + a // 4, y + b // 4), colour, 1 + a % 3)
        elif kind == "r":
            cv2.rectangle(image, (x, y), (x + a, y + b), colour, -1)
        elif kind == "c":
            cv2.circle(image, (x, y), a // 6, colour, 1 + b % 4)
        else:
            cv2.putText(image, "Rag io"[a % 5 :], (x, y), b % 7, 0.4 + a / 80, colour, 1 + b % 3)
    result = identifier.identify(image)
    assert json.loads(json.dumps(convert_to_json(result), allow_nan=False))["status"] != "error"


@pytest.mark.parametrize("angle", [-12, 12])
def test_number_on_a_tilted_sign_joins_its_words(identifier, angle):
    sign = Image.new("RGB", (620, 420), BACKGROUND)
    for text, size, y in (("Harbour Road", 60, 130), ("78", 150, 290)):
        ImageDraw.Draw(sign).text(
            (310, y), text, FOREGROUND, ImageFont.truetype(CABIN_BOLD, size), "ms"
        )
    (region,) = identifier.identify(sign.rotate(angle, Image.BICUBIC, fillcolor=BACKGROUND)).regions
    assert (region.text, region.matches[0].family) == ("Harbour Road 78", "Cabin")


@pytest.mark.parametrize("colour", ["white", "black"])
def test_faint_hairlines_on_a_photograph_are_identified(identifier, colour):
    rng, font = (
        np.random.default_rng(0),
        ImageFont.truetype(FONTS / "DancingScript-Regular.otf", 60),
    )
    patches = rng.integers(20, 236, (12, 32, 3), np.uint8)
    image = Image.fromarray(cv2.resize(patches, (400, 150), interpolation=cv2.INTER_CUBIC))
    coverage = Image.new("L", image.size)
    ImageDraw.Draw(coverage).text((200, 75), "Harbour Inn", 90, font, "mm")
    image.paste(colour, mask=coverage)
    assert get_top_families(identifier.identify(image)) == ["Dancing Script"]
