"""A corrupt stored file gives a valid result, or a one-sentence `FontidError` that locates it."""

import json
import math
import re
import shutil
from functools import reduce
from operator import getitem

import pytest
from helpers import CABIN, DATA, LECKERLI, render_text_image
from hypothesis import given
from hypothesis import strategies as st

import fontid
from fontid.catalogue.merged_index import MergedIndexes
from fontid.inference.model import Model
from fontid.matching.calibration import Calibration
from fontid.matching.descriptions import describe_design
from fontid.synthesis.stored_dataset import StoredDataset

#: Pairs of a relative position in a file and the byte to write there.
BYTE_CHANGES = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), min_size=1, max_size=6)
JSON_VALUES = [None, -1, math.inf, "x", [], {}, [[]], {"a": None}, True]
LIBRARY, VECTORS = "library", "model/vectors.safetensors"
BINARY_FILES = [
    LIBRARY,
    VECTORS,
    "model/catalogue/facts.safetensors",
    "model/catalogue/shapes.safetensors",
]
STORED_FAMILIES = {"Cabin", "Leckerli One", "Old Standard TT", "Yanone Kaffeesatz"}


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    """A model with a small catalogue, and a user library."""
    root = tmp_path_factory.mktemp("template")
    fontid.build_catalogue(root / "model", [CABIN], model=DATA / "encoder-1")
    library = fontid.Library(root / LIBRARY)
    fontid.index_fonts([LECKERLI, CABIN], model=root / "model", library=library)
    return root


@pytest.fixture
def root(template_directory, tmp_path):
    return shutil.copytree(template_directory, tmp_path / "copy")


def read_families(root):
    """Read every stored value that an identification uses, and return the indexed families."""
    model = Model.open(root / "model")
    Calibration.load(model)
    index = MergedIndexes(model, fontid.Library(root / LIBRARY)).get("latin")
    families = set()
    for face_index in range(len(index)):
        families.add(describe_design(index, face_index).family)
        if glyph_set := index.get_glyph_set(face_index):
            assert glyph_set.render_text("ag", 20).coverage.ndim == 2
    return families


def assert_one_sentence(error, *locations):
    """Assert that `error` is a single sentence that contains one of `locations`."""
    message = str(error)
    assert message.endswith(".") and not re.search(r"\n|\. ", message), message
    assert any(str(location) in message for location in locations), message


def test_intact_files_are_read(root):
    assert read_families(root) == STORED_FAMILIES


@pytest.mark.parametrize("name", BINARY_FILES)
def test_corrupt_header_is_rejected_with_file_name(root, name):
    data = bytearray((root / name).read_bytes())
    data[8] ^= 0xFF  # In SQLite's magic string, and the first byte of a safetensors header.
    (root / name).write_bytes(data)
    with pytest.raises(fontid.FontidError) as raised:
        read_families(root)
    assert_one_sentence(raised.value, root / name)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", BINARY_FILES)
def test_changed_bytes_give_valid_index_or_error(template_directory, tmp_path_factory, name):
    outcomes = set()

    @given(BYTE_CHANGES)
    def check_changes(changes):
        root = shutil.copytree(template_directory, tmp_path_factory.mktemp("changed") / "copy")
        data = bytearray((root / name).read_bytes())
        for position, value in changes:
            data[int(position**2 * (len(data) - 1))] = value  # Squaring favours the header.
        (root / name).write_bytes(data)
        try:
            families = read_families(root)
            user_families = [face.family for face in fontid.Library(root / LIBRARY).faces()]
        except fontid.FontidError as error:
            outcomes.add("rejected")
            # A record that is decoded on demand is reported as part of the index.
            assert_one_sentence(error, root / name, root / "model", "The index")
        else:
            outcomes.add("accepted")
            assert families and all(families) and all(user_families)

    check_changes()
    assert "rejected" in outcomes
    # Embeddings and free pages are not checksummed; almost every byte of the catalogue is.
    assert "accepted" in outcomes or name not in (LIBRARY, VECTORS)


def get_json_value(document, key):
    return reduce(getitem, key.split("/"), document)


def write_json_value(path, key, value):
    """Set the slash-separated `key` of the JSON file `path`, and return its previous value."""
    document = json.loads(path.read_bytes())
    parent_key, _, name = key.rpartition("/")
    parent = get_json_value(document, parent_key) if parent_key else document
    previous, parent[name] = parent[name], value
    path.write_text(json.dumps(document))
    return previous


def check_required_key(path, key, read, expected):
    """Set `key` to each of `JSON_VALUES`: `read()` must return `expected`, or raise an error.

    A value of the wrong type must be rejected, with the name of the file. One of the right type may
    instead conflict with another file in the directory.
    """
    original_bytes = path.read_bytes()
    for value in JSON_VALUES:
        has_valid_type = isinstance(value, type(write_json_value(path, key, value)))
        try:
            result = read()
        except fontid.FontidError as error:
            assert_one_sentence(error, path.parent if has_valid_type else path)
        else:
            assert has_valid_type and result == expected, value
        path.write_bytes(original_bytes)
    assert read() == expected


