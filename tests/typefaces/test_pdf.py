import freetype
import numpy as np
import pytest
from helpers import CABIN, LECKERLI, STANDARD, YANONE
from hypothesis import given, settings
from hypothesis import strategies as st
from pdfs import Form, Page, Text, Typeface, pdf

from fontid.typefaces.pdf import read_embedded_fonts
from fontid.utils.errors import FontidError

OUTLINE_TOLERANCE = 0.002  # In ems; the largest rounding error for these fonts is 0.0011.


@pytest.fixture
def read_fonts(tmp_path):
    def read_pages(*pages):
        (tmp_path / "a.pdf").write_bytes(pdf(*pages))
        return read_embedded_fonts(tmp_path / "a.pdf")

    return read_pages


def assert_outlines_match_font(font_path, letters):
    face = freetype.Face(str(font_path))
    for letter, outline in letters.items():
        face.load_char(letter, freetype.FT_LOAD_NO_SCALE)
        points = np.array(face.glyph.outline.points) / face.units_per_EM
        assert np.abs(outline.points - points).max() < OUTLINE_TOLERANCE, letter
        assert outline.advance == pytest.approx(
            face.glyph.advance.x / face.units_per_EM, abs=OUTLINE_TOLERANCE
        )


@pytest.mark.parametrize(
    ("font_path", "has_table"), [(CABIN, True), (LECKERLI, True), (STANDARD, False)]
)
def test_extracted_letters_are_exactly_those_of_the_embedded_subset(
    read_fonts, font_path, has_table
):
    typeface = Typeface(font_path, "Harbour-BoldItalic", has_table=has_table)
    [font] = read_fonts(Page(Form(Text("Café 24, open!", typeface))))
    assert (font.declared_name, font.face.name) == ("Harbour-BoldItalic", "Harbour Bold Italic")
    assert font.face.path.endswith("a.pdf")
    assert set(font.letters) == set("Café24,open!")
    assert_outlines_match_font(font_path, font.letters)


def test_unused_subset_letters_are_extracted_with_their_advances(read_fonts):
    [font] = read_fonts(Page(Text("Night", Typeface(LECKERLI, spare="QWxyz"))))
    assert set(font.letters) == set("NightQWxyz")
    assert_outlines_match_font(LECKERLI, font.letters)


def test_missing_glyph_is_not_extracted(read_fonts):
    [font] = read_fonts(Page(Text("NightЖ", Typeface(LECKERLI))))
    assert set(font.letters) == set("Night")


def test_unembedded_and_unnamed_fonts_are_ignored(read_fonts):
    texts = Text("Night", Typeface(None, "Georgia")), Text("Market", Typeface(CABIN, "F1"))
    assert read_fonts(Page(*texts)) == []


@pytest.mark.parametrize("has_table", [True, False])
def test_all_caps_glyphs_are_labelled_as_capitals(read_fonts, has_table):
    typeface = Typeface(STANDARD, has_table=has_table, all_caps=True)
    [font] = read_fonts(Page(Text("night market", typeface)))
    assert set(font.letters) == set("NIGHTMARKET")
    assert_outlines_match_font(STANDARD, font.letters)


def test_subsets_of_one_name_merge_unless_their_letters_differ(read_fonts):
    first, second = Typeface(CABIN, "Harbour"), Typeface(YANONE, "Harbour")
    pages = [Page(Text(*text)) for text in [("night", first), ("market", first), ("tiger", second)]]
    assert [set(font.letters) for font in read_fonts(*pages)] == [set("nightmarket"), set("tiger")]


def test_page_count_over_the_limit_is_rejected(read_fonts):
    with pytest.raises(FontidError, match="1,000 pages"):
        read_fonts(*[Page()] * 1001)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), min_size=1, max_size=8))
def test_corrupt_pdf_is_read_or_raises_fontid_error(tmp_path, mutations):
    data = bytearray(pdf(Page(Text("Night", Typeface(LECKERLI)))))
    for position, value in mutations:
        data[int(position * (len(data) - 1))] = value
    (tmp_path / "a.pdf").write_bytes(data)
    try:
        fonts = read_embedded_fonts(tmp_path / "a.pdf")
    except FontidError as error:
        assert "corrupt" in str(error)
    else:
        assert all(font.letters for font in fonts)
