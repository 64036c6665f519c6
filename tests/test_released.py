"""Data stored by commits 7c53079 (format 1) and 2f4388d (format 2) opens without its font files."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing

import pytest
from helpers import (
    CABIN,
    CABIN_BOLD,
    DATA,
    FONTS,
    KARLA,
    LECKERLI,
    STANDARD,
    VOLLKORN,
    YANONE,
    get_top_families,
    read_tree,
    render_text_image,
    save_novel_font,
)

import fontid
from fontid import Library
from fontid.catalogue.storage import open_catalogue
from fontid.inference.model import Model
from fontid.reporting.previews import rasterise_specimen, typeset_specimen
from fontid.synthesis.stored_dataset import StoredDataset

ENCODER_1 = DATA / "encoder-1"
DATASET_2, CLASSIFIER_2 = DATA / "dataset-2", DATA / "classifier-2"
DANCING_SCRIPT = FONTS / "DancingScript-Regular.otf"
DATASET_2_FACES = {
    "Cabin-Bold": "Cabin Bold",
    "Leckerli-One-Regular": "Leckerli One Regular",
    "Old-Standard-TT-Regular": "Old Standard TT Regular",
}
CATALOGUE_2_FACES = [
    "Cabin Bold",
    "Dancing Script Regular",
    "Leckerli One Regular",
    "Vollkorn Italic",
    "Yanone Kaffeesatz Regular",
]


@pytest.fixture
def library_1():
    Library().path.parent.mkdir()
    shutil.copy(DATA / "library-1.sqlite", Library().path)
    return Library()


def force_read_only_databases(monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3,
        "connect",
        lambda path, **options: connect(f"file:{path}?mode=ro", uri=True, **options),
    )


def get_first_match(image, **options):
    return fontid.identify(image, **options).regions[0].matches[0]


def test_library_1_is_listed_searched_previewed_and_extended(tmp_path, library_1):
    image = render_text_image(font=save_novel_font(tmp_path / "a.ttf"))
    assert [face.name for face in library_1.faces()] == ["Harbour Wide Regular"]
    assert library_1.path.read_bytes() == (DATA / "library-1.sqlite").read_bytes()
    identifier = fontid.Identifier()
    match = identifier.identify(image).regions[0].matches[0]
    assert match.family == "Harbour Wide"
    preview = rasterise_specimen(
        typeset_specimen(identifier.matchers.indexes, match, "Night Market")
    )
    assert get_top_families(identifier.identify(preview)) == ["Harbour Wide"]
    fontid.index_fonts(CABIN)
    assert [face.family for face in library_1.faces()] == ["Cabin", "Harbour Wide"]
    assert get_top_families(fontid.identify(image)) == ["Harbour Wide"]
    with closing(sqlite3.connect(library_1.path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)


def test_read_only_library_1_is_searched(tmp_path, library_1, monkeypatch):
    force_read_only_databases(monkeypatch)
    image = render_text_image(font=save_novel_font(tmp_path / "a.ttf"))
    assert get_top_families(fontid.identify(image)) == ["Harbour Wide"]


@pytest.mark.parametrize(
    ("font", "expected_family"),
    [(LECKERLI, "Leckerli One"), (STANDARD, "Old Standard TT"), (YANONE, "Yanone Kaffeesatz")],
)
def test_encoder_1_identifies_and_previews_its_fonts(font, expected_family):
    identifier = fontid.Identifier(ENCODER_1)
    match = identifier.identify(render_text_image(font=font)).regions[0].matches[0]
    assert match.family == expected_family
    assert fontid.similar(expected_family, model=ENCODER_1).like.family == expected_family
    preview = rasterise_specimen(
        typeset_specimen(identifier.matchers.indexes, match, "Night Market opens")
    )
    assert get_top_families(identifier.identify(preview)) == [expected_family]


def test_encoder_1_is_extended_compressed_fine_tuned_and_indexes_user_fonts(tmp_path):
    def identify_families(font, model):
        return get_top_families(fontid.identify(render_text_image(font=font), model=model))

    novel_path = save_novel_font(tmp_path / "a.ttf")
    fontid.build_catalogue(tmp_path / "extended", [VOLLKORN], model=ENCODER_1)
    fontid.compress(ENCODER_1, tmp_path / "compressed", int8=True)
    fontid.train(
        tmp_path / "fine-tuned",
        fonts=[LECKERLI, STANDARD, YANONE],
        pretrained=ENCODER_1,
        run=fontid.Run(1, rate=0.1),
    )
    for name in ("extended", "compressed", "fine-tuned"):
        assert identify_families(YANONE, tmp_path / name) == ["Yanone Kaffeesatz"]
    assert identify_families(VOLLKORN, tmp_path / "extended") == ["Vollkorn"]
    fontid.index_fonts(novel_path)
    assert identify_families(novel_path, ENCODER_1) == ["Harbour Wide"]


def copy_and_assert_unmodified(source_directory, copy_directory):
    """Yield a copy of `source_directory`, then assert that its files are unchanged."""
    yield shutil.copytree(source_directory, copy_directory)
    assert read_tree(copy_directory) == read_tree(source_directory)


@pytest.fixture
def dataset_2(tmp_path):
    yield from copy_and_assert_unmodified(DATASET_2, tmp_path / "dataset-2")


@pytest.fixture
def classifier_2(tmp_path):
    yield from copy_and_assert_unmodified(CLASSIFIER_2, tmp_path / "classifier-2")


@pytest.fixture
def catalogue_2(tmp_path):
    with tarfile.open(DATA / "catalogue-2.tar.xz") as archive:
        archive.extractall(tmp_path / "archive", filter="data")
    yield from copy_and_assert_unmodified(tmp_path / "archive/catalogue-2", tmp_path / "model")


@pytest.fixture
def library_2():
    Library().path.parent.mkdir()
    shutil.copy(DATA / "library-2.sqlite", Library().path)
    return Library()


def get_catalogued_names(model_directory):
    return sorted(face.name for face in open_catalogue(Model.open(model_directory)).metadata)


def test_library_2_lists_every_face_without_being_modified(library_2):
    faces = library_2.faces()
    assert [(face.family, face.axes, face.path) for face in faces] == [
        *(("Karla", f"wght={n}", "/tmp/fonts/Karla[wght].ttf") for n in range(200, 900, 100)),
        ("Leckerli One", "", "/tmp/fonts/LeckerliOne-Regular.ttf"),
    ]
    assert {face.licence for face in faces} == {"OFL-1.1"}
    assert library_2.path.read_bytes() == (DATA / "library-2.sqlite").read_bytes()


@pytest.mark.parametrize("is_read_only", [False, True])
def test_library_2_gives_the_released_first_matches(library_2, monkeypatch, is_read_only):
    if is_read_only:
        force_read_only_databases(monkeypatch)
    expected_faces, identifier = library_2.faces(), fontid.Identifier()
    for font, axes, expected_name in [
        (KARLA, [400], "Karla Regular"),
        (KARLA, [700], "Karla Bold"),
        (LECKERLI, None, "Leckerli One Regular"),
    ]:
        match = identifier.identify(render_text_image(font=font, axes=axes)).regions[0].matches[0]
        assert f"{match.family} {match.style}" == expected_name
        assert match.path == f"/tmp/fonts/{font.name}"
    assert library_2.faces() == expected_faces


def test_library_2_is_extended_and_encoded_for_another_model(tmp_path, library_2):
    expected_faces, novel_path = library_2.faces(), save_novel_font(tmp_path / "a.ttf")
    fontid.index_fonts(novel_path)
    assert [face for face in library_2.faces() if face.family != "Harbour Wide"] == expected_faces
    assert get_top_families(fontid.identify(render_text_image(font=novel_path))) == ["Harbour Wide"]
    match = get_first_match(render_text_image(font=KARLA), model=ENCODER_1)
    assert (match.family, match.path) == ("Karla", "/tmp/fonts/Karla[wght].ttf")


def test_dataset_2_opens_with_every_sample_and_class(dataset_2):
    dataset = StoredDataset.open(dataset_2)
    assert {label: face.name for label, face in dataset.faces.items()} == DATASET_2_FACES
    assert {split: len(examples) for split, examples in dataset.splits.items()} == {
        "train": 12,
        "validation": 3,
    }
    for split, examples in dataset.splits.items():
        rows = map(json.loads, (dataset_2 / split / "metadata.jsonl").read_text().splitlines())
        assert {(example.label, example.read()) for example in examples} == {
            (row["label"], (dataset_2 / split / row["file_name"]).read_bytes()) for row in rows
        }


def test_classifier_2_gives_the_released_probabilities(classifier_2, dataset_2):
    answers = json.loads((classifier_2 / "answers.json").read_text())
    assert len(answers) == 3
    for file_name, expected in answers.items():
        (region,) = fontid.identify(dataset_2 / file_name, model=classifier_2, crop=True).regions
        actual = {match.family: match.probability for match in region.matches}
        assert actual == pytest.approx(expected, abs=2e-3)
    summary = fontid.evaluate(dataset_2, model=classifier_2).summary()
    assert (summary["count"], summary["top1"], summary["top5"]) == (3, 0.6667, 1)


def test_classifier_2_is_compressed_and_fine_tuned_on_dataset_2(tmp_path, classifier_2, dataset_2):
    fontid.compress(classifier_2, tmp_path / "compressed", int8=True, data=dataset_2)
    fontid.train(
        tmp_path / "fine-tuned",
        data=dataset_2,
        architecture="deepfont-mini",
        pretrained=classifier_2,
        batch_size=4,
        run=fontid.Run(1, workers=0),
    )
    for name in ("compressed", "fine-tuned"):
        assert Model.open(tmp_path / name).labels == list(DATASET_2_FACES)
    image_path = dataset_2 / "validation/Old-Standard-TT-Regular/000000.png"
    match = get_first_match(image_path, model=tmp_path / "compressed", crop=True)
    assert match.family == "Old Standard TT"


def test_unfinished_run_2_resumes_from_its_checkpoint(tmp_path, dataset_2):
    directory, steps = shutil.copytree(DATA / "run-2", tmp_path / "run"), []
    settings = json.loads((directory / "settings.json").read_text())
    settings["data"] = [str(dataset_2.resolve())]
    (directory / "settings.json").write_text(json.dumps(settings))
    fontid.train(
        directory,
        data=dataset_2,
        **{key: settings[key] for key in ("architecture", "width", "batch_size", "fast")},
        run=fontid.Run(4, workers=0),
        report=lambda step, _, label: label.startswith("steps") and steps.append(step),
    )
    assert steps == [2, 3, 4]
    assert Model.open(directory).description["training"]["examples"] == 4 * 4


def test_catalogue_2_opens_with_every_face_licence_and_outline(catalogue_2):
    assert get_catalogued_names(catalogue_2) == CATALOGUE_2_FACES
    catalogue = open_catalogue(Model.open(catalogue_2))
    assert all(catalogue.get_outlines(row) for row in range(len(CATALOGUE_2_FACES)))
    assert {script: len(entry.rows) for script, entry in catalogue.references.items()} == {
        "latin": 5,
        "cyrillic": 2,
        "greek": 1,
    }
    result = fontid.similar("Vollkorn", model=catalogue_2, only_free=True)
    assert (result.like.category, result.like.url) == (
        "serif",
        "https://fonts.google.com/specimen/Vollkorn",
    )
    assert [(match.licence, match.free) for match in result.matches] == [("OFL-1.1", True)] * 4


def test_catalogue_2_gives_the_released_first_matches(catalogue_2):
    identifier = fontid.Identifier(catalogue_2)
    for image, expected_family, expected_probability in [
        (render_text_image(font=DANCING_SCRIPT), "Dancing Script", 0.9904),
        (render_text_image(font=LECKERLI), "Leckerli One", 0.9435),
        # This tiny encoder matches these two poorly. On a larger line, the answer would depend on
        # the pipeline's alternative views rather than on the stored model.
        (render_text_image(font=VOLLKORN, size=20), "Vollkorn", 0.3021),
        (render_text_image(font=YANONE, size=20), "Yanone Kaffeesatz", 0.6829),
    ]:
        match = identifier.identify(image).regions[0].matches[0]
        assert match.family == expected_family
        assert match.probability == pytest.approx(expected_probability, abs=0.02)
    preview = rasterise_specimen(
        typeset_specimen(identifier.matchers.indexes, match, "Night Market opens")
    )
    assert get_top_families(identifier.identify(preview)) == ["Yanone Kaffeesatz"]


def test_catalogue_2_is_extended_and_fine_tuned(tmp_path, catalogue_2):
    fontid.build_catalogue(tmp_path / "extended", [STANDARD], model=catalogue_2)
    assert get_catalogued_names(tmp_path / "extended") == sorted(
        [*CATALOGUE_2_FACES, "Old Standard TT Regular"]
    )
    fontid.train(
        tmp_path / "fine-tuned",
        fonts=[CABIN_BOLD, DANCING_SCRIPT, LECKERLI],
        pretrained=catalogue_2,
        run=fontid.Run(1, workers=0, rate=0.1),
    )
    for name in ("extended", "fine-tuned"):
        match = get_first_match(render_text_image(font=DANCING_SCRIPT), model=tmp_path / name)
        assert match.family == "Dancing Script"
