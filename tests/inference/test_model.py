"""The bundled models, and opening a model directory."""

import json
import shutil

import numpy as np
import pytest
from helpers import DATA, FONTS, render_text_image
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import fontid
from fontid import FontidError, Identifier
from fontid.inference import architectures
from fontid.inference.model import Model
from fontid.inference.tensor_file import TensorFile, save_arrays


def test_bundled_index_is_complete_and_held_out_designs_are_not_training_labels(identifier):
    description, index = identifier.model.description, identifier.matchers.indexes.get("latin")
    assert len(set(index.design_ids)) > 2900
    faces, held_out = list(index.parts[0].metadata), set(description["held_out"])
    assert len(held_out) > 80 and held_out <= {face.design for face in faces}
    assert not {face.name for face in faces if face.design in held_out} & set(description["labels"])
    assert not any(face.path for face in faces)


@pytest.mark.parametrize(
    ("file_name", "expected_family"),
    [("Cabin-Bold.otf", "Cabin"), ("DancingScript-Regular.otf", "Dancing Script")],
)
def test_bundled_deepfont_identifies_its_classes(file_name, expected_family):
    image = render_text_image("Harbour gardens by night", FONTS / file_name)
    matches = fontid.identify(image, model="deepfont").regions[0].matches
    assert (len(matches), matches[0].family, matches[0].free) == (5, expected_family, True)
    # Carlito is derived from Lato.
    assert fontid.similar("Lato", model="deepfont").matches[0].family == "Carlito"


def test_bundled_models_are_within_their_size_limits():
    def measure_megabytes(directory):
        return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file()) / 1e6

    assert all(
        measure_megabytes(Model.open(name).directory) < 5 for name in ("chinese", "deepfont")
    )
    assert measure_megabytes(Model.open().directory.parent) < 95  # The wheel stays under 100.
    assert max(path.stat().st_size for path in Model.open().directory.rglob("*")) < 45e6


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("latin", architectures.ENCODER),
        ("chinese", architectures.SWORDNET),
        ("deepfont", architectures.DEEPFONT_MINI),
        ("leveller", architectures.RECTIFIER),
    ],
)
def test_architecture_is_the_registry_entry(name, expected):
    model = Model.open(name)
    assert model.architecture is expected
    assert f"{model.architecture}" == model.description["architecture"]


@pytest.mark.parametrize(
    "name",
    [
        "model.json",
        "model.onnx",
        "weights.safetensors",
        "vectors.safetensors",
        "catalogue/facts.safetensors",
        "catalogue/shapes.safetensors",
        "calibration.json",
    ],
)
def test_truncated_file_is_reported_as_corrupt(tmp_path, name):
    directory = shutil.copytree(Model.open().directory, tmp_path / "model")
    (directory / name).write_bytes((directory / name).read_bytes()[:150])
    with pytest.raises(FontidError, match=f"{name}.* corrupt"):
        Identifier(directory)


@pytest.mark.parametrize("name", ["calibration.json", "vectors.safetensors"])
def test_file_with_another_model_id_is_rejected(tmp_path, name):
    model = Model.open()
    path = shutil.copytree(model.directory, tmp_path / "model") / name
    path.write_bytes(path.read_bytes().replace(model.id.encode(), b"0" * 16))
    with pytest.raises(FontidError, match="another model"):
        Identifier(path.parent)


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"format": 99}, "newer fontid"),
        ({"architecture": "vgg"}, "unknown architecture 'vgg'; expected one of encoder, "),
        ({"labels": None}, "corrupt: `labels`"),
    ],
)
def test_unsupported_description_is_rejected(tmp_path, changes, expected_message):
    description = Model.open(DATA / "encoder-1").description | changes
    (tmp_path / "model.json").write_text(json.dumps(description))
    with pytest.raises(FontidError, match=expected_message):
        Model.open(tmp_path)


def test_unknown_name_lists_the_bundled_models():
    with pytest.raises(FontidError, match=r"\(chinese, deepfont, latin\)"):
        Model.open("klingon")


@given(
    arrays(st.sampled_from(["f2", "f4", "i1", "u1", "i8"]), array_shapes(min_dims=0)),
    st.floats(0, 1),
    st.integers(0, 255),
)
def test_arrays_round_trip_and_a_changed_byte_loads_or_is_reported(
    tmp_path_factory, array, relative_offset, value
):
    directory = tmp_path_factory.mktemp("arrays")
    save_arrays(directory / "a", {"x": array})
    np.testing.assert_array_equal(TensorFile(directory / "a")["x"], array, strict=True)
    data = bytearray((directory / "a").read_bytes())
    data[int(relative_offset * (len(data) - 1))] = value
    (directory / "b").write_bytes(data)
    try:
        assert isinstance(TensorFile(directory / "b")["x"], np.ndarray)
    except FontidError as error:
        assert " corrupt" in str(error) or "newer fontid" in str(error)
