"""`compress`: DeepFont's two low-rank methods, and 8-bit quantisation."""

import timeit
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from torch import nn

from fontid.inference.model import NETWORK_FILE, WEIGHTS_FILE, Model
from fontid.inference.onnx_session import OnnxSession
from fontid.inference.tensor_file import TensorFile, save_arrays
from fontid.training import export, runs
from fontid.training.compression_targets import BATCH_COUNT, BATCH_SIZE, CompressionTarget
from fontid.training.devices import resolve_device
from fontid.training.networks.low_rank import factorise_largest_layer, find_largest_layer
from fontid.training.options import Run
from fontid.training.registry import TRAINING_SPECS, load_network
from fontid.utils.arrays import FloatArray
from fontid.utils.errors import FontidError
from fontid.utils.files import PathLike
from fontid.utils.progress import ProgressCallback, ignore_progress

_DEFAULT_STEPS = 500
_INFERENCE_WEIGHTS = ("letter_means", "letter_maps", "key_maps")  # Not part of the ONNX graph.


@dataclass(frozen=True)
class ModelMetrics:
    """A model's size, speed and accuracy."""

    bytes: int  #: The size of the ONNX file.
    parameters: int
    milliseconds: float  #: The latency of one batch of 16, on one core.
    accuracy: float


@dataclass(frozen=True)
class CompressionResult:
    """The result of `compress`."""

    folder: Path  #: The output directory.
    before: ModelMetrics
    after: ModelMetrics
    measured_on: str  #: A phrase that names the test set.


def compress(
    model: PathLike,
    out: PathLike,
    *,
    rank: int | None = None,
    int8: bool = False,
    data: PathLike | None = None,
    run: Run = Run(),
    report: ProgressCallback = ignore_progress,
) -> CompressionResult | None:
    """Write a compressed copy of `model` to the directory `out`. Only rank 0 gets a result.

    Args:
        model: A bundled model's name, or a model directory.
        out: The output directory: new, empty, or an unfinished run to resume.
        rank: Factorise the largest layer to this rank.
        int8: Quantise the weights and the activations to 8 bits.
        data: Labelled images to measure accuracy on. With `rank`, a classifier is also fine-tuned
            on them under the rank constraint; otherwise the layer is only truncated.
        run: The device, and the budget for fine-tuning (500 steps by default).
        report: The progress callback.
    """
    original, directory = Model.open(model), Path(out)
    if not rank and not int8:
        raise FontidError("Give --rank, --int8 or both.")
    create_target = TRAINING_SPECS[original.architecture].create_compression_target
    if not create_target:
        raise FontidError(
            f"The {original.architecture} model does not identify fonts, and cannot be compressed."
        )
    if rank and original.description.get("rank"):
        raise FontidError(f"{model} is already factorised; use the model that it was made from.")
    settings = {
        "model": runs.resolve_paths(original.directory),
        "rank": rank,
        "int8": int8,
        "data": runs.resolve_paths(data),
        "seed": run.seed,
        "rate": run.rate,
    }
    runs.check_output_directory(directory, settings)
    resolve_device(run.device)
    network = load_network(original)
    original_parameter_count = _count_parameters(network)
    max_rank = min(find_largest_layer(network)[1].weight.flatten(1).shape)
    if rank and not 1 <= rank <= max_rank:
        raise FontidError(f"The rank must be from 1 to {max_rank} for this model, got {rank}.")
    target = create_target(original, Path(data) if data else None)

    description = {key: value for key, value in original.description.items() if key != "int8"}
    if rank and (recipe := target.create_recipe(network, rank)):
        budget = run if run.steps or run.minutes else replace(run, steps=_DEFAULT_STEPS)
        if not runs.run_recipe(recipe, budget, directory, settings, report):
            return None
        description["compression"] = recipe.description["training"]
    else:
        runs.write_settings(directory, settings)
    if rank:
        network = factorise_largest_layer(network.cpu(), rank)
        description["rank"] = rank
    export.write_network(network, description["input"], directory)
    if int8:
        _quantise_model(directory, target.input_batches[:BATCH_COUNT])
        description["int8"] = True
    compressed = runs.create_model(directory, description)
    target.write_references(compressed, network, run, report)
    runs.finalise_model(compressed)
    return CompressionResult(
        directory,
        _measure_model(original, original_parameter_count, target),
        _measure_model(compressed, _count_parameters(network), target),
        target.test_set_name,
    )


def _count_parameters(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def _quantise_model(directory: Path, calibration_batches: list[FloatArray]) -> None:
    """Quantise the ONNX file in `directory`, and keep only the weights that inference reads."""
    export.quantise_network(directory / NETWORK_FILE, calibration_batches)
    weights = TensorFile(directory / WEIGHTS_FILE)
    inference_weights = {
        name: weights[name].copy() for name in weights.list_names() if name in _INFERENCE_WEIGHTS
    }
    del weights  # Unmaps the file.
    if inference_weights:
        save_arrays(directory / WEIGHTS_FILE, inference_weights)
    else:
        (directory / WEIGHTS_FILE).unlink()


def _measure_model(model: Model, parameter_count: int, target: CompressionTarget) -> ModelMetrics:
    accuracy, inputs = target.measure_accuracy(model), target.input_batches[0]
    session = OnnxSession(model.network_path, threads=1)
    batch = np.resize(inputs, (BATCH_SIZE, *inputs.shape[1:]))
    milliseconds = 1000 * min(timeit.repeat(lambda: session(batch), number=1, repeat=4))
    return ModelMetrics(model.network_path.stat().st_size, parameter_count, milliseconds, accuracy)
