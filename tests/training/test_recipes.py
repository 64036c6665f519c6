"""The classifiers' learning-rate schedules and test-time preprocessing."""

import json
import shutil
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from helpers import (
    CABIN_BOLD,
    DATA,
    LECKERLI,
    STANDARD,
    convert_to_grey,
    get_top_families,
    render_text_image,
)
from PIL import Image, ImageFilter

import fontid
from fontid import FontidError
from fontid.inference.model import Model
from fontid.matching.classifier import Classifier
from fontid.preprocessing.classifier_inputs import InputPreprocessing, estimate_blur, make_tile
from fontid.synthesis.samples import SampleStyle
from fontid.training.data.datasets import RenderedImageDataset, StoredImageDataset
from fontid.training.recipes.classifier import ClassifierRecipe
from fontid.training.registry import DEEPFONT_MINI_CONFIG, SWORDNET_CONFIG
from fontid.typefaces.collection import collect_faces

RELEASED = DATA / "classifier-1"


def create_recipe(dataset, config=DEEPFONT_MINI_CONFIG):
    return ClassifierRecipe(config, dataset, 0.03, None, False)


def get_preprocessing(recipe):
    stored = recipe.description["preprocessing"]
    return InputPreprocessing(stored["blur"], stored["tiles"], stored["squeezes"])


def test_paper_schedule_ignores_plateaus_on_a_small_validation_set(data_root):
    recipe = create_recipe(StoredImageDataset(data_root / "lines"))
    group = recipe.create_optimisers()[0].param_groups[0]
    assert (group["lr"], group["momentum"], group["weight_decay"]) == (0.01, 0.9, 0.0005)
    assert recipe.batch_size == 128
    factors = [
        recipe.get_learning_rate_factor(progress, [0.5] * 99) for progress in (0.1, 0.6, 0.8, 1)
    ]
    assert factors == pytest.approx([1, 1, 0.5, 0])


def test_plateau_on_a_full_size_dataset_takes_three_epochs(data_root):
    dataset = StoredImageDataset(data_root / "lines")
    dataset.size, dataset.validation_size = 2383 * 1000, 2000
    recipe = create_recipe(dataset)
    validations_per_epoch = round(dataset.size / 128 / recipe.validation_interval)
    assert recipe.get_learning_rate_factor(0.3, [0.5] * validations_per_epoch * 2) == 1
    assert recipe.get_learning_rate_factor(0.3, [0.5] * validations_per_epoch * 4) == 0.1
    falling_errors = list(np.linspace(0.9, 0.1, validations_per_epoch * 4))
    assert recipe.get_learning_rate_factor(0.3, falling_errors) == 1


@pytest.mark.parametrize("sigma", [1.5, 3])
def test_estimated_blur_matches_the_gaussian_sigma(sigma):
    for font in (CABIN_BOLD, STANDARD):
        blurred = render_text_image(font=font, size=120).filter(ImageFilter.GaussianBlur(sigma))
        assert estimate_blur(convert_to_grey(blurred)) == pytest.approx(sigma, rel=0.25)


def measure_gradient(lines, preprocessing):
    """Return the mean over the patches of `lines` of the maximum vertical gradient."""
    patches = [patch for line in lines for patch in preprocessing.extract_patches(line)]
    return np.abs(np.diff(np.array(patches, float), axis=1)).max((1, 2)).mean()


def test_test_time_blur_matches_the_training_images(data_root):
    dataset = StoredImageDataset(data_root / "lines")
    sharp = convert_to_grey(render_text_image(size=120))
    preprocessing = get_preprocessing(create_recipe(dataset))
    training_lines = [dataset.sample_example(Random(seed))[0] for seed in range(20)]
    expected = measure_gradient(training_lines, InputPreprocessing())
    assert measure_gradient([sharp], InputPreprocessing()) > 2 * expected
    assert measure_gradient([sharp], preprocessing) == pytest.approx(expected, rel=0.2)
    assert measure_gradient(training_lines, preprocessing) == pytest.approx(expected, rel=0.1)
    fonts = collect_faces([CABIN_BOLD, LECKERLI])
    clean_recipe = create_recipe(RenderedImageDataset(fonts, SampleStyle("none"), "latin"))
    np.testing.assert_array_equal(
        get_preprocessing(clean_recipe).extract_patches(sharp),
        replace(preprocessing, blur=0).extract_patches(sharp),
    )


def test_tile_is_left_uncropped_only_for_a_model_trained_on_tiles(data_root):
    tile = convert_to_grey(Image.open(RELEASED / "tile.png"))
    recipe = create_recipe(StoredImageDataset(data_root / "glyphs"), SWORDNET_CONFIG)
    np.testing.assert_array_equal(get_preprocessing(recipe).prepare_character(tile), [tile])
    crop_preprocessing = InputPreprocessing.fit_to_images(
        [convert_to_grey(render_text_image("R", size=120))], tiles=True
    )
    np.testing.assert_array_equal(crop_preprocessing.prepare_character(tile), [make_tile(tile)])


@pytest.mark.parametrize(
    ("name", "file_name", "extract_inputs", "expected_family"),
    [
        ("deepfont", "line.png", InputPreprocessing.extract_patches, "Leckerli One"),
        ("swordnet", "tile.png", InputPreprocessing.prepare_character, "Old Standard TT"),
    ],
)
def test_classifier_1_gives_the_released_probabilities(
    name, file_name, extract_inputs, expected_family
):
    classifier, image_path = Classifier(Model.open(RELEASED / name)), RELEASED / file_name
    inputs = extract_inputs(classifier.preprocessing, convert_to_grey(Image.open(image_path)))
    expected = json.loads((RELEASED / "answers.json").read_text())[name]
    assert classifier.predict(inputs)[0] == pytest.approx(expected, abs=2e-3)
    result = fontid.identify(image_path, model=RELEASED / name, crop=True)
    assert get_top_families(result) == [expected_family]


@pytest.mark.parametrize("value", [{"blur": "3"}, {"squeezes": [0]}, {"tiles": "round"}, None])
def test_invalid_preprocessing_is_reported_as_corrupt(tmp_path, value):
    model = Model.open(shutil.copytree(RELEASED / "swordnet", tmp_path / "model"))
    description = model.description | {"preprocessing": value}
    (model.directory / "model.json").write_text(json.dumps(description))
    with pytest.raises(FontidError, match=r"model\.json is corrupt"):
        fontid.Identifier(model.directory)