def check_unused_keys(path, keys, read, expected):
    """Set all `keys` to each of `JSON_VALUES`: `read()` must still return `expected`."""
    for value in JSON_VALUES:
        for key in keys:
            write_json_value(path, key, value)
        assert read() == expected, value


@pytest.mark.parametrize(
    ("name", "key"),
    [
        *(
            ("model.json", key)
            for key in ("format", "id", "architecture", "options", "labels", "input")
        ),
        ("model.json", "preprocessing"),
        ("model.json", "preprocessing/letters"),
        *(
            ("calibration.json", key)
            for key in ("format", "model", "weights", "signs", "typeface_signs")
        ),
    ],
)
def test_model_json_rejects_wrong_type_for_required_key(root, name, key):
    check_required_key(root / "model" / name, key, lambda: read_families(root), STORED_FAMILIES)


def test_model_json_ignores_keys_unused_by_inference(root):
    keys = ["held_out", "training", "options/width", "preprocessing/size", "preprocessing/baseline"]
    check_unused_keys(root / "model/model.json", keys, lambda: read_families(root), STORED_FAMILIES)


@pytest.mark.parametrize(
    ("section", "attribute"),
    [
        ("weights", "ranking_weights"),
        ("signs", "open_set_weights"),
        ("typeface_signs", "typeface_open_set_weights"),
    ],
)
def test_calibration_weight_must_be_finite_number(root, section, attribute):
    model, path = Model.open(root / "model"), root / "model/calibration.json"
    for name in json.loads(path.read_bytes())[section]:
        for value in [None, math.inf, math.nan, "x", [], {}]:
            write_json_value(path, f"{section}/{name}", value)
            with pytest.raises(fontid.FontidError) as raised:
                Calibration.load(model)
            assert_one_sentence(raised.value, path)
        write_json_value(path, f"{section}/{name}", -1)
        assert getattr(Calibration.load(model), attribute)[name] == -1


@pytest.fixture
def classifier_json(tmp_path):
    return shutil.copytree(DATA / "classifier-1/deepfont", tmp_path / "classifier") / "model.json"


def classify_image(model_directory):
    """Return the ranked families for a fixed image."""
    result = fontid.Identifier(model_directory).identify(render_text_image(size=20, margin=4))
    assert result.status != "error", result.message
    return [match.family for match in result.regions[0].matches]


@pytest.fixture(scope="module")
def classifier_families():
    return classify_image(DATA / "classifier-1/deepfont")


@pytest.mark.parametrize(
    "key", ["format", "id", "architecture", "options", "labels", "input", "preprocessing"]
)
def test_classifier_json_rejects_wrong_type_for_required_key(
    classifier_json, classifier_families, key
):
    check_required_key(
        classifier_json, key, lambda: classify_image(classifier_json.parent), classifier_families
    )


@pytest.mark.parametrize("value", JSON_VALUES)
def test_classifier_json_rejects_invalid_faces(classifier_json, value):
    write_json_value(classifier_json, "faces", value)
    with pytest.raises(fontid.FontidError) as raised:
        fontid.Identifier(classifier_json.parent)
    assert_one_sentence(raised.value, classifier_json)


def test_classifier_json_ignores_keys_unused_by_inference(classifier_json, classifier_families):
    keys = ["training", "rank", "options/classes", "options/width"]
    keys += ["preprocessing/paper", "preprocessing/ink", "preprocessing/squeeze"]
    check_unused_keys(
        classifier_json, keys, lambda: classify_image(classifier_json.parent), classifier_families
    )


DATASET_LABELS = ["Cabin-Regular", "DejaVu-Sans-Regular"]


@pytest.fixture
def dataset_json(tmp_path):
    return shutil.copytree(DATA / "dataset-1", tmp_path / "dataset") / "dataset.json"


def read_labels(dataset_directory):
    """Return the labels of a dataset whose faces have a name."""
    faces = StoredDataset.open(dataset_directory).faces
    return [label for label, face in faces.items() if face.name]


@pytest.mark.parametrize(
    "key",
    [
        "format",
        "classes",
        "classes/Cabin-Regular",
        *(f"classes/Cabin-Regular/{field}" for field in ("family", "weight", "italic", "variant")),
    ],
)
def test_dataset_json_rejects_wrong_type_for_required_key(dataset_json, key):
    check_required_key(dataset_json, key, lambda: read_labels(dataset_json.parent), DATASET_LABELS)


def test_dataset_json_ignores_rendering_options(dataset_json):
    keys = ["augment", "height", "glyphs", "file_format", "seed", "per_font", "inputs"]
    check_unused_keys(dataset_json, keys, lambda: read_labels(dataset_json.parent), DATASET_LABELS)


@pytest.mark.parametrize("value", [False, None, [], {}])
def test_incomplete_dataset_is_rejected(dataset_json, value):
    write_json_value(dataset_json, "complete", value)
    with pytest.raises(fontid.FontidError) as raised:
        read_labels(dataset_json.parent)
    assert_one_sentence(raised.value, dataset_json.parent)
