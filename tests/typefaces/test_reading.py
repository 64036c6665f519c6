import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import freetype
import numpy as np
import pytest
from fontTools.colorLib.builder import buildCOLR, buildCPAL
from fontTools.ttLib import TTCollection, TTFont
from fontTools.ttLib.tables._g_l_y_f import Glyph
from fontTools.ttLib.tables.DefaultTable import DefaultTable
from helpers import (
    CABIN,
    CABIN_BOLD,
    DEJAVU,
    KARLA,
    LECKERLI,
    VOLLKORN,
    create_renderer,
    save_block_font,
    save_novel_font,
    save_renamed_font,
)
from hypothesis import given
from hypothesis import strategies as st

from fontid.catalogue.outline_codec import pack_glyph_set, unpack_glyph_set
from fontid.rendering.glyph_set import GlyphSet
from fontid.rendering.renderer import TextRenderer
from fontid.synthesis.plan import make_unique_labels
from fontid.typefaces.collection import (
    collect_faces,
    select_distinct_faces,
    select_held_out_designs,
)
from fontid.typefaces.face import Face
from fontid.typefaces.font import MAX_FONT_BYTES, Font
from fontid.typefaces.font_reader import read_faces
from fontid.utils.errors import FontidError


@pytest.mark.parametrize("flavor", ["woff", "woff2"])
def test_web_font_renders_like_its_source_regardless_of_file_name(tmp_path, flavor):
    font = TTFont(CABIN)
    font.flavor = flavor
    font.save(tmp_path / "字体.ttf")
    assert read_faces(tmp_path / "字体.ttf")[0].name == "Cabin Regular"
    assert np.array_equal(
        create_renderer(tmp_path / "字体.ttf").render_line("AVAfi").coverage,
        create_renderer(CABIN).render_line("AVAfi").coverage,
    )


@pytest.mark.parametrize(
    ("members", "expected_names"),
    [
        ([CABIN, CABIN_BOLD], ["Cabin Regular", "Cabin Bold"]),
        ([DEJAVU, VOLLKORN], ["DejaVu Sans Regular", "Vollkorn Italic"]),
    ],
)
def test_each_member_of_a_collection_is_a_face(tmp_path, members, expected_names):
    collection = TTCollection()
    collection.fonts = list(map(TTFont, members))
    collection.save(tmp_path / "both.ttc")
    faces = read_faces(tmp_path / "both.ttc")
    assert [face.name for face in faces] == expected_names
    assert np.array_equal(
        TextRenderer(Font(faces[1]), 40).render_line("Rag").coverage,
        create_renderer(members[1]).render_line("Rag").coverage,
    )


def test_named_instances_increase_in_weight_and_width():
    faces = read_faces(KARLA)
    weights = [face.weight for face in faces]
    assert weights == sorted(set(weights)) and {200, 400, 700} <= set(weights)
    lines = [TextRenderer(Font(face), 40).render_line("Hamburg") for face in faces]
    assert np.all(np.diff([int(line.coverage.sum()) for line in lines]) > 0)
    assert lines[-1].glyphs[-1].start > lines[0].glyphs[-1].start


@pytest.mark.parametrize(
    ("family", "style", "weight_class", "expected"),
    [
        ("Cooper", "Thin", 701, ("Cooper", 100, "Thin")),
        ("Montserrat Thin", "Bold", 700, ("Montserrat", 700, "Bold")),
        ("Montserrat Thin", "Regular", 400, ("Montserrat", 400, "Regular")),
        ("Lato Light", "Italic", 300, ("Lato", 300, "Light Italic")),
        ("Archivo Black", "Regular", 400, ("Archivo Black", 400, "Regular")),
        ("Clara", "Book", 400, ("Clara", 400, "Regular")),
        ("Wide", "Condensed Semi-Bold Oblique", 400, ("Wide", 600, "Condensed SemiBold Italic")),
    ],
)
def test_family_and_weight_are_resolved_from_inconsistent_metadata(
    tmp_path, family, style, weight_class, expected
):
    (face,) = read_faces(save_renamed_font(CABIN, tmp_path / "a.otf", family, style, weight_class))
    assert (face.family, face.weight, face.style) == expected


def test_truncated_os2_table_is_tolerated(tmp_path):
    font = TTFont(CABIN)
    table = DefaultTable("OS/2")
    table.data = font.reader["OS/2"][:80]
    font["OS/2"] = table
    font.save(tmp_path / "a.otf")
    assert read_faces(tmp_path / "a.otf")[0].name == "Cabin Regular"


