"""Indexing zip archives, PDFs and directories with metadata tables."""

import io
import zipfile

import pytest
from fontTools import subset
from fontTools.ttLib import TTFont
from helpers import CABIN, DEJAVU, LECKERLI, save_block_font, save_novel_font, save_renamed_font
from hypothesis import given
from hypothesis import strategies as st
from pdfs import Page, Text, Typeface, pdf

from fontid import Library, index_fonts
from fontid.catalogue.font_import import FontImporter
from fontid.inference.model import Model
from fontid.typefaces.face import Skipped
from fontid.typefaces.letters import get_canonical_letters
from fontid.typefaces.listing import DirectoryListing

COMPRESSION_METHODS = (
    zipfile.ZIP_STORED,
    zipfile.ZIP_DEFLATED,
    zipfile.ZIP_BZIP2,
    zipfile.ZIP_LZMA,
)


def save_zip(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def build_subset(source, code_points, flavor=None):
    font, output = TTFont(source), io.BytesIO()
    subsetter = subset.Subsetter(subset.Options(layout_features=[], hinting=False))
    subsetter.populate(unicodes=code_points)
    subsetter.subset(font)
    font.flavor = flavor
    font.save(output)
    return output.getvalue()


def save_pdf(path, *fonts):
    texts = (
        Text("big harbour seal", Typeface(font, font.stem), size=20, position=(20, 40 + 50 * index))
        for index, font in enumerate(fonts)
    )
    path.write_bytes(pdf(Page(*texts)))
    return path


@pytest.fixture(scope="module")
def small_font():
    return build_subset(LECKERLI, range(97, 123))


def test_zip_keeps_different_cuts_and_subsets_that_share_a_name(tmp_path):
    members = {
        "latin.woff": build_subset(DEJAVU, range(32, 127), "woff"),
        "cyrillic.ttf": build_subset(DEJAVU, range(0x410, 0x450)),
        "latin.ttf": build_subset(DEJAVU, range(32, 127)),
        "v2/latin.ttf": save_renamed_font(LECKERLI, tmp_path / "a.ttf", "DejaVu Sans").read_bytes(),
    }
    result = index_fonts(save_zip(tmp_path / "a.zip", members))
    assert [(face.name, face.scripts) for face in result.added] == [
        ("DejaVu Sans Regular", script) for script in ("cyrillic", "latin", "latin")
    ]
    assert not result.skipped


@pytest.mark.parametrize("compression", COMPRESSION_METHODS)
def test_corrupt_member_is_reported_and_later_members_are_imported(
    tmp_path, small_font, compression
):
    path = save_zip(tmp_path / "a.zip", {"a.ttf": small_font, "b.ttf": small_font}, compression)
    data = bytearray(path.read_bytes())
    data[200:240] = b"\xff" * 40
    path.write_bytes(data)
    importer = FontImporter(Model.open(), Library())
    skipped, (face, _) = importer.import_file(path, DirectoryListing(path))
    assert skipped == Skipped(f"{path}/a.ttf", "it is corrupt, or needs a password")
    assert face.family == "Leckerli One"


def test_unusable_members_are_reported_beside_usable_ones(tmp_path, small_font):
    wedges = save_block_font(tmp_path / "a.ttf", get_canonical_letters("latin").replace("?", ""))
    members = {"a.ttf": small_font, "b.ttf": wedges.read_bytes(), "c.pfb": "x", "readme.txt": "x"}
    result = index_fonts(path := save_zip(tmp_path / "a.zip", members))
    assert len(result.added) == 1
    assert {item.what for item in result.skipped} == {f"{path}/c.pfb", f"Blocks Regular in {path}"}


@given(
    st.sampled_from(COMPRESSION_METHODS),
    st.lists(st.tuples(st.integers(-80, 80), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_mutated_zip_is_imported_or_reported(tmp_path, small_font, compression, mutations):
    path = save_zip(tmp_path / "a.zip", {"a.ttf": small_font}, compression)
    data = bytearray(path.read_bytes())
    for offset, value in mutations:
        data[offset] = value
    path.write_bytes(data)
    (imported,) = FontImporter(Model.open(), Library()).import_file(path, DirectoryListing(path))
    if isinstance(imported, Skipped):
        assert imported.reason.startswith("it")
    else:
        assert imported[0].family == "Leckerli One"


def test_added_edited_and_deleted_tables_apply_to_indexed_fonts(tmp_path, small_font):
    directory = tmp_path / "fonts"
    directory.mkdir()
    (directory / "a.ttf").write_bytes(small_font)

    def reindex_directory():
        index_fonts(directory)
        (face,) = Library().faces()
        return face.family, face.licence

    original = reindex_directory()
    (directory / "faces.csv").write_text("path,family\na.ttf,Corrected\n")
    assert reindex_directory()[0] == "Corrected"
    assert index_fonts(directory).unchanged == index_fonts(directory / "a.ttf").unchanged == 1
    (directory / "families.csv").write_text("family,licence\nCorrected,commercial\n")
    assert reindex_directory() == ("Corrected", "commercial")
    (directory / "faces.csv").unlink()
    assert reindex_directory() == original


def test_copies_of_a_pdf_add_one_face_which_any_copy_restores(tmp_path):
    font = save_novel_font(tmp_path / "Harbour.ttf")
    *paths, last_path = (save_pdf(tmp_path / f"{index}.pdf", font) for index in range(4))
    result = index_fonts(paths)
    assert (len(result.added), result.unchanged, result.skipped) == (1, 2, [])
    assert (index_fonts(last_path).unchanged, len(Library().faces())) == (1, 1)
    Library().remove(paths[0])
    assert [face.path for face in index_fonts(last_path).added] == [str(last_path)]


def test_modified_pdf_keeps_the_face_that_it_supplied(tmp_path):
    index_fonts(save_pdf(tmp_path / "a.pdf", LECKERLI))
    index_fonts(save_pdf(tmp_path / "a.pdf", LECKERLI, CABIN))
    assert [face.family for face in Library().faces()] == ["Cabin", "Leckerli One"]
