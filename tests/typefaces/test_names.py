import pytest
from hypothesis import given
from hypothesis import strategies as st

from fontid.typefaces.face import WEIGHT_NAMES, Face, normalise_name
from fontid.typefaces.names import (
    get_family_keys,
    get_name_keys,
    is_alias,
    is_real_name,
    parse_face_name,
)


@pytest.mark.parametrize(
    ("declared_name", "expected_name"),
    [
        ("TimesNewRomanPS-BoldItalicMT", "Times New Roman Bold Italic"),
        ("TimesNewRomanPSMT", "Times New Roman Regular"),
        ("Times-Roman", "Times Regular"),
        ("ArialMT", "Arial Regular"),
        ("Arial,Bold", "Arial Bold"),
        ("Arial-Black", "Arial Black Regular"),
        ("ArialNarrow,BoldItalic", "Arial Narrow Bold Italic"),
        ("HelveticaNeueLTStd-BdCn", "Helvetica Neue LT Std Condensed Bold"),
        ("Helvetica 45 Light", "Helvetica Light"),
        ("MyriadPro-Semibold", "Myriad Pro SemiBold"),
        ("MuseoSans-500Italic", "Museo Sans Medium Italic"),
        ("Gotham-Book", "Gotham Regular"),
        ("BookAntiqua", "Book Antiqua Regular"),
        ("ABCDEF+Aleo-Regular", "Aleo Regular"),
        ("DejaVu Sans,Bold", "DejaVu Sans Bold"),
        ("MontserratThin-Bold", "Montserrat Bold"),
        ("MontserratThin-Regular", "Montserrat Regular"),
        ("ManropeExtraLight-Bold", "Manrope Bold"),
        ("RobotoMedium-Regular", "Roboto Medium"),
        ("Lato Hairline,Italic", "Lato Thin Italic"),
        ("CooperStd-Black", "Cooper Std Black Regular"),
        ("Calibri-Light-Identity-H", "Calibri Light"),
        ("LucidaSans-Typewriter", "Lucida Sans Typewriter Regular"),
    ],
)
def test_declared_name_is_parsed_into_family_and_style(declared_name, expected_name):
    assert parse_face_name(declared_name).name == expected_name
    assert is_real_name(declared_name)


def test_width_is_parsed_as_variant_not_family():
    assert parse_face_name("UniversLTStd-BoldCnObl") == Face(
        "Univers LT Std", 700, True, variant="Condensed"
    )


@pytest.mark.parametrize(
    ("family", "expected_keys"),
    [
        ("Helvetica Neue LT Std", "helveticaneueltstd helveticaneuelt helveticaneue"),
        ("Source Sans Pro", "sourcesanspro sourcesans"),
        ("ITC Officina Sans", "itcofficinasans officinasans"),
        ("Eras ITC", "erasitc itceras eras"),
        ("Gotham Rounded", "gothamrounded"),
        ("TT Norms", "ttnorms"),
    ],
)
def test_family_keys_remove_only_foundry_and_format_tags(family, expected_keys):
    assert get_family_keys(family) == expected_keys.split()


@pytest.mark.parametrize(
    ("declared_name", "expected_keys"),
    [
        ("RobotoCondensed-Bold", "robotocondensed roboto"),
        ("ShadowsIntoLight", "shadowsintolight shadowsinto"),
        ("ArchivoBlack-Regular", "archivoblack"),
        ("Archivo-Black", "archivo"),
    ],
)
def test_name_keys_include_trailing_style_words(declared_name, expected_keys):
    assert get_name_keys(declared_name) == expected_keys.split()


@pytest.mark.parametrize(
    "declared_name",
    ["", "F1", "ABCDEF+F12", "TT1A2Bt00", "TTE1F8B5A8t00", "CIDFont+F2", "T3Font_4", "C0_1",
     "CairoFont-0-1", "GlyphLessFont", "*Arial-4521", "font000000002a1b3c4d"],
)  # fmt: skip
def test_generated_names_are_rejected(declared_name):
    assert not is_real_name(declared_name)


@pytest.mark.parametrize(
    "declared_name", ["Cairo", "B612", "VT323", "C059-Roman", "Fontin", "Facade"]
)
def test_real_names_that_resemble_generated_names_are_accepted(declared_name):
    assert is_real_name(declared_name)


@pytest.mark.parametrize("declared_name", ["Heading", "MyFont-Bold", "Tc1", "nf1", "19B4c07aArvo"])
def test_document_labels_are_aliases(declared_name):
    assert is_alias(declared_name)


@pytest.mark.parametrize(
    "declared_name", ["Populaire", "B612", "Bodoni72", "Gothic720BT", "BrandonText", "Apple2"]
)
def test_font_names_are_not_aliases(declared_name):
    assert not is_alias(declared_name)


def test_keys_can_keep_vendor_tags_but_not_format_tags():
    assert get_name_keys("SofiaPro-Bold", keep_vendor_tags=True) == ["sofiapro"]
    assert get_name_keys("ITCLato", keep_vendor_tags=True) == ["itclato"]
    assert get_name_keys("LatoWeb", keep_vendor_tags=True) == ["latoweb", "lato"]


@given(
    st.sampled_from(["Gotham", "Proxima Nova", "PT Serif", "Old Standard"]),
    st.sampled_from(list(WEIGHT_NAMES)),
    st.booleans(),
    st.sampled_from(["-", ",", " ", ""]),
)
def test_face_round_trips_through_its_name(family, weight, italic, separator):
    face = Face(family, weight, italic)
    assert parse_face_name(f"{family}{separator}{face.style}".replace(" ", "")) == face


@given(st.text() | st.text("AaBbItMTold -,+_50", max_size=30))
def test_arbitrary_name_gives_normalised_keys_and_a_valid_weight(declared_name):
    assert all(key == normalise_name(key) for key in get_name_keys(declared_name) if key.isascii())
    assert 100 <= parse_face_name(declared_name).weight <= 900
