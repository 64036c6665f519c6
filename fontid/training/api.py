"""`train` and `pretrain`: from fonts or images to a model directory."""

from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

import torch

from fontid.inference.architectures import (
    AUTOENCODER,
    ENCODER,
    TRAINABLE_ARCHITECTURES,
    Architecture,
)
from fontid.inference.model import CHECKPOINT_FILE, Model
from fontid.synthesis.dataset import read_backgrounds
from fontid.synthesis.emblems import read_emblems
from fontid.synthesis.samples import AUGMENTATIONS
from fontid.training import export, plots, runs
from fontid.training.data.datasets import StoredImageDataset
from fontid.training.devices import resolve_device
from fontid.training.networks.deepfont import STAGE_COUNT
from fontid.training.networks.encoder import LAYOUT_OPTIONS, LAYOUTS
from fontid.training.options import Run, TrainingOptions
from fontid.training.recipes.base import Recipe
from fontid.training.registry import TRAINING_SPECS, infer_architecture, load_network
from fontid.typefaces.collection import collect_faces
from fontid.typefaces.face import Skipped
from fontid.utils.errors import FontidError
from fontid.utils.files import PathLike, Paths, parse_paths
from fontid.utils.progress import ProgressCallback, ignore_progress

__all__ = ["Run", "TrainingResult", "pretrain", "train"]

_MIN_WIDTH, _MAX_WIDTH = 0.01, 8


@dataclass(frozen=True)
class TrainingResult:
    """The result of `train` and `pretrain`."""

    folder: Path  #: The output directory.
    steps: int
    validation_accuracy: float
    validation_loss: float
    skipped: list[Skipped] = field(default_factory=list)
    validation_examples: int = 0


def train(
    out: PathLike,
    *,
    fonts: Paths = (),
    data: PathLike | None = None,
    architecture: str | None = None,
    run: Run = Run(),
    width: float | None = None,
    batch_size: int | None = None,
    fast: bool = False,
    pretrained: PathLike | None = None,
    frozen: int | None = None,
    augment: str | None = None,
    charset: str = "latin",
    backgrounds: PathLike | None = None,
    emblems: Paths = (),
    layout: str | None = None,
    catalogue: bool = True,
    feature_maps: bool = False,
    report: ProgressCallback = ignore_progress,
) -> TrainingResult | None:
    """Train a model in the directory `out`, or resume the run there. Only rank 0 gets a result.

    Args:
        out: The output directory.
        fonts: Font files or directories to render examples from.
        data: A directory of labelled images. Only the rectifier takes it together with `fonts`.
        architecture: A value of `--arch`. By default it is inferred from `pretrained` or `data`.
        run: The budget, the device and the seed.
        width: The factor on the channel counts; by default that of `pretrained`, or 1.
        batch_size: The number of examples per step and process.
        fast: Train a classifier with Muon and more augmentation, instead of as its paper does.
        pretrained: The name or the directory of a model to initialise from.
        frozen: The number of DeepFont layers to import from `pretrained` and freeze.
        augment: The effects on a classifier's rendered examples, as in `render`.
        charset: The characters of SwordNet's rendered examples, as in `render`.
        backgrounds: A directory of photos to render text on.
        emblems: Icon fonts, or directories of them, to draw beside some of the encoder's text.
        layout: The encoder's layout, "standard" or "large"; by default that of `pretrained`.
        catalogue: Build and calibrate the encoder's catalogue. Without one, the model cannot
            identify fonts until `build_catalogue` is run on it with `fresh`.
        feature_maps: Also plot each layer's feature maps.
        report: The progress callback.
    """
    directory, font_paths = Path(out), parse_paths(fonts)
    requested = _parse_architecture(architecture) if architecture else None
    takes_both = font_paths and requested and requested.takes_fonts_and_data
    if bool(font_paths) == bool(data) and not takes_both:
        raise FontidError("Give either --fonts or --data.")
    _check_arguments(run, width, batch_size, frozen)
    if augment not in (None, *AUGMENTATIONS):
        raise FontidError(f"Unknown `augment` {augment!r}; choose from {', '.join(AUGMENTATIONS)}.")
    if layout not in (None, *LAYOUTS):
        raise FontidError(f"Unknown `layout` {layout!r}; choose from {', '.join(LAYOUTS)}.")
    dataset = StoredImageDataset(Path(data)) if data else None
    pretrained_model = Model.open(pretrained) if pretrained else None
    selected = requested or infer_architecture(dataset, pretrained_model)
    if not selected.is_classifier and not font_paths:
        raise FontidError(
            f"The {selected} trains on font files: give --fonts, or another --arch for --data."
        )
    emblem_paths = parse_paths(emblems)
    if selected is not ENCODER and (emblem_paths or layout or not catalogue):
        raise FontidError(
            f"--emblems, --layout and --no-catalogue apply only to the {ENCODER}, not {selected}."
        )
    pretrained_options = pretrained_model.description["options"] if pretrained_model else {}
    width = width or pretrained_options.get("width", 1)
    frozen = pretrained_options.get("depth", 2) if frozen is None else frozen
    inherited_layout = {
        key: value for key, value in pretrained_options.items() if key in LAYOUT_OPTIONS
    }
    layout_options = LAYOUTS[layout] if layout else inherited_layout
    if pretrained_model and layout_options != inherited_layout:
        raise FontidError(f"{pretrained} does not have the {layout} layout; omit --layout.")
    settings = {
        "architecture": selected.name,
        "fonts": runs.resolve_paths(*font_paths),
        "data": runs.resolve_paths(data),
        "pretrained": runs.resolve_paths(pretrained_model.directory if pretrained_model else None),
        "backgrounds": runs.resolve_paths(backgrounds),
        "width": width,
        "batch_size": batch_size,
        "seed": run.seed,
        "rate": run.rate,
    }
    if selected is ENCODER:  # None equals the missing key in the settings of fontid 0.2.
        settings |= {"emblems": runs.resolve_paths(*emblem_paths) or None, "layout": layout}
    if selected.is_classifier:
        settings |= {
            "fast": fast,
            "frozen": frozen if pretrained_model else 0,
            "augment": augment,
            "charset": charset,
        }
    runs.check_output_directory(directory, settings)
    options = TrainingOptions(
        run=run,
        on_progress=report,
        emblems=read_emblems(emblem_paths),
        fonts=collect_faces(font_paths),
        dataset=dataset,
        width=width,
        batch_size=batch_size,
        layer_count=frozen,
        backgrounds=read_backgrounds(backgrounds),
        fast=fast,
        augment=augment,
        charset=charset,
        layout=layout_options,
        builds_catalogue=catalogue,
    )
    return _train_model(selected, options, directory, settings, pretrained_model, feature_maps)