def test_unusable_fonts_are_skipped_with_a_reason(tmp_path):
    save_block_font(tmp_path / "bars.ttf", "aeosAGRS", bars=True)
    save_block_font(tmp_path / "dingbats.ttf", "aeosAGRS", names=[f"a{n}" for n in range(8)])
    (tmp_path / "empty.ttf").touch()
    (tmp_path / "text.otf").write_text("not a font")
    (tmp_path / "truncated.woff2").write_bytes(b"wOF2" + bytes(40))
    with (tmp_path / "huge.ttf").open("wb") as file:
        file.truncate(MAX_FONT_BYTES + 1)
    shutil.copy(LECKERLI, tmp_path / "GOOD.OTF")
    collection = collect_faces([tmp_path])
    assert [face.family for face in collection.faces] == ["Leckerli One"]
    causes = ["bars", "symbols", "not a font", "limit", "not a font", "corrupt web font"]
    assert all(
        cause in entry.reason for cause, entry in zip(causes, collection.skipped, strict=True)
    )


@given(
    st.sampled_from([CABIN, KARLA]),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), max_size=30),
    st.floats(0.3, 2),
)
def test_corrupt_font_is_read_or_raises_fontid_error(
    tmp_path_factory, source, mutations, length_fraction
):
    data = bytearray(source.read_bytes())
    for position, value in mutations:
        data[int(position**3 * (len(data) - 1))] = value
    path = tmp_path_factory.mktemp("corrupt") / "a.ttf"
    path.write_bytes(data[: int(len(data) * length_fraction)])
    try:
        glyph_set = GlyphSet.from_font(Font(read_faces(path)[0]))
    except FontidError as error:
        assert str(error).startswith("it")
    else:
        assert (
            unpack_glyph_set(pack_glyph_set(glyph_set)).outlines.keys() == glyph_set.outlines.keys()
        )


def test_directory_tables_override_font_metadata(tmp_path):
    for name in "ab":
        shutil.copy(CABIN, tmp_path / f"{name}.otf")
    (tmp_path / "faces.csv").write_text(
        "path,family,weight,italic\na.otf,Copy,300,1\nb.otf,Root,300,1\n"
    )
    (tmp_path / "families.csv").write_text(
        "family,licence,same_latin_as\nCopy,MIT,Root\nRoot,OFL-1.1,\n"
    )
    faces = collect_faces([tmp_path]).faces
    assert [(face.name, face.design, face.licence) for face in faces] == [
        ("Copy Light Italic", "Root", "MIT"),
        ("Root Light Italic", "Root", "OFL-1.1"),
    ]
    assert [face.family for face in select_distinct_faces(faces)] == ["Root"]


def test_fields_missing_from_a_table_are_read_from_the_font(tmp_path):
    shutil.copy(KARLA, tmp_path / "a.ttf")
    shutil.copy(VOLLKORN, tmp_path / "b.ttf")

    def read_face_names(table):
        (tmp_path / "faces.csv").write_text(table)
        return [face.name for face in collect_faces([tmp_path]).faces]

    expected = [f"First {face.style}" for face in read_faces(KARLA)] + ["Second Italic"]
    assert (
        read_face_names("path,family\na.ttf,First\nb.ttf,Second") == expected and len(expected) > 5
    )
    assert read_face_names("path,family,weight\na.ttf,,700\nb.ttf,Second,") == [
        "Karla Bold",
        "Second Italic",
    ]
    assert read_face_names("path,family,axes\na.ttf,K,wght=300\na.ttf,K,wght = 800\nb.ttf,V,")[
        :2
    ] == [
        "K Light",
        "K ExtraBold",
    ]
    light, heavy, _ = (
        TextRenderer(Font(face), 40).render_line("no").coverage.sum()
        for face in collect_faces([tmp_path]).faces
    )
    assert heavy > 1.8 * light
    with pytest.raises(FontidError, match="wght=700"):
        read_face_names("path,family,axes\na.ttf,K,bold")


def test_symbol_font_in_a_collection_is_skipped_individually(tmp_path):
    collection = TTCollection()
    bars = save_block_font(tmp_path / "bars.ttf", "aeosAGRS", bars=True)
    collection.fonts = [TTFont(bars), TTFont(LECKERLI)]
    collection.save(tmp_path / "both.ttc")
    assert [(face.family, face.number) for face in read_faces(tmp_path / "both.ttc")] == [
        ("Leckerli One", 1)
    ]


