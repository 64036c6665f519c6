"""Building and extending a catalogue."""

import json
import shutil
import string
import sys
from pathlib import Path

import pytest
from fontTools.ttLib import TTFont
from helpers import (
    CABIN,
    CABIN_BOLD,
    FONTS,
    KARLA,
    LECKERLI,
    STANDARD,
    YANONE,
    read_tree,
    render_text_image,
    run_cli,
    save_novel_font,
    save_renamed_font,
    save_specimen_directory,
)

import fontid
from fontid.catalogue.building import build_catalogue_files
from fontid.catalogue.popularity import compute_popularity
from fontid.catalogue.storage import open_catalogue
from fontid.inference.model import NETWORK_FILE, WEIGHTS_FILE, Model
from fontid.typefaces.collection import collect_faces
from fontid.typefaces.face import Face
from fontid.typefaces.licences import REDISTRIBUTABLE_LICENCES
from fontid.utils.progress import ignore_progress
from fontid.utils.tables import read_table


@pytest.fixture(scope="module")
def build_directory(tmp_path_factory):
    """Open fonts, a copy under another name, and a commercial specimen with missing letters."""
    root = tmp_path_factory.mktemp("catalogue")
    (root / "open").mkdir()
    for font in (CABIN, CABIN_BOLD, KARLA, LECKERLI, STANDARD, YANONE):
        shutil.copy(font, root / "open")
    save_renamed_font(LECKERLI, root / "open" / "copy.ttf", "Aaa Script")
    (root / "open" / "families.csv").write_text(
        "family,licence,url,monthly_downloads\n"
        "Leckerli One,OFL-1.1,https://example.org/leckerli,9000\n"
        "Old Standard TT,OFL-1.1,https://example.org/standard,\n"
        "Yanone Kaffeesatz,GPL,,\n"
    )
    letters = string.ascii_lowercase[:-6].replace("k", "") + "NMAB"
    save_specimen_directory(
        root / "specimens", save_novel_font(root / "novel.ttf"), "Harbour Pro", letters
    )
    process = run_cli("catalogue", "open", "specimens", "--fresh", "--out", "model", cwd=root)
    assert process.returncode == 0, process.stderr
    return root


def test_specimen_match_has_a_free_alternative_in_every_output_format(build_directory, tmp_path):
    render_text_image(font=build_directory / "novel.ttf").save(tmp_path / "a.png")
    arguments = "identify", tmp_path / "a.png", "--model", build_directory / "model"
    (region,) = json.loads(run_cli(*arguments, "--json").stdout)["regions"]
    top_match = region["matches"][0]
    assert (top_match["family"], top_match["free"], region["confidence"]) == (
        "Harbour Pro",
        False,
        "sure",
    )
    assert top_match["alternative"] == {
        "family": "Old Standard TT",
        "style": "Regular",
        "licence": "OFL-1.1",
        "url": "https://example.org/standard",
    }
    terminal_output = run_cli(*arguments, "--report", tmp_path / "a.html").stdout
    html = (tmp_path / "a.html").read_text(encoding="utf-8")
    for output in (terminal_output, html):
        assert "paid" in output and "https://example.org/standard" in output
        assert "free alternative: Old Standard TT Regular, free for commercial work" in output
    assert "shown in Old Standard TT Regular" in html
    assert "Harbour" not in run_cli(*arguments, "--only-free").stdout


def test_most_popular_equivalent_face_names_the_match_and_outlines_are_optional(build_directory):
    top_match = (
        fontid.identify(render_text_image(font=LECKERLI), model=build_directory / "model")
        .regions[0]
        .matches[0]
    )
    assert (top_match.family, top_match.same_as) == ("Leckerli One", ("Aaa Script",))
    top_match = (
        fontid.identify(render_text_image(font=YANONE), model=build_directory / "model")
        .regions[0]
        .matches[0]
    )
    assert (top_match.family, top_match.free, top_match.preview) == (
        "Yanone Kaffeesatz",
        True,
        None,
    )


@pytest.mark.parametrize("is_shipped", [False, True])
def test_outlines_and_notices_are_stored_only_for_redistributable_licences(
    build_directory, is_shipped
):
    model = Model.open("latin" if is_shipped else build_directory / "model")
    catalogue = open_catalogue(model)
    notices = set(
        (model.directory / "catalogue/NOTICES.txt").read_text(encoding="utf-8").split("\n")
    )
    for row, face in enumerate(catalogue.metadata):
        assert bool(catalogue.get_outlines(row)) == (face.licence in REDISTRIBUTABLE_LICENCES), (
            face.name
        )
        assert (face.family in notices) == (face.licence in REDISTRIBUTABLE_LICENCES), face.name


