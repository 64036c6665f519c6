"""A PDF's embedded text is answered by its declared font, and its fonts can be indexed."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from helpers import (
    CABIN,
    CABIN_BOLD,
    LECKERLI,
    VOLLKORN,
    get_top_families,
    render_text_image,
    save_novel_font,
)
from pdfs import Page, Scan, Text, Typeface, pdf
from PIL import Image, ImageDraw, ImageFont

import fontid
from fontid import Request
from fontid.io.loader import load_image
from fontid.pipeline.declared_fonts import resolve_declared_fonts


@pytest.fixture
def novel_font_path(tmp_path):
    return save_novel_font(tmp_path / "harbour.ttf")


def identify_single_match(identifier, typeface):
    (region,) = identifier.identify(pdf(Page(Text("Night Market", typeface)))).regions
    return region, region.matches[0]


def test_unembedded_font_is_reported_by_its_declared_name(identifier):
    region, match = identify_single_match(identifier, Typeface(None, "Georgia-Bold"))
    assert (region.stated_font, region.text, region.confidence) == (
        "Georgia-Bold",
        "Night Market",
        "sure",
    )
    assert (match.family, match.weight, match.licence) == ("Georgia", 700, "commercial")
    assert (match.alternative.family, match.alternative.style) == ("Gelasio", "Bold")
    _, match = identify_single_match(identifier, Typeface(None, "QuaysideSans-LightItalic"))
    assert (match.family, match.style, match.free) == ("Quayside Sans", "Light Italic", False)


def test_uncatalogued_font_gets_an_alternative_by_its_letters(identifier):
    region, match = identify_single_match(identifier, Typeface(LECKERLI, "QuayScript-Regular"))
    assert (region.stated_font, match.family) == ("QuayScript-Regular", "Quay Script")
    assert (match.free, match.licence, match.alternative.family) == (False, "", "Leckerli One")


def test_declared_name_gets_a_licence_only_with_matching_letters(identifier):
    assert (
        identify_single_match(identifier, Typeface(CABIN, "Cabin-Regular"))[1].licence == "OFL-1.1"
    )
    _, match = identify_single_match(identifier, Typeface(LECKERLI, "Cabin-Regular"))
    assert (match.family, match.licence, match.free, match.url) == ("Cabin", "", False, "")


@pytest.mark.parametrize(
    ("typeface", "expected_family"),
    [
        (Typeface(None, "SofiaPro-Bold"), "Sofia Pro"),
        (Typeface(None, "BebasNeuePro-Regular"), "Bebas Neue Pro"),
        (Typeface(None, "CooperStd-Black"), "Cooper Black"),
        (Typeface(CABIN, "CabinPro-Regular"), "Cabin Pro"),
    ],
)
def test_paid_font_does_not_inherit_the_licence_of_a_namesake(
    identifier, typeface, expected_family
):
    _, match = identify_single_match(identifier, typeface)
    assert (match.family, match.free) == (expected_family, False)


@pytest.mark.parametrize("alias", ["Heading", "19B4c07aLeckerli"])
def test_alias_is_answered_by_the_embedded_letters(identifier, alias):
    region, match = identify_single_match(identifier, Typeface(LECKERLI, alias))
    assert (match.family, region.stated_font) == ("Leckerli One", alias)


@pytest.mark.parametrize(
    ("typeface", "expected_message"),
    [(Typeface(None, "Heading"), "own label"), (Typeface(VOLLKORN, "Quay"), "those of Vollkorn")],
)
def test_doubtful_name_is_not_sure_and_says_why(identifier, typeface, expected_message):
    result = identifier.identify(pdf(Page(Text("Night Market", typeface))))
    [region] = result.regions
    assert (region.confidence, region.typeface.confidence) == ("likely", "likely")
    assert expected_message in result.message


def test_requested_stretch_selects_a_width_of_the_family(identifier):
    image = load_image(pdf(Page(Text("Night Market", Typeface(None, "OpenSans")))))
    texts = [replace(image.embedded_texts[0], stretch=stretch) for stretch in (100, 75)]
    fonts = resolve_declared_fonts(texts, image, identifier.matchers, identifier.pipeline.rectifier)
    assert [font.answer.matches[0].style for font in fonts] == ["Regular", "Condensed"]


def test_setting_has_the_stated_tracking_and_width(identifier):
    [region] = identifier.identify(pdf(Page(Text("Night Market", before="6 Tc 60 Tz")))).regions
    assert (region.setting.tracking_em, region.setting.width_scale) == (0.2, 0.6)


def test_columns_are_read_from_right_to_left(identifier):
    typeface = Typeface(name="QuaySong", glyph_text="HEMP", is_vertical=True)
    columns = (
        Text("山上小屋", typeface, position=(260, 180)),
        Text("春天河边", typeface, position=(300, 180)),
    )
    assert identifier.identify(pdf(Page(*columns))).regions[0].text == "春天河边 山上小屋"


def test_only_free_excludes_a_declared_paid_font():
    identifier = fontid.Identifier(only_free=True)
    assert identify_single_match(identifier, Typeface(None, "Calibri"))[1].family == "Carlito"
    assert identify_single_match(identifier, Typeface(LECKERLI, "Quay"))[1].family == "Leckerli One"


def test_scan_beside_embedded_text_is_matched_by_pixels(identifier):
    scan = Scan(render_text_image("Lanterns and music", VOLLKORN), (20, 10, 300, 50))
    data = pdf(Page(scan, Text("Night Market", Typeface(None, "Futura-Bold"), position=(20, 140))))
    regions = identifier.identify(data).regions
    assert {(r.matches[0].family, r.stated_font) for r in regions} == {
        ("Futura", "Futura-Bold"),
        ("Vollkorn", None),
    }
    assert get_top_families(identifier.identify(data, Request(find="music"))) == ["Vollkorn"]
    assert get_top_families(identifier.identify(data, Request(find="market"))) == ["Futura"]
    with ThreadPoolExecutor(4) as pool:
        assert {result.regions for result in pool.map(identifier.identify, [data] * 8)} == {regions}


def test_every_line_of_a_small_placed_image_is_found(identifier):
    image = Image.new("RGB", (560, 560), "#1d3a52")
    lines = (
        ("Meet the makers", CABIN_BOLD, 28, 330),
        ("Book before the end of June", VOLLKORN, 16, 400),
    )
    for text, path, size, y in lines:
        font = ImageFont.truetype(path, size)
        ImageDraw.Draw(image).text((280, y), text, font=font, fill="white", anchor="mm")
    page = Page(Text("Gift cards", position=(50, 760)), Scan(image, (380, 30, 160, 160)))
    regions = identifier.identify(pdf(page, size=(595, 842))).regions
    assert [region.text for region in regions] == ["Gift cards", *(line[0] for line in lines)]


def test_indexing_more_pdfs_adds_letters_to_a_face(tmp_path, novel_font_path):
    typeface = Typeface(novel_font_path, "HarbourWide-Regular")
    for name, text in (("few", "abc"), ("first", "big harbours"), ("second", "Night Mkt")):
        (tmp_path / f"{name}.pdf").write_bytes(pdf(Page(Text(text, typeface, size=20))))
    library = fontid.Library(tmp_path / "apart")
    assert (
        "fewer than 10"
        in fontid.index_fonts(tmp_path / "few.pdf", library=library).skipped[0].reason
    )
    (tmp_path / "first.pdf").write_bytes(pdf(Page(Text("big harbour sea", typeface, size=20))))
    assert [f.name for f in fontid.index_fonts(tmp_path / "first.pdf").added] == [
        "Harbour Wide Regular"
    ]
    assert get_top_families(
        fontid.identify(render_text_image("a rough horse", novel_font_path))
    ) == ["Harbour Wide"]
    fontid.index_fonts(tmp_path / "second.pdf")
    identifier = fontid.Identifier()
    matches = (
        identifier.identify(render_text_image("Making Night", novel_font_path)).regions[0].matches
    )
    assert [match.family for match in matches].count("Harbour Wide") == 1
    assert matches[0].family == "Harbour Wide"
    index = identifier.matchers.indexes.get("latin")
    assert set("bigharoueNMkt") <= set(index.get_glyph_set(matches[0].preview.face).outlines)