def pretrain(
    out: PathLike,
    *,
    data: PathLike | None = None,
    real: PathLike | None = None,
    run: Run = Run(),
    depth: int = 2,
    width: float = 1,
    batch_size: int | None = None,
    report: ProgressCallback = ignore_progress,
) -> TrainingResult | None:
    """Train DeepFont's auto-encoder in the directory `out`. Only rank 0 gets a result.

    It trains `depth` layers on the synthetic lines in `data`, the unlabelled images in `real`, or
    both. `run`, `width`, `batch_size` and `report` are as in `train`.
    """
    if not data and not real:
        raise FontidError("Give --data, --real or both.")
    _check_arguments(run, width, batch_size, depth, min_layer_count=1)
    settings = {
        "architecture": AUTOENCODER.name,
        "data": runs.resolve_paths(data),
        "real": runs.resolve_paths(real),
        "frozen": depth,
        "width": width,
        "batch_size": batch_size,
        "seed": run.seed,
        "rate": run.rate,
    }
    runs.check_output_directory(Path(out), settings)
    options = TrainingOptions(
        run=run,
        on_progress=report,
        fonts=collect_faces([]),
        dataset=StoredImageDataset(Path(data)) if data else None,
        width=width,
        batch_size=batch_size,
        layer_count=depth,
        real_directory=Path(real) if real else None,
    )
    return _train_model(AUTOENCODER, options, Path(out), settings)


def _parse_architecture(name: str) -> Architecture:
    if name not in TRAINABLE_ARCHITECTURES:
        raise FontidError(
            f"Unknown architecture {name!r}; choose from {', '.join(TRAINABLE_ARCHITECTURES)}."
        )
    return TRAINABLE_ARCHITECTURES[name]


def _check_arguments(
    run: Run,
    width: float | None,
    batch_size: int | None,
    layer_count: int | None,
    min_layer_count: int = 0,
) -> None:
    resolve_device(run.device)
    if width is not None and not _MIN_WIDTH <= width <= _MAX_WIDTH:
        raise FontidError(f"`width` must be from {_MIN_WIDTH} to {_MAX_WIDTH}, got {width}.")
    if batch_size is not None and batch_size < 2:
        raise FontidError(f"`batch_size` must be at least 2, got {batch_size}.")
    if layer_count is not None and not min_layer_count <= layer_count <= STAGE_COUNT:
        raise FontidError(
            f"The number of layers must be from {min_layer_count} to {STAGE_COUNT}, "
            f"got {layer_count}."
        )


def _train_model(
    architecture: Architecture,
    options: TrainingOptions,
    directory: Path,
    settings: dict[str, Any],
    pretrained: Model | None = None,
    writes_feature_maps: bool = False,
) -> TrainingResult | None:
    """Create the recipe, train it, export its network, and finish the model in `directory`."""
    spec, run = TRAINING_SPECS[architecture], options.run
    torch.manual_seed(run.seed)
    recipe: Recipe = spec.create_recipe(options)
    if pretrained:
        _load_pretrained(recipe, pretrained, options.layer_count)
        if not (directory / CHECKPOINT_FILE).exists():
            recipe.warm_start(resolve_device(run.device), options.on_progress)
    state = runs.run_recipe(recipe, run, directory, settings, options.on_progress)
    if not state:
        return None
    export.write_network(recipe.network, recipe.description["input"], directory)
    model = runs.create_model(directory, recipe.description)
    spec.finish_model(recipe, model, options)
    if writes_feature_maps:
        images = recipe.sample_inputs(Random(0))
        plots.write_feature_maps(directory, recipe.network.cpu().eval(), images)
    runs.finalise_model(model)
    return TrainingResult(
        directory,
        state.step,
        state.metrics[-1]["validation_accuracy"],
        state.metrics[-1]["validation_loss"],
        recipe.skipped,
        recipe.description["training"]["validation_examples"],
    )


def _load_pretrained(recipe: Recipe, model: Model, layer_count: int) -> None:
    weights = load_network(model).state_dict()
    try:
        recipe.load_pretrained(model, weights, layer_count)
    except (KeyError, RuntimeError) as error:
        raise FontidError(
            f"{model.directory} does not match this architecture and --width."
        ) from error
