"""Indexing a user's fonts, and the library that stores them."""

import json
import shutil
import sqlite3
import subprocess
import time
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from helpers import (
    CABIN,
    FONTS,
    KARLA,
    LECKERLI,
    build_cli_command,
    get_top_families,
    render_text_image,
    run_cli,
    save_block_font,
    save_novel_font,
    save_renamed_font,
    save_variable_font,
)

import fontid
from fontid import FontidError, Library, index_fonts
from fontid.typefaces.discovery import list_system_font_directories
from fontid.typefaces.letters import get_canonical_letters


@pytest.fixture
def novel_font(tmp_path):
    (tmp_path / "user_fonts").mkdir()
    return save_novel_font(tmp_path / "user_fonts" / "harbour.ttf")


@pytest.mark.parametrize("wave", [0, 90])
def test_user_font_ranks_first_against_the_whole_catalogue(novel_font, wave):
    image = render_text_image(font=save_novel_font(novel_font, wave=wave))
    (region,) = fontid.identify(image).regions
    if wave:
        assert region.confidence != "sure"
    else:
        assert region.matches[0].family == "Old Standard TT"
        assert region.setting.width_scale == pytest.approx(1.45, abs=0.1)
    assert [face.name for face in index_fonts(novel_font.parent).added] == ["Harbour Wide Regular"]
    top_match = fontid.identify(image).regions[0].matches[0]
    assert (top_match.family, top_match.path) == ("Harbour Wide", str(novel_font))
    assert get_top_families(fontid.identify(render_text_image(), only_mine=True)) == [
        "Harbour Wide"
    ]
    assert fontid.similar("harbour wide").like.path == str(novel_font)


def test_user_copy_of_a_catalogue_font_gives_one_match():
    index_fonts(CABIN)
    matches = fontid.identify(render_text_image()).regions[0].matches
    assert [match.path for match in matches if match.family == "Cabin"] == [str(CABIN)]
    assert matches[0].url.startswith("https://fonts.google.com")


def test_only_modified_files_are_reindexed(novel_font):
    shutil.copy(KARLA, novel_font.parent)
    (novel_font.parent / "broken.ttf").write_text("no")
    first, second = index_fonts(novel_font.parent), index_fonts(novel_font.parent)
    assert len(first.added) > 5 and (second.added, second.unchanged, second.skipped) == (
        [],
        2,
        first.skipped,
    )
    save_novel_font(novel_font, "Harbour New")
    assert [face.family for face in index_fonts(novel_font.parent).added] == ["Harbour New"]
    assert {face.family for face in Library().faces()} == {"Harbour New", "Karla"}


def test_removed_faces_are_restored_by_reindexing(novel_font):
    index_fonts([novel_font, KARLA])
    assert [face.name for face in Library().remove("karla bold")] == ["Karla Bold"]
    assert len(Library().remove(str(novel_font.parent))) == 1
    assert Library().remove("") == Library().remove("nothing") == []
    assert {"Karla Bold", "Harbour Wide Regular"} <= {
        face.name for face in index_fonts([novel_font, KARLA]).added
    }


def test_new_model_reencodes_faces_without_their_font_files(novel_font):
    image = render_text_image(font=novel_font)
    index_fonts(novel_font)
    before = fontid.identify(image)
    novel_font.unlink()
    with closing(sqlite3.connect(Library().path)) as database, database:
        database.execute("UPDATE encoded SET model = 'older', vectors = zeroblob(9)")
        database.execute("UPDATE shelves SET catalogue = 'older', arrays = zeroblob(9)")
    assert fontid.identify(image) == before
    assert "has gone" in run_cli("index", "--list").stdout


