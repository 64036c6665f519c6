"""Rendering PDF pages, and extracting their embedded text."""

import math

import numpy as np
import pytest
from helpers import CABIN_BOLD, render_text_image
from hypothesis import given, settings
from hypothesis import strategies as st
from pdfs import HIDDEN_LAYER, Form, Page, Scan, Text, Typeface, pdf

from fontid.io.loader import load_image
from fontid.utils.errors import FontidError

BOLD = Typeface(CABIN_BOLD, "Cabin-Bold")
VISIBLE_TEXT = Text("Kept", position=(20, 20))


def extract_texts(*content, **options):
    return [run.text for run in load_image(pdf(Page(*content)), **options).embedded_texts]


def test_run_has_font_size_colour_and_position():
    loaded = load_image(pdf(Page(Text("Night Market", before="1 0 0.2 rg"))))
    [run] = loaded.embedded_texts
    assert (run.text, run.declared_name, run.is_font_embedded) == (
        "Night Market",
        "Cabin-Regular",
        True,
    )
    assert (run.font_px, run.colour) == (120, "#ff0033")
    assert run.corners[3] == pytest.approx([80, 400])
    assert loaded.searchable_pixels is None


def test_non_embedded_font_keeps_declared_name():
    [run] = load_image(pdf(Page(Text("Night", Typeface(None, "Georgia,Bold"))))).embedded_texts
    assert (run.declared_name, run.is_font_embedded) == ("Georgia,Bold", False)


def test_runs_split_at_font_line_and_column_changes():
    texts = [
        Text("An", size=20),
        Text("old", size=20, position=(50, 100)),
        Text("bold", BOLD, 20, (85, 100)),
        Text("column", BOLD, 20, (300, 100)),
        Text("• • •", position=(20, 60)),
        Text("S", position=(20, 20)),
        Text("MALL", size=22, position=(36, 20)),
    ]
    assert extract_texts(*texts) == ["An old", "bold", "column", "SMALL"]


def test_wide_tracking_is_not_decoded_as_spaces():
    x_positions = [20, 50, 80, 135, 165, 195]
    assert extract_texts(
        *(Text(c, position=(x, 100)) for c, x in zip("BADCAB", x_positions, strict=True))
    ) == ["BAD CAB"]


@settings(max_examples=16)
@given(st.sampled_from([0, 90, 180, 270]), st.integers(0, 359), st.booleans(), st.booleans())
def test_corners_bound_foreground_at_any_rotation(rotation, angle, has_crop_box, has_box):
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    form = Form(Text("THE HILL", size=5, position=(0, 0)), matrix=(2, 0, 0, 2, 0, 0))
    entries = f"/Rotate {rotation}" + "/CropBox[10 20 150 145]" * has_crop_box
    page = Page(Form(form, matrix=(cos, sin, -sin, cos, 80, 80)), entries=entries)
    loaded = load_image(pdf(page, size=(160, 170)), (20, 30, 600, 600) if has_box else None)
    [run] = loaded.embedded_texts
    assert run.font_px == pytest.approx(40, abs=0.1)
    page_angle = math.radians(rotation - angle)
    direction, normal = np.array(
        [
            [math.cos(page_angle), math.sin(page_angle)],
            [-math.sin(page_angle), math.cos(page_angle)],
        ]
    )
    foreground = np.argwhere(loaded.pixels[..., 0] < 128)[:, ::-1] + 0.5
    (left, right), (top, bottom) = (
        (values.min(), values.max()) for values in (foreground @ direction, foreground @ normal)
    )
    assert run.corners @ direction == pytest.approx([left, right, right, left], abs=6)
    assert run.corners @ normal == pytest.approx([top, top, bottom, bottom], abs=3)


@pytest.mark.parametrize(
    "hidden_content",
    [
        [Text("Gone", before="3 Tr")],
        [Text("Gone", before="1 g")],
        [Text("Gone", position=(500, 100))],
        [Text("Gone", before="0 0 5 5 re W n")],
        [Text("Gone"), "1 g 0 90 400 50 re f"],
        [Form(Text("Gone")), Scan(render_text_image(), (0, 90, 400, 50))],
        [Text("Gone", Typeface(name="CIDFont+F2"))],
    ],
    ids=["invisible", "white", "outside", "clipped", "covered", "covered by image", "unnamed font"],
)
def test_invisible_text_and_unnamed_fonts_are_excluded(hidden_content):
    assert extract_texts(*hidden_content, VISIBLE_TEXT) == ["Kept"]


def test_occluded_text_under_new_text_is_excluded():
    assert extract_texts(Text("Old words"), "1 g 0 90 400 50 re f", Text("New text", BOLD)) == [
        "New text"
    ]


def test_covered_part_of_a_line_is_excluded_under_new_text():
    line, cover = Text("Pay Account now"), "1 g 69 90 116 40 re f"
    assert extract_texts(line, cover, Text("XXXXXX", BOLD, position=(70, 100))) == [
        "Pay",
        "now",
        "XXXXXX",
    ]


