"""Dataset splits, augmentation, and the validation of arguments."""

from random import Random

import numpy as np
import pytest
from helpers import CABIN_BOLD, DATA, DEJAVU, LECKERLI, STANDARD, render_text_image

import fontid
from fontid import FontidError, Run
from fontid.synthesis.samples import SampleStyle
from fontid.synthesis.stored_dataset import StoredDataset
from fontid.training.data import datasets
from fontid.training.data.classifier_batches import ClassifierBatchSource
from fontid.training.data.datasets import RenderedImageDataset, StoredImageDataset
from fontid.training.data.tile_augmentation import splice_tiles
from fontid.typefaces.collection import collect_faces

RELEASED_SWORDNET = DATA / "classifier-1" / "swordnet"
ENCODER_1 = DATA / "encoder-1"
SWORDNET_OPTIONS = {"fonts": [CABIN_BOLD, LECKERLI], "architecture": "swordnet", "width": 0.03}


def write_images(root, *subdirectories, count=2):
    for name in subdirectories:
        (root / name).mkdir(parents=True)
        for index in range(count):
            render_text_image(f"{name} {index}", size=20).save(root / name / f"{index}.png")
    return root


@pytest.mark.parametrize(("train", "test"), [("Train", "Test"), ("TRAINING", "Val")])
def test_split_names_are_case_insensitive(tmp_path, train, test):
    write_images(tmp_path, f"{train}/a", f"{train}/b", f"{test}/a", f"{test}/b")
    assert list(StoredImageDataset(tmp_path).faces) == ["a", "b"]
    examples = StoredDataset.open(tmp_path).list_test_examples()
    assert {example.path.parents[1].name for example in examples} == {test}


def test_class_may_be_named_train_but_splits_require_classes(tmp_path):
    dataset = StoredImageDataset(write_images(tmp_path / "a", "Lato", "Train"))
    assert list(dataset.faces) == ["Lato", "Train"]
    with pytest.raises(FontidError, match="each class inside each split"):
        StoredImageDataset(write_images(tmp_path / "b", "Test", "Train"))
    with pytest.raises(FontidError, match="no training split"):
        StoredImageDataset(write_images(tmp_path / "c", "test/a", "val/a"))


def test_training_split_is_evaluated_only_when_named_explicitly(tmp_path):
    write_images(tmp_path, "train/a", "train/b")
    with pytest.raises(FontidError, match="only a training split"):
        StoredDataset.open(tmp_path).list_test_examples()
    assert len(StoredDataset.open(tmp_path / "train").list_test_examples()) == 4


def test_unfinished_dataset_is_rejected(tmp_path):
    fontid.render(tmp_path, [CABIN_BOLD, LECKERLI], per_font=50, augment="none", shard=(0, 2))
    for directory in (tmp_path, tmp_path / "train"):
        with pytest.raises(FontidError, match="unfinished"):
            StoredImageDataset(directory)


def test_every_class_has_validation_images_disjoint_from_training(tmp_path):
    dataset = StoredImageDataset(write_images(tmp_path, "a", "b", "c"))
    held_out = {class_index: image.tobytes() for image, class_index in dataset.iterate_validation()}
    assert len(held_out) == 3 and dataset.size == 3
    for seed in range(20):
        assert dataset.sample_example(Random(seed), seed % 3)[0].tobytes() != held_out[seed % 3]


def test_caches_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "_MAX_OPEN_FACES", 2)
    monkeypatch.setattr(datasets, "_MAX_CACHE_BYTES", 10_000)
    fonts = collect_faces([CABIN_BOLD, LECKERLI, STANDARD])
    rendered = RenderedImageDataset(fonts, SampleStyle("none"), "latin")
    stored = StoredImageDataset(write_images(tmp_path, "a", "b", count=9))
    for dataset in (rendered, stored):
        images = [dataset.sample_example(Random(seed % 30))[0].tobytes() for seed in range(31)]
        assert images[0] == images[30]
    assert len(rendered._renderers) == 2
    assert 0 < sum(image.size for image in stored._cache.values()) <= 10_000


@pytest.mark.parametrize("tile_count", [1, 2, 4])
def test_spliced_tile_uses_every_source_without_moving_pixels(tile_count):
    positions = np.arange(96 * 96).reshape(96, 96)
    tiles = [positions + index * positions.size for index in range(tile_count)]
    for seed in range(10):
        sources, actual_positions = np.divmod(splice_tiles(tiles, Random(seed)), positions.size)
        assert (actual_positions == positions).all()
        assert np.bincount(sources.ravel(), minlength=tile_count).min() >= (48 - 14) ** 2


@pytest.mark.parametrize(
    ("is_large_charset", "fast", "expected_views"),
    [(False, True, "raw"), (True, True, "both"), (True, False, "raw")],
)
def test_test_time_tile_views_match_training(is_large_charset, fast, expected_views):
    charset = " ".join(map(chr, range(0x100, 0x240))) if is_large_charset else "latin"
    style = SampleStyle("none", 96, glyphs=True)
    dataset = RenderedImageDataset(collect_faces([DEJAVU]), style, charset)
    assert ClassifierBatchSource(dataset, True, 8, fast).fit_preprocessing().tiles == expected_views


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        (lambda out, data: fontid.train(out, data=data, width=0.03), "no image to validate"),
        (lambda out, data: fontid.train(out, data=data, architecture="vgg"), "architecture 'vgg'"),
        (lambda out, data: fontid.train(out, data=data, architecture="encoder"), "font files"),
        (lambda out, data: fontid.train(out, data=data, **SWORDNET_OPTIONS), "either"),
        (lambda out, _: fontid.train(out, charset="012", **SWORDNET_OPTIONS), "to validate"),
        (lambda out, _: fontid.train(out, augment="foggy", **SWORDNET_OPTIONS), "'foggy'"),
        (lambda out, _: fontid.train(out, batch_size=1, **SWORDNET_OPTIONS), "at least 2"),
        (lambda out, _: fontid.train(out, run=Run(-1), **SWORDNET_OPTIONS), "steps"),
        (lambda out, _: fontid.train(out, pretrained="leveller", **SWORDNET_OPTIONS), "not match"),
        (lambda out, _: fontid.train(out, emblems=DEJAVU, **SWORDNET_OPTIONS), "only to the enc"),
        (lambda out, _: fontid.train(out, fonts=DEJAVU, layout="huge"), "'huge'"),
        (
            lambda out, _: fontid.train(out, fonts=DEJAVU, pretrained=ENCODER_1, layout="large"),
            "not have the large layout",
        ),
        (lambda out, data: fontid.pretrain(out, data=data, depth=0), "from 1 to 5"),
        (lambda out, data: fontid.compress("latin", out, int8=True, data=data / "typo"), "typo"),
        (lambda out, _: fontid.compress("leveller", out, int8=True), "cannot be compressed"),
        (
            lambda out, _: fontid.compress(RELEASED_SWORDNET, out, int8=True, run=Run(device="x")),
            "device",
        ),
    ],
)
def test_invalid_arguments_create_no_output_directory(tmp_path, call, expected_message):
    with pytest.raises((FontidError, FileNotFoundError), match=expected_message):
        call(tmp_path / "out", write_images(tmp_path / "data", "a", "b", count=1))
    assert not (tmp_path / "out").exists()
