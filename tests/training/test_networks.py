"""The networks' shapes, their ONNX export, and the conversion of their weights."""

import numpy as np
import pytest
import torch

from fontid.inference.architectures import (
    ARCHITECTURES,
    DEEPFONT,
    DEEPFONT_MINI,
    ENCODER,
    RECTIFIER,
    SWORDNET,
)
from fontid.inference.onnx_session import OnnxSession
from fontid.training import export
from fontid.training.networks.conversion import convert_rectifier_weights
from fontid.training.networks.deepfont import AutoEncoder
from fontid.training.networks.low_rank import factorise_largest_layer, find_largest_layer
from fontid.training.networks.rectifier import RectifierNetwork
from fontid.training.registry import TRAINING_SPECS, build_network


def build_meta_network(architecture, rank=None, **options):
    with torch.device("meta"):
        return build_network(architecture, options, rank)


def count_dense_weights(network):
    return sum(
        parameter.numel()
        for name, parameter in network.named_parameters()
        if name.startswith("fc") and "bias" not in name
    )


def test_every_architecture_has_a_training_spec():
    assert set(TRAINING_SPECS) == set(ARCHITECTURES.values())
    for architecture, spec in TRAINING_SPECS.items():
        assert bool(spec.create_compression_target) == architecture.can_identify


def test_swordnet_has_the_published_parameter_count():
    network = build_meta_network(SWORDNET, classes=18)
    assert sum(parameter.numel() for parameter in network.parameters()) == 16_176_466
    statistics = [buffer for name, buffer in network.named_buffers() if "running" in name]
    assert sum(buffer.numel() for buffer in statistics) == 9_856


def test_deepfont_has_the_published_dense_layers_and_compression_ratios():
    full = build_meta_network(DEEPFONT, classes=2383)
    assert full.fc6.weight.numel() == 150_994_944
    assert count_dense_weights(full) == 177_546_176 - 13_248
    mini = build_meta_network(DEEPFONT_MINI, 10, classes=2383)
    assert count_dense_weights(mini) == 9_477_066 - 13_248
    for rank, published_ratio in {5: 6.64, 10: 6.59, 50: 6.21, 100: 5.79}.items():
        factorised = build_meta_network(DEEPFONT, rank, classes=2383)
        ratio = count_dense_weights(full) / count_dense_weights(factorised)
        assert published_ratio <= round(ratio, 2) <= published_ratio + 0.01


def test_encoder_layout_options_set_the_trunk():
    layout = {"channels": [6, 10, 12, 16], "block_counts": [1, 2], "dilations": [1, 4]}
    network = build_meta_network(ENCODER, letters=5, measures=True, spelling=True, **layout)
    convolutions = {
        name: (*module.weight.shape, module.dilation[1])
        for name, module in network.named_modules()
        if isinstance(module, torch.nn.Conv2d)
    }
    assert convolutions == {
        "trunk.1.0": (6, 4, 3, 3, 1),
        "trunk.2.0": (10, 6, 3, 3, 1),
        "trunk.3.0.0": (10, 10, 3, 3, 1),
        "trunk.4.0": (12, 10, 3, 3, 1),
        "trunk.5.0.0": (12, 12, 3, 3, 1),
        "trunk.6.0.0": (12, 12, 3, 3, 1),
        "trunk.7.0": (16, 12, 5, 1, 1),
        "trunk.8.0.0": (16, 16, 1, 3, 1),
        "trunk.9.0.0": (16, 16, 1, 3, 4),
        "describe.0": (448, 16, 1, 1, 1),
        "read": (26, 16, 1, 1, 1),
    }


@torch.no_grad()
def test_converted_rectifier_preserves_the_format_1_outputs():
    torch.manual_seed(0)
    old, new = RectifierNetwork().eval(), RectifierNetwork(10).eval()
    new.load_state_dict(convert_rectifier_weights(old.state_dict(), new))
    crops = torch.randn(2, 1, 32, 64)
    torch.testing.assert_close(new(crops)[:, :9], old(crops))


@pytest.mark.parametrize("depth", range(1, 6))
def test_autoencoder_output_has_the_input_shape(depth):
    assert AutoEncoder(depth, 0.1)(torch.rand(2, 1, 105, 105)).shape == (2, 1, 105, 105)


@pytest.mark.parametrize(
    ("architecture", "options", "input_shape"),
    [
        (ENCODER, {"width": 0.25}, [1, 40, None]),
        (RECTIFIER, {}, [1, 32, None]),
        (SWORDNET, {"classes": 3, "width": 0.06}, [3, 96, 96]),
        (DEEPFONT_MINI, {"classes": 3, "width": 0.06}, [1, 105, 105]),
    ],
)
def test_onnx_matches_torch_on_dynamic_axes(tmp_path, architecture, options, input_shape):
    torch.manual_seed(0)
    network = build_network(architecture, options).half().float().eval()
    export.write_network(network, input_shape, tmp_path)
    batch = torch.randn(3, *(size or 200 for size in input_shape))
    with torch.no_grad():
        outputs = network(batch)
    for actual, expected in zip(
        OnnxSession(tmp_path / "model.onnx")(batch.numpy()),
        outputs if isinstance(outputs, tuple) else [outputs],
        strict=True,
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert b".py" not in (tmp_path / "model.onnx").read_bytes()[:2000]


@pytest.mark.parametrize("architecture", [DEEPFONT_MINI, SWORDNET], ids=str)
@torch.no_grad()
def test_factorisation_equals_the_truncated_svd(architecture):
    network = build_network(architecture, {"classes": 3, "width": 0.05})
    name, layer = find_largest_layer(network)
    u, s, v = torch.linalg.svd(layer.weight.flatten(1), full_matrices=False)
    factors = factorise_largest_layer(network, 7).get_submodule(name)
    product = factors.u.weight.flatten(1) * factors.s.flatten() @ factors.v.weight.flatten(1)
    torch.testing.assert_close(product, u[:, :7] * s[:7] @ v[:7], atol=1e-4, rtol=0)