def test_tables_rebuild_an_identical_catalogue(build_directory, tmp_path):
    shutil.copytree(build_directory / "open", tmp_path / "fonts")
    for name in (
        "specimens/a.png",
        "specimens/a.json",
        *(f"model/catalogue/{table}.csv" for table in ("faces", "families")),
    ):
        shutil.copy(build_directory / name, tmp_path / "fonts")
    fontid.build_catalogue(tmp_path / "rebuilt", str(tmp_path / "fonts"), fresh=True)
    for name in ("faces.csv", "families.csv", "shapes.safetensors"):
        first, second = (
            root / "catalogue" / name for root in (build_directory / "model", tmp_path / "rebuilt")
        )
        assert first.read_bytes() == second.read_bytes()
    assert str(build_directory) not in (build_directory / "model/catalogue/faces.csv").read_text()


def test_extending_keeps_existing_faces_and_refuses_to_overwrite(build_directory, tmp_path):
    font = FONTS / "Vollkorn-Italic.ttf"
    fontid.build_catalogue(tmp_path / "extended", [font], model=build_directory / "model")
    for font_path, family in ((font, "Vollkorn"), (build_directory / "novel.ttf", "Harbour Pro")):
        result = fontid.identify(render_text_image(font=font_path), model=tmp_path / "extended")
        assert result.regions[0].matches[0].family == family
    with pytest.raises(fontid.FontidError, match="already holds"):
        fontid.build_catalogue(tmp_path / "extended", [font])
    assert [path.name for path in tmp_path.iterdir()] == ["extended"]


def test_shipped_tables_list_the_shipped_families():
    model = Model.open()
    rows = read_table(model.directory / "catalogue/faces.csv", ["family"])
    assert {row["family"] for row in rows} == {
        face.family for face in open_catalogue(model).metadata
    }


def test_collection_counts_are_converted_to_the_download_scale():
    open_faces = [Face(f"Open {n}", downloads=5000 * n * n, collections=n) for n in range(1, 30)]
    *open_popularity, commercial, unknown = compute_popularity(
        [*open_faces, Face("Paid", collections=9), Face("Rare")]
    )
    assert commercial == pytest.approx(open_popularity[8]) and unknown == 0


def test_known_family_keeps_its_metadata_and_a_namesake_inherits_no_licence(
    build_directory, tmp_path
):
    copy = TTFont(LECKERLI)
    copy["name"].removeNames(nameID=13)
    copy.save(tmp_path / "copy.ttf")
    namesake = save_novel_font(tmp_path / "namesake.ttf", "Leckerli One", wave=90)
    expected = open_catalogue(Model.open(build_directory / "model")).metadata
    for font, expected_licence in ((tmp_path / "copy.ttf", "OFL-1.1"), (namesake, "")):
        output_directory = tmp_path / font.stem
        build = fontid.build_catalogue(output_directory, font, model=build_directory / "model")
        assert [face.licence for face in build.added] == [expected_licence]
        metadata = open_catalogue(Model.open(output_directory)).metadata
        assert list(metadata.columns["popularity"][:-1]) == list(expected.columns["popularity"])
        result = fontid.identify(render_text_image(font=font), model=output_directory)
        top_match = result.regions[0].matches[0]
        assert (top_match.family, top_match.licence) == ("Leckerli One", expected_licence)


def test_new_model_has_no_commercial_outlines_and_no_font_directory_name(tmp_path):
    font_directory, directory = tmp_path / "client-fonts", tmp_path / "model"
    font_directory.mkdir()
    directory.mkdir()
    for font in (CABIN, LECKERLI):
        shutil.copy(font, font_directory)
    (font_directory / "families.csv").write_text("family,licence\nCabin,commercial\n")
    source = Model.open()
    for name in (NETWORK_FILE, WEIGHTS_FILE):
        shutil.copy(source.directory / name, directory)
    model = Model(directory, source.description | {"training": {"fonts": ["client-fonts"]}})
    build_catalogue_files(model, collect_faces([font_directory]).faces, ignore_progress)
    catalogue = open_catalogue(model)
    assert {
        face.family: bool(catalogue.get_outlines(row))
        for row, face in enumerate(catalogue.metadata)
    } == {"Cabin": False, "Leckerli One": True}
    assert "client-fonts" not in json.dumps(model.description)
    assert not any(b"client-fonts" in content for content in read_tree(directory).values())


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc/self/maps")
def test_staged_files_are_unmapped_before_they_are_moved(tmp_path, monkeypatch):
    rename, mapped_regions = Path.rename, []

    def record_mappings(path, target):
        regions = Path("/proc/self/maps").read_text().splitlines()
        mapped_regions.append([region for region in regions if str(path) in region])
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", record_mappings)
    monkeypatch.setattr("fontid.evaluation.calibration._MIN_SAMPLE_COUNT", 8)
    fontid.build_catalogue(tmp_path / "model", [CABIN, LECKERLI], fresh=True)
    assert mapped_regions and not any(mapped_regions)