def test_glyphs_that_protrude_from_a_cover_are_excluded():
    assert extract_texts(Text("Hidden light"), "0 g 0 98 400 19 re f", VISIBLE_TEXT) == ["Kept"]


def test_text_in_the_background_colour_is_excluded_under_other_text():
    assert extract_texts(Text("Old words", before="1 g"), Text("New text", BOLD)) == ["New text"]


@pytest.mark.parametrize("cover", ["", "/Half gs 1 1 0 rg 0 0 400 200 re f"])
def test_overlapping_visible_texts_are_kept(cover):
    page = Page(Text("Night Market"), Text("DRAFT", BOLD, 60, (20, 90), "/Half gs"), cover)
    loaded = load_image(pdf(page, resource_entries="/ExtGState<</Half<</ca 0.3>>>>"))
    assert [run.text for run in loaded.embedded_texts] == ["Night Market", "DRAFT"]


@settings(max_examples=5)
@given(st.integers(1, 40), st.integers(-3, 3), st.integers(-2, 2))
def test_covered_page_is_excluded_for_any_line_count(line_count, x_offset, y_offset):
    def build_lines(text, name, x, y):
        typeface = Typeface(None, name)
        return [Text(text, typeface, 7, (x, y + 9 * row)) for row in range(line_count)]

    hidden = build_lines("Secret number", "Helvetica", 9 + x_offset, 9 + y_offset)
    shown = build_lines("Public wording here", "Times-Roman", 9, 9)
    loaded = load_image(pdf(Page(*hidden, "1 g 0 0 99 400 re f", *shown), size=(99, 400)))
    assert [run.text for run in loaded.embedded_texts] == ["Public wording here"] * line_count


def test_hidden_layer_stays_hidden_on_a_page_with_a_form_field():
    content = "/OC/Hidden BDC", Text("Gone"), "EMC", Form(Text("Kept", position=(20, 160)))
    loaded = load_image(pdf(Page(*content, field="Ada")))
    assert [run.text for run in loaded.embedded_texts] == ["Kept", "Ada"]
    assert loaded.pixels[280:440].min() == 255


@pytest.mark.parametrize(
    ("field_entries", "is_visible"),
    [
        ("/F 36", False),
        ("/F 2", False),
        (f"/OC {HIDDEN_LAYER}", False),
        ("/F 4", True),
    ],
)
def test_form_field_is_extracted_only_if_it_is_drawn(field_entries, is_visible):
    loaded = load_image(pdf(Page(Text("Name"), field="Ada", field_entries=field_entries)))
    assert [run.text for run in loaded.embedded_texts] == ["Name"] + ["Ada"] * is_visible
    assert (loaded.pixels[560:720].min() == 0) == is_visible


@pytest.mark.parametrize("rotation", [0, 90])
def test_form_field_keeps_its_position_on_a_cropped_page(rotation):
    entries = f"/Rotate {rotation}/CropBox[10 15 390 190]"
    loaded = load_image(pdf(Page(Text("Name", position=(20, 30)), entries=entries)))
    [field] = load_image(pdf(Page(entries=entries, field="Ada"))).embedded_texts
    assert field.corners[3] == pytest.approx(loaded.embedded_texts[0].corners[3], abs=12)


def extract_runs(*content, **options):
    return load_image(pdf(Page(*content), **options)).embedded_texts


def test_type1_aliases_of_standard_fonts_keep_their_names():
    names = ["ArialMT", "Helvetica", "ArialRoundedMTBold", "TimesNewRomanPSMT", "Times-Roman"]
    texts = [
        Text("Night", Typeface(None, name, subtype="Type1"), position=(20, 20 + 35 * row))
        for row, name in enumerate(names)
    ]
    assert [run.declared_name for run in extract_runs(Form(*texts[:2]), *texts[2:])] == names


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("文泉驿微米黑", "gbk"), ("黑体", "utf-8"), ("ＭＳ明朝", "cp932"), ("ヒラギノ角ゴ", "cp932")],
)
def test_cjk_font_name_is_decoded(name, encoding):
    escaped = "".join(f"#{byte:02x}" for byte in name.encode(encoding))
    assert extract_runs(Text("Night", Typeface(name=escaped)))[0].declared_name == name


def test_character_beyond_the_basic_plane_is_one_character():
    typeface = Typeface(glyph_text="Night")
    assert extract_texts(Text("N𝐢gh𠮷", typeface)) == ["N𝐢gh𠮷"]


def test_vertical_text_is_one_run_for_each_column():
    typeface = Typeface(glyph_text="HEMP", is_vertical=True)
    texts = (
        Text("春天河边", typeface, position=(300, 180)),
        Text("山上小屋", typeface, position=(260, 180)),
    )
    runs = sorted(extract_runs(*texts), key=lambda run: -run.corners[0, 0])
    assert [run.text for run in runs] == ["春天河边", "山上小屋"]
    assert runs[0].corners[:, 1] == pytest.approx([80, 560, 560, 80], abs=2)