def test_indexing_survives_a_kill_and_concurrent_processes(tmp_path):
    for copy in range(5):
        shutil.copytree(FONTS, tmp_path / "many" / str(copy))
    killed = subprocess.Popen(build_cli_command("index", tmp_path / "many"))
    while not Library().faces() and killed.poll() is None:
        time.sleep(0.02)
    killed.kill()
    killed.wait()
    committed = Library().get_faces_by_id()
    processes = [subprocess.Popen(build_cli_command("index", tmp_path / "many")) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    listed = json.loads(run_cli("index", "--list", "--json").stdout)["faces"]
    assert len(listed) == len({(face["path"], face["style"]) for face in listed})
    assert len(listed) == 5 * len(index_fonts(FONTS, library=Library(tmp_path / "one")).added)
    assert (
        0 < len(committed) < len(listed)
        and committed.items() <= Library().get_faces_by_id().items()
    )


def test_corrupt_or_newer_library_raises_and_is_not_modified():
    index_fonts(LECKERLI)
    path = Library().path
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(FontidError, match="newer fontid"):
        index_fonts(CABIN)
    path.write_bytes(b"invalid" * 100)
    with pytest.raises(FontidError, match="corrupt"):
        fontid.identify(render_text_image())
    assert path.read_bytes() == b"invalid" * 100


def test_unwritable_home_prevents_indexing_but_not_identification(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FONTID_HOME", str(tmp_path / "file" / "home"))
    assert get_top_families(fontid.identify(render_text_image())) == ["Cabin"]
    process = run_cli("index", CABIN)
    assert (
        process.returncode == 1 and "Traceback" not in process.stderr and "home" in process.stderr
    )


def test_dingbat_font_is_skipped(tmp_path):
    result = index_fonts(
        save_block_font(tmp_path / "wedges.ttf", get_canonical_letters("latin").replace("?", ""))
    )
    assert (result.added, [item.reason for item in result.skipped]) == (
        [],
        ["its glyphs do not look like letters"],
    )


def test_user_font_does_not_inherit_licence_by_family_name(tmp_path):
    font = save_novel_font(tmp_path / "forum.ttf", "Forum")
    index_fonts(font)
    top_match = fontid.identify(render_text_image(font=font)).regions[0].matches[0]
    assert (top_match.family, top_match.path, top_match.licence, top_match.free) == (
        "Forum",
        str(font),
        "",
        False,
    )
    assert top_match.alternative.licence and not top_match.same_as and "google" not in top_match.url
    assert not any(
        m.path
        for m in fontid.identify(render_text_image(font=font), only_free=True).regions[0].matches
    )
    catalogue_matches = [
        m for m in fontid.similar("Marcellus", top=200).matches if m.family == "Forum"
    ]
    assert [(match.licence, match.path) for match in catalogue_matches] == [("OFL-1.1", "")]


def test_equivalent_user_fonts_are_grouped_under_any_name(tmp_path, novel_font):
    index_fonts([save_renamed_font(LECKERLI, tmp_path / "a.ttf", "Brand Script"), novel_font])
    index_fonts(save_novel_font(tmp_path / "b.ttf", "Quay Wide"))
    top_match, second, *_ = fontid.identify(render_text_image(font=LECKERLI)).regions[0].matches
    assert (top_match.family, top_match.same_as) == ("Brand Script", ("Leckerli One",))
    assert second.family != "Leckerli One"
    top_match = fontid.identify(render_text_image(font=novel_font)).regions[0].matches[0]
    assert {top_match.family, *top_match.same_as} == {"Harbour Wide", "Quay Wide"}


def test_variable_font_is_sampled_along_its_axes_as_one_family(tmp_path):
    font = save_variable_font(tmp_path / "harbour.ttf")
    added = index_fonts(font).added
    assert {face.family for face in added} == {"Harbour Wide"}
    assert sorted(face.width for face in added) == [62.5, 75, 87.5, 100, 112.5, 125]
    image = render_text_image(font=font, axes=[78])
    matches = fontid.identify(image).regions[0].matches
    assert matches[0].style == "Condensed"
    assert [match.family for match in matches].count("Harbour Wide") == 1
    assert len(Library().remove("Harbour Wide")) == 6


def test_remove_does_not_treat_a_path_as_a_family_name(tmp_path, monkeypatch):
    (tmp_path / "cabin").mkdir()
    index_fonts([CABIN, shutil.copy(LECKERLI, tmp_path / "cabin")])
    monkeypatch.chdir(tmp_path)
    assert [face.family for face in Library().remove("./cabin/")] == ["Leckerli One"]
    assert Library().remove("./cabin") == Library().remove("&") == []
    assert [face.family for face in Library(str(Library().path)).faces()] == ["Cabin"]


def test_existing_identifier_works_after_a_face_is_removed(novel_font):
    index_fonts(novel_font)
    identifier = fontid.Identifier()
    Library().remove(novel_font)
    assert identifier.identify(render_text_image(font=novel_font)).status == "ok"
    assert get_top_families(fontid.identify(render_text_image(font=novel_font))) != ["Harbour Wide"]


def test_zip_archive_imports_each_face_once_and_reports_invalid_members(tmp_path):
    with zipfile.ZipFile(tmp_path / "pack.zip", "w") as archive:
        for name in ("otf/Cabin.otf", "../again/Cabin.otf", "__MACOSX/._Cabin.otf"):
            archive.writestr(name, CABIN.read_bytes())
        archive.writestr("broken.ttf", "no")
    result = index_fonts(tmp_path / "pack.zip")
    assert [(face.name, face.path) for face in result.added] == [
        ("Cabin Regular", str(tmp_path / "pack.zip"))
    ]
    assert [item.what for item in result.skipped] == [f"{tmp_path / 'pack.zip'}/broken.ttf"]
    assert not (tmp_path.parent / "again").exists()


def test_symlinks_are_followed_and_skipped_files_are_reported(tmp_path, novel_font):
    directory = tmp_path / "fonts"
    directory.mkdir()
    (directory / "linked").symlink_to(novel_font.parent)
    (directory / "loop").symlink_to(directory)
    (directory / "self.ttf").symlink_to(directory / "self.ttf")
    for name in ("old.pfb", "pack.zip", "readme.txt"):
        (directory / name).write_text("x")
    result = index_fonts(directory)
    assert [face.family for face in result.added] == ["Harbour Wide"]
    assert sorted(Path(item.what).name for item in result.skipped) == [
        "old.pfb",
        "pack.zip",
        "self.ttf",
    ]
    assert "Traceback" not in run_cli("index", directory / "self.ttf").stderr


@pytest.mark.parametrize(
    ("platform", "relative_paths"),
    [
        (
            "darwin",
            [
                "Library/Application Support/Adobe/CoreSync/plugins/livetype/.r/.35716.otf",
                "Library/Group Containers/UBF8T346G9.Office/FontCache/4/CloudFonts/Cabin/1.ttf",
            ],
        ),
        (
            "win32",
            [
                "Roaming/Adobe/CoreSync/plugins/livetype/r/35716",
                "Local/Microsoft/FontCache/4/CloudFonts/Cabin/1.ttf",
            ],
        ),
    ],
)
def test_system_font_directories_include_adobe_and_office(
    tmp_path, monkeypatch, platform, relative_paths
):
    for relative_path in relative_paths:
        (tmp_path / relative_path).parent.mkdir(parents=True)
        shutil.copy(CABIN, tmp_path / relative_path)
    for name, directory in (("HOME", ""), ("APPDATA", "Roaming"), ("LOCALAPPDATA", "Local")):
        monkeypatch.setenv(name, str(tmp_path / directory))
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", platform)
        directories = [
            path for path in list_system_font_directories() if path.is_relative_to(tmp_path)
        ]
    assert {face.path for face in index_fonts(directories).added} == {
        str(tmp_path / p) for p in relative_paths
    }


@pytest.mark.parametrize("paths", ["", [""]])
def test_empty_path_is_not_the_current_directory(tmp_path, paths):
    library = fontid.Library(tmp_path / "library.sqlite")
    with pytest.raises(fontid.FontidError, match="empty"):
        fontid.index_fonts(paths, library=library)
    assert not library.exists