def test_colour_glyph_outline_is_built_from_its_layers(tmp_path):
    monochrome = GlyphSet.from_font(Font(read_faces(save_novel_font(tmp_path / "a.ttf"))[0]))
    font = TTFont(tmp_path / "a.ttf")
    names = list(font.getBestCmap().values())
    for name in names:
        font["glyf"][f"{name}.layer"], font["glyf"][name] = font["glyf"][name], Glyph()
        font["hmtx"][f"{name}.layer"] = font["hmtx"][name]
    font.setGlyphOrder(font["glyf"].glyphOrder)
    font["COLR"] = buildCOLR({name: [(f"{name}.layer", 0)] for name in names}, version=0)
    font["CPAL"] = buildCPAL([[(1, 0, 0, 1)]])
    font.save(tmp_path / "b.ttf")
    coloured = GlyphSet.from_font(Font(read_faces(tmp_path / "b.ttf")[0]))
    assert coloured.outlines.keys() == monochrome.outlines.keys()
    assert np.array_equal(coloured.outlines["g"].points, monochrome.outlines["g"].points)


def test_a_stable_tenth_of_the_less_popular_designs_is_held_out():
    faces = [Face(f"Family {index}", downloads=index * 5) for index in range(2000)]
    held_out = select_held_out_designs(faces)
    assert 70 < len(held_out) < 130
    assert held_out == select_held_out_designs(faces[:1000])


def save_font_with_names(path, names, platform=(3, 1, 0x409)):
    font = TTFont(CABIN)
    font["name"].names = []
    for name_id, text in names.items():
        font["name"].setName(text, name_id, *platform)
    font.save(path)
    return path


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({1: ".", 2: ".", 6: "Quay-BoldItalic"}, ("Quay", "Bold Italic")),
        ({1: "\x7f", 2: "☞", 6: "."}, ("Harbour", "Regular")),
        ({1: "Quay", 2: ".", 16: "-"}, ("Quay", "Regular")),
        ({1: "Quay Thin Light", 2: "Regular", 16: "Quay Thin", 17: "Light"}, ("Quay", "Light")),
        ({1: "Quay ExtraLight Light", 2: "Regular"}, ("Quay", "Light")),
        ({16: "Shadows Into Light", 17: "Regular"}, ("Shadows Into Light", "Regular")),
        ({16: "Quay Black", 17: "Bold"}, ("Quay Black", "Bold")),
    ],
)
def test_blanked_and_default_instance_names_are_resolved(tmp_path, names, expected):
    font = TTFont(save_font_with_names(tmp_path / "a.otf", names))
    font["OS/2"].usWeightClass = 300 if expected[1] == "Light" else 400
    font.save(tmp_path / "Harbour.otf")
    (face,) = read_faces(tmp_path / "Harbour.otf")
    assert (face.family, face.style) == expected


def test_mac_roman_name_is_decoded(tmp_path):
    path = save_font_with_names(tmp_path / "a.otf", {1: "Crème Brûlée", 2: "Bold"}, (1, 0, 0))
    assert read_faces(path)[0].name == "Crème Brûlée Bold"


@given(st.lists(st.text(" ./_-a", max_size=3), max_size=5))
def test_labels_are_unique_non_empty_directory_names(names):
    labels = make_unique_labels([Face(name, variant=name) for name in names])
    assert len(set(labels)) == len(names)
    assert all(re.fullmatch(r"\w[\w-]*", label) for label in labels)


def test_freetype_faces_are_opened_and_released_one_at_a_time(monkeypatch):
    active_calls, call_counts = [], []

    def record_concurrency(function):
        def wrapper(*arguments):
            active_calls.append(function)
            time.sleep(0.002)
            call_counts.append(len(active_calls))
            active_calls.pop()
            return function(*arguments)

        return wrapper

    (face,) = read_faces(CABIN)
    for name in ("FT_New_Face", "FT_Done_Face"):
        monkeypatch.setattr(freetype, name, record_concurrency(getattr(freetype, name)))
    with ThreadPoolExecutor(4) as executor:
        assert len(set(executor.map(lambda _: Font(face).em, range(12)))) == 1
    assert len(call_counts) >= 24 and max(call_counts) == 1
