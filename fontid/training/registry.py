"""How each architecture of `fontid.inference.architectures` is built, trained and compressed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from torch import nn

from fontid.inference import architectures
from fontid.inference.architectures import Architecture
from fontid.inference.model import WEIGHTS_FILE, Model
from fontid.training import finishing
from fontid.training.compression_targets import ClassifierTarget, CompressionTarget, EncoderTarget
from fontid.training.data.datasets import ImageDataset
from fontid.training.export import read_weights
from fontid.training.networks.deepfont import AutoEncoder, DeepFont
from fontid.training.networks.encoder import EncoderNetwork
from fontid.training.networks.low_rank import FactorisedLayer, find_largest_layer
from fontid.training.networks.rectifier import RectifierNetwork
from fontid.training.networks.swordnet import SwordNet
from fontid.training.options import TrainingOptions
from fontid.training.recipes.autoencoder import AutoEncoderRecipe
from fontid.training.recipes.base import Recipe
from fontid.training.recipes.classifier import ClassifierConfig, ClassifierRecipe
from fontid.training.recipes.encoder import EncoderRecipe
from fontid.training.recipes.rectifier import RectifierRecipe
from fontid.utils.errors import FontidError

_MAX_CHARACTER_ASPECT_RATIO = 1.35  # A wider image is a line.
_ASPECT_RATIO_SAMPLE_SIZE = 9

DEEPFONT_CONFIG = ClassifierConfig(
    architecture=architectures.DEEPFONT,
    create_network=DeepFont,
    default_augment="deepfont",
    batch_size=128,
    learning_rate=0.01,
    momentum=0.9,
    weight_decay=0.0005,
    freezes_stages=True,
    fast_batch_size=64,
    fast_muon_factor=2,
    fast_dropout=0.1,
    fast_shares_fc6=True,
)
DEEPFONT_MINI_CONFIG = replace(
    DEEPFONT_CONFIG,
    architecture=architectures.DEEPFONT_MINI,
    create_network=partial(DeepFont, hidden=2048),
)
SWORDNET_CONFIG = ClassifierConfig(
    architecture=architectures.SWORDNET,
    create_network=SwordNet,
    default_augment="none",
    batch_size=16,
    learning_rate=0.1,
    momentum=0,  # The paper specifies none, and small batches diverge with 0.9.
    weight_decay=0,
    freezes_stages=False,
    fast_batch_size=32,
)


@dataclass(frozen=True)
class TrainingSpec[RecipeType: Recipe]:
    """All that `train`, `pretrain` and `compress` know about one architecture."""

    create_network: Callable[..., nn.Module]  #: Takes the `options` of `model.json`.
    create_recipe: Callable[[TrainingOptions], RecipeType]
    finish_model: Callable[[RecipeType, Model, TrainingOptions], None]  #: Runs after the export.
    #: Takes the model and the path of `--data`. None if the architecture cannot be compressed.
    create_compression_target: Callable[[Model, Path | None], CompressionTarget] | None = None


def _create_classifier_spec(config: ClassifierConfig) -> TrainingSpec[ClassifierRecipe]:
    return TrainingSpec(
        config.create_network,
        partial(ClassifierRecipe.from_options, config),
        finishing.finish_classifier,
        partial(ClassifierTarget, config),
    )


TRAINING_SPECS: dict[Architecture, TrainingSpec[Any]] = {
    architectures.ENCODER: TrainingSpec(
        EncoderNetwork, EncoderRecipe.from_options, finishing.finish_encoder, EncoderTarget
    ),
    architectures.DEEPFONT: _create_classifier_spec(DEEPFONT_CONFIG),
    architectures.DEEPFONT_MINI: _create_classifier_spec(DEEPFONT_MINI_CONFIG),
    architectures.SWORDNET: _create_classifier_spec(SWORDNET_CONFIG),
    architectures.RECTIFIER: TrainingSpec(
        RectifierNetwork, RectifierRecipe.from_options, finishing.finish_rectifier
    ),
    architectures.AUTOENCODER: TrainingSpec(
        AutoEncoder, AutoEncoderRecipe.from_options, finishing.finish_autoencoder
    ),
}


def infer_architecture(dataset: ImageDataset | None, pretrained: Model | None) -> Architecture:
    """Return the default for `--arch`.

    It follows `pretrained` if that is given. Otherwise it is the encoder for fonts, SwordNet for a
    `dataset` of single characters, and the mini DeepFont for one of lines.
    """
    if pretrained:
        architecture = pretrained.architecture
        return architectures.DEEPFONT_MINI if architecture.is_pretraining else architecture
    if not dataset:
        return architectures.ENCODER
    shapes = [
        dataset.sample_example(Random(seed))[0].shape for seed in range(_ASPECT_RATIO_SAMPLE_SIZE)
    ]
    has_characters = all(width < _MAX_CHARACTER_ASPECT_RATIO * height for height, width in shapes)
    return architectures.SWORDNET if has_characters else architectures.DEEPFONT_MINI


def build_network(
    architecture: Architecture, options: dict[str, Any], rank: int | None = None
) -> nn.Module:
    """Return an untrained `architecture` with `options`, its largest layer factorised to `rank`."""
    network = TRAINING_SPECS[architecture].create_network(**options)
    if rank:
        name, layer = find_largest_layer(network)
        network.set_submodule(name, FactorisedLayer(layer, rank))
    return network


def load_network(model: Model) -> nn.Module:
    """Return the network of `model` with its stored weights, in evaluation mode."""
    weights, description = read_weights(model), model.description
    try:
        network = build_network(model.architecture, description["options"], description.get("rank"))
        network.load_state_dict(weights)
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        raise FontidError(
            f"{model.directory / WEIGHTS_FILE} does not match the model's description."
        ) from error
    return network.eval()