def test_unembedded_cjk_text_is_extracted_where_it_is_not_covered():
    font = (
        "<</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H/DescendantFonts["
        "<</Type/Font/Subtype/CIDFontType0/BaseFont/STSong-Light"
        "/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 2>>>>]>>"
    )
    text = f"BT /Song 30 Tf 20 100 Td <{'图书馆周末开放'.encode('utf-16-be').hex()}> Tj ET"
    [run] = extract_runs(text, "1 g 170 90 99 50 re f", font_entries=f"/Song{font}")
    assert (run.text, run.declared_name) == ("图书馆周末", "STSong-Light")


def test_user_unit_scales_the_rendering():
    page = Page(Text("Night", size=3, position=(2, 10)), entries="/UserUnit 10")
    loaded = load_image(pdf(page, size=(40, 20)))
    assert loaded.pixels.shape == (800, 1600, 3)
    assert loaded.embedded_texts[0].font_px == pytest.approx(120)


@settings(max_examples=12)
@given(
    st.integers(-1, 9), st.integers(60, 120), st.sampled_from([BOLD, Typeface(None, "Times-Roman")])
)
def test_tracking_and_width_are_those_of_the_text_state(spacing, percent, typeface):
    [run] = extract_runs(Text("Night Market", typeface, 20, before=f"{spacing} Tc {percent} Tz"))
    assert (run.tracking_em, run.width_scale) == pytest.approx(
        (spacing / 20, percent / 100), abs=0.002
    )


def test_stroked_and_skewed_texts_are_bold_and_italic():
    runs = extract_runs(
        Text("Stroked", position=(20, 150), before="2 Tr 0.9 w"),
        Text("Skewed", before="1 0 0.3 1 0 0 cm"),
        VISIBLE_TEXT,
    )
    assert [run.face.style for run in runs] == ["Bold", "Italic", "Regular"]


def test_gradient_text_has_a_colour_of_the_gradient():
    pattern = (
        "/Pattern<</P<</PatternType 2/Shading<</ShadingType 2/ColorSpace/DeviceRGB"
        "/Coords[0 0 400 0]/Function<</FunctionType 2/N 1/Domain[0 1]/C0[1 0 0]/C1[0 0 1]>>>>>>>>"
    )
    [run] = extract_runs(
        Text("Night Market", before="/Pattern cs /P scn"), resource_entries=pattern
    )
    red, green, blue = bytes.fromhex(run.colour[1:])
    assert (red + blue, green) == pytest.approx((255, 0), abs=4)


def test_box_selects_characters_inside_it():
    assert extract_texts(Text("Night Market"), VISIBLE_TEXT, box=(0, 250, 375, 450)) == ["Night"]


@pytest.mark.parametrize(
    "other_content",
    [
        Scan(render_text_image(), (0, 90, 400, 100)),
        Text("Nameless", Typeface(name="F1")),
        "50 100 m 60 150 90 150 100 100 c 90 130 60 130 50 100 c f",
    ],
    ids=["image", "unnamed font", "outline"],
)
def test_residual_pixels_exclude_only_text_in_named_fonts(other_content):
    residual = load_image(pdf(Page(other_content, Form(VISIBLE_TEXT)))).searchable_pixels
    assert np.array_equal(residual, load_image(pdf(Page(other_content))).pixels)


def test_block_characters_keep_covering_the_residual_pixels():
    blocks = Text("███", Typeface(glyph_text="HHH"), 60)
    loaded = load_image(
        pdf(Page(Scan(render_text_image(), (0, 90, 400, 60)), blocks, VISIBLE_TEXT))
    )
    assert np.array_equal(loaded.searchable_pixels[:500], loaded.pixels[:500])


def test_fills_and_rules_leave_no_searchable_pixels():
    page = Page(
        "0.9 g 0 0 400 200 re f", "10 10.1 300 100 re S", "10 150 m 300 150 l S", VISIBLE_TEXT
    )
    assert load_image(pdf(page)).searchable_pixels is None


def test_invisible_ocr_layer_is_ignored():
    loaded = load_image(pdf(Page(Scan(render_text_image()), Text("Night Market", before="3 Tr"))))
    assert not loaded.embedded_texts and loaded.searchable_pixels is loaded.pixels


def test_form_field_is_rendered_and_extracted_with_page_text():
    loaded = load_image(pdf(Page(), Page(Text("Name"), field="Ada Lovelace")), page=2)
    assert loaded.pixels.shape == (800, 1600, 3)
    assert [(run.text, run.declared_name) for run in loaded.embedded_texts] == [
        ("Name", "Cabin-Regular"),
        ("Ada Lovelace", "Georgia"),
    ]
    assert loaded.pixels[560:720].min() == 0


def test_missing_page_error_names_page_count():
    with pytest.raises(FontidError, match="no page 3; its last page is 2"):
        load_image(pdf(Page(), Page()), page=3)
