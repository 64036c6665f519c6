"""Short end-to-end training runs."""

import csv
import json
import os
import pickle
import subprocess
import sys
from random import Random

import numpy as np
import pytest
import torch
from helpers import (
    CABIN_BOLD,
    DEJAVU,
    LECKERLI,
    STANDARD,
    YANONE,
    build_cli_command,
    get_top_families,
    read_tree,
    render_text_image,
)

import fontid
from fontid import FontidError, Run
from fontid.inference.architectures import ENCODER, SWORDNET
from fontid.inference.model import FORMAT, WEIGHTS_FILE, Model
from fontid.inference.tensor_file import save_arrays
from fontid.synthesis.samples import SampleStyle
from fontid.synthesis.simulator import Simulator
from fontid.training.data.classifier_batches import ClassifierBatchSource
from fontid.training.data.datasets import RenderedImageDataset, StoredImageDataset
from fontid.training.data.encoder_batches import EncoderBatchSource
from fontid.training.data.line_candidates import LineCandidateGenerator
from fontid.training.data.rectifier_batches import RectifierBatchSource
from fontid.training.export import read_weights
from fontid.training.loop import fit_recipe
from fontid.training.networks.low_rank import factorise_largest_layer
from fontid.training.recipes.rank_constrained import RankConstrainedRecipe
from fontid.training.registry import DEEPFONT_MINI_CONFIG, build_network, load_network
from fontid.typefaces.collection import collect_faces
from fontid.typefaces.letters import LetterClasses, get_canonical_letters
from fontid.utils.progress import ignore_progress

FONTS = [CABIN_BOLD, LECKERLI, STANDARD, YANONE]
TINY = {"width": 0.12, "batch_size": 24}


@pytest.fixture(scope="module")
def autoencoder(data_root):
    directory = data_root / "autoencoder"
    fontid.pretrain(
        directory, data=data_root / "lines", real=data_root / "real", run=Run(40), **TINY
    )
    return directory


@pytest.fixture(scope="module")
def deepfont(data_root, autoencoder):
    directory = data_root / "deepfont"
    fontid.train(directory, data=data_root / "lines", pretrained=autoencoder, run=Run(300), **TINY)
    return directory


def read_losses(model_directory):
    with (model_directory / "metrics.csv").open() as file:
        return [float(row["loss"]) for row in csv.DictReader(file)]


def create_rank_recipe(model_directory, data_root, rank):
    model, dataset = Model.open(model_directory), StoredImageDataset(data_root / "lines")
    return RankConstrainedRecipe(DEEPFONT_MINI_CONFIG, model, load_network(model), dataset, rank)


def test_encoder_is_trained_compressed_and_fine_tuned(tmp_path):
    options = {"fonts": FONTS, "width": 0.25, "batch_size": 24}
    assert fontid.train(tmp_path / "model", run=Run(150), **options).validation_accuracy > 0.8
    compressed = fontid.compress(tmp_path / "model", tmp_path / "compressed", int8=True)
    assert compressed.after.bytes < compressed.before.bytes
    assert compressed.after.accuracy > compressed.before.accuracy - 0.05
    for name in ("model", "compressed"):
        result = fontid.identify(render_text_image(font=STANDARD), model=tmp_path / name)
        assert get_top_families(result) == ["Old Standard TT"]
    directory = tmp_path / "fine-tuned"
    fine_tuned = fontid.train(directory, pretrained=tmp_path / "model", run=Run(3), **options)
    assert fine_tuned.validation_accuracy > 0.7
    assert str(tmp_path.parent) not in (directory / "model.json").read_text()


def test_encoder_inherits_the_layout_of_a_pretrained_model_without_width(tmp_path):
    layout = {"channels": [8, 12, 16, 24], "block_counts": [1, 3], "dilations": [1, 2, 4, 1]}
    description = Model.open().description | {"format": FORMAT}
    letter_count = description["options"]["letters"]
    description["options"] = {"letters": letter_count, "measures": True, "spelling": True, **layout}
    torch.manual_seed(1)
    expected = build_network(ENCODER, description["options"]).half().state_dict()
    (pretrained := tmp_path / "pretrained").mkdir()
    (pretrained / "model.json").write_text(json.dumps(description))
    save_arrays(pretrained / WEIGHTS_FILE, {key: value.numpy() for key, value in expected.items()})

    options = {"fonts": FONTS[:2], "pretrained": pretrained, "run": Run(1, rate=0), "batch_size": 4}
    with pytest.raises(FontidError, match="does not match this architecture and --width"):
        fontid.train(tmp_path / "model", width=0.5, **options)
    fontid.train(tmp_path / "model", **options)
    model = Model.open(tmp_path / "model")
    assert layout.items() <= model.description["options"].items()
    for name, parameter in load_network(model).named_parameters():
        assert torch.equal(parameter, expected[name].float()), name


def test_large_encoder_without_a_catalogue_is_catalogued_later(tmp_path):
    network_directory, directory = tmp_path / "network", tmp_path / "catalogued"
    options = {"width": 0.1, "batch_size": 8, "layout": "large", "emblems": DEJAVU}
    fontid.train(network_directory, fonts=FONTS, run=Run(4, reuse=2), catalogue=False, **options)
    description = Model.open(network_directory).description
    assert description["options"]["block_counts"] == [3, 4]
    assert DEJAVU.name not in json.dumps(description)
    assert not (network_directory / "catalogue").exists()
    with pytest.raises(FontidError, match=r"vectors\.safetensors is missing"):
        fontid.identify(render_text_image(), model=network_directory)
    fontid.build_catalogue(directory, FONTS, model=network_directory, fresh=True)
    assert len(fontid.similar("cabin", model=directory).matches) == 3


