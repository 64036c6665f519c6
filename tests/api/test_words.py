"""Each word's font, and how to set it."""

import numpy as np
import pytest
from helpers import (
    CABIN,
    CABIN_BOLD,
    LECKERLI,
    STANDARD,
    VOLLKORN,
    YANONE,
    get_top_families,
    render_text_image,
    save_variable_font,
)
from PIL import Image, ImageDraw, ImageFont

import fontid
from fontid import Request


def render_mixed_line(*parts, size=52, tracking=0, foreground="black", background="white"):
    image, x = Image.new("RGB", (1500, 2 * size + 20), background), 30
    for text, font in parts:
        face = ImageFont.truetype(font, size)
        for segment in text if tracking else [text]:
            ImageDraw.Draw(image).text((x, 1.4 * size), segment, foreground, face, anchor="ls")
            x += face.getlength(segment) + tracking * size
    return image.crop((0, 0, x + 30, image.height))


def test_line_in_two_fonts_has_two_regions(identifier):
    regions = identifier.identify(
        render_mixed_line(("Harbour ", STANDARD), ("Kitchen", LECKERLI))
    ).regions
    assert {(r.text, r.matches[0].family) for r in regions} == {
        ("Harbour", "Old Standard TT"),
        ("Kitchen", "Leckerli One"),
    }
    first, second = sorted(region.box for region in regions)
    assert first[2] <= second[0] + 4


def test_bold_words_have_their_own_region(identifier):
    image = render_mixed_line(
        ("Fresh bread ", CABIN), ("every morning ", CABIN_BOLD), ("from eight", CABIN)
    )
    matches = {r.text: r.matches[0] for r in identifier.identify(image).regions}
    assert matches.keys() == {"every morning", "Fresh bread from eight"}
    assert matches["every morning"].weight >= matches["Fresh bread from eight"].weight + 200


def test_find_identifies_only_the_word(identifier):
    image = render_mixed_line(
        ("The ferry named ", CABIN), ("Marguerite ", VOLLKORN), ("sails at noon", CABIN)
    )
    for word, family in (("Marguerite", "Vollkorn"), ("ferry", "Cabin")):
        (region,) = identifier.identify(image, Request(find=word)).regions
        assert (region.text, region.matches[0].family) == (word, family)
        assert region.box[2] - region.box[0] < image.width / 3


@pytest.mark.parametrize(
    ("font", "size", "tracking", "stretch"),
    [(CABIN, 40, 0, 1), (STANDARD, 64, 0.1, 1), (YANONE, 50, 1.2, 1), (CABIN_BOLD, 56, 0, 1.4)],
)
def test_setting_matches_the_rendering(identifier, font, size, tracking, stretch):
    text = "HARBOUR" if tracking > 1 else "Harbour lights"
    image = render_mixed_line(
        (text, font), size=size, tracking=tracking, foreground="#fdf0d5", background="#1d3557"
    )
    image = image.resize((round(image.width * stretch), image.height), Image.BICUBIC)
    setting = identifier.identify(image).regions[0].setting
    assert setting.font_px == pytest.approx(size, rel=0.035)
    assert setting.tracking_em == pytest.approx(tracking, abs=0.02, rel=0.06)
    assert setting.width_scale == pytest.approx(stretch, abs=0.06)
    colours = np.array([list(bytes.fromhex(c[1:])) for c in (setting.colour, setting.background)])
    assert np.abs(colours - [(0xFD, 0xF0, 0xD5), (0x1D, 0x35, 0x57)]).max() < 20


def test_width_axis_is_interpolated(tmp_path):
    fontid.index_fonts(font := save_variable_font(tmp_path / "a.ttf"))
    result = fontid.identify(render_text_image(font=font, axes=[81]))
    assert (
        get_top_families(result) == ["Harbour Wide"] and result.regions[0].setting.width_scale == 1
    )
    assert result.regions[0].matches[0].axes == {"wdth": pytest.approx(81, abs=3)}


def test_symbol_beside_a_wordmark_is_not_a_letter(identifier):
    image = Image.new("RGB", (640, 170), "white")
    image.paste(render_text_image("Harbour", CABIN_BOLD, 100), (190, 30))
    draw = ImageDraw.Draw(image)
    draw.ellipse((10, 5, 170, 165), "black")
    for y in (50, 80, 110):
        draw.arc((40, y, 140, y + 60), 220, 320, "white", 12)
    (region,) = identifier.identify(image).regions
    assert (region.text, region.matches[0].family) == ("Harbour", "Cabin")