def test_deepfont_trains_on_frozen_pretrained_layers(data_root, autoencoder, deepfont):
    assert read_losses(autoencoder)[-1] < read_losses(autoencoder)[0]
    assert "reconstructions.png" in read_tree(autoencoder)
    assert {"curves.png", "confusion.png"} <= set(read_tree(deepfont))
    before, after = read_weights(Model.open(autoencoder)), read_weights(Model.open(deepfont))
    frozen_names = [name for name in before if name.startswith("stages")]
    assert len(frozen_names) == 10
    assert all(torch.equal(before[name], after[name]) for name in frozen_names)
    assert fontid.evaluate(data_root / "lines", model=deepfont).summary()["top1"] > 0.75
    for font, expected_family in ((CABIN_BOLD, "Cabin"), (LECKERLI, "Leckerli One")):
        result = fontid.identify(render_text_image(font=font, size=120), model=deepfont)
        assert get_top_families(result) == [expected_family]
    neighbours = fontid.similar("cabin", model=deepfont).matches
    assert len(neighbours) == 3 and neighbours[0].distance <= neighbours[-1].distance
    nearest_family = fontid.similar(CABIN_BOLD, model=deepfont).matches[0].family
    assert nearest_family in {match.family for match in neighbours[:2]}


def test_rank_constrained_training_preserves_the_rank(data_root, deepfont, tmp_path):
    recipe = create_rank_recipe(deepfont, data_root, 3)
    initial_weight = recipe.network.fc6.weight.detach().clone()
    fit_recipe(recipe, Run(5), tmp_path, ignore_progress)
    singular_values = torch.linalg.svdvals(recipe.network.fc6.weight.detach())
    assert singular_values[3] < 1e-4 * singular_values[2]
    assert not torch.equal(initial_weight, recipe.network.fc6.weight)


@torch.no_grad()
def test_initial_rank_projection_has_less_error_than_truncation(data_root, deepfont):
    model, recipe = Model.open(deepfont), create_rank_recipe(deepfont, data_root, 2)
    patches, outputs = torch.as_tensor(recipe.batch_source(Random(99))[0]), []
    truncated_network = factorise_largest_layer(load_network(model), 2)
    for network in (load_network(model), recipe.network, truncated_network):
        network.fc6.register_forward_hook(lambda _module, _inputs, output: outputs.append(output))
        network.eval()(patches)
    original, projected, truncated = outputs
    assert (projected - original).norm() < (truncated - original).norm()


def test_compress_stores_only_the_factors(data_root, deepfont, tmp_path):
    directory = tmp_path / "compressed"
    result = fontid.compress(deepfont, directory, rank=8, data=data_root / "lines", run=Run(20))
    assert result.after.bytes < result.before.bytes / 5
    assert result.after.accuracy > result.before.accuracy - 0.15
    assert "fc6.weight" not in read_weights(Model.open(directory))
    assert fontid.identify(render_text_image(), model=directory).status == "ok"
    with pytest.raises(FontidError, match="rank must be"):
        fontid.compress(deepfont, tmp_path / "other", rank=10_000)


def test_swordnet_trains_on_glyphs_and_identifies_lines(data_root, tmp_path):
    options = {"width": 0.08, "batch_size": 16, "fast": True, "feature_maps": True}
    result = fontid.train(tmp_path, data=data_root / "glyphs", run=Run(200), **options)
    assert Model.open(tmp_path).architecture is SWORDNET and result.validation_accuracy > 0.7
    image = render_text_image("Harbour Night", STANDARD, 90)
    assert get_top_families(fontid.identify(image, model=tmp_path)) == ["Old Standard TT"]
    assert (tmp_path / "feature-maps.png").exists()
    with pytest.raises(FontidError, match="finished model"):
        fontid.train(tmp_path, data=data_root / "glyphs", run=Run(1))


@pytest.mark.parametrize("architecture", ["encoder", "swordnet"])
def test_torchrun_trains_with_two_processes_and_workers(tmp_path, architecture):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", "--master-port=29731"]
    arguments = ["--arch", architecture, "--fonts", *FONTS, "--out", tmp_path]
    arguments += ["--width", 0.08, "--batch-size", 4, "--steps", 6, "--workers", 1]
    subprocess.run(
        [*launcher, *build_cli_command("train", *arguments)[1:]],
        check=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
    )
    assert json.loads((tmp_path / "model.json").read_text())["training"]["examples"] == 2 * 4 * 6


def test_batch_sources_can_be_pickled_after_use():
    fonts, letters = collect_faces(FONTS), LetterClasses(get_canonical_letters("latin"))
    for source in (
        EncoderBatchSource(Simulator(fonts.faces), letters, 8),
        RectifierBatchSource(LineCandidateGenerator(Simulator(fonts.faces), []), 8),
        ClassifierBatchSource(RenderedImageDataset(fonts, SampleStyle(), "latin"), False, 8),
    ):
        expected = source(Random(1))[0]
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(source))(Random(1))[0], expected)
