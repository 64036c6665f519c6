"""Writing a network's weights and ONNX file to a model directory, and reading the weights."""

import contextlib
import copy
import hashlib
import io
import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

import torch
from torch import nn

from fontid.inference import onnx_session  # noqa: F401  # Disables onnxruntime's telemetry.
from fontid.inference.model import NETWORK_FILE, WEIGHTS_FILE, Model
from fontid.inference.tensor_file import TensorFile, save_arrays
from fontid.utils.arrays import FloatArray
from fontid.utils.errors import FontidError
from fontid.utils.files import replace_atomically

_MAX_FLOAT16 = 6e4  # A tensor with larger values stays in float32.


@contextlib.contextmanager
def _suppress_output() -> Iterator[None]:
    """Silence the exporter and the quantiser, which use print, logging and warnings."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)


def write_network(network: nn.Module, input_shape: list[int | None], directory: Path) -> None:
    """Write the float16 weights and the ONNX file of `network` to `directory`.

    `input_shape` is (channels, height, width), where a width of None is dynamic.
    """
    network = copy.deepcopy(network).cpu().eval().to(memory_format=torch.contiguous_format)
    weights = {
        name: value.half()
        if value.is_floating_point() and value.abs().max() < _MAX_FLOAT16 and "running" not in name
        else value
        for name, value in network.state_dict().items()
    }
    network.load_state_dict(weights)  # Both files must hold identical values.
    save_arrays(directory / WEIGHTS_FILE, {name: value.numpy() for name, value in weights.items()})
    dynamic_axes: dict[int, object] = {0: torch.export.Dim.DYNAMIC}
    if input_shape[-1] is None:
        dynamic_axes[3] = torch.export.Dim.DYNAMIC
    with _suppress_output(), replace_atomically(directory / NETWORK_FILE) as temporary_path:
        program = torch.onnx.export(
            network,
            (torch.zeros(2, *(size or 64 for size in input_shape)),),
            input_names=["input"],
            output_names=list(cast(Iterable[str], network.output_names)),
            dynamic_shapes=(dynamic_axes,),
            dynamo=True,
            verbose=False,
        )
        assert program is not None
        proto = program.model_proto
        # The exporter records stack traces, which contain paths of the training machine.
        for element in (
            proto.graph,
            *proto.graph.node,
            *proto.graph.input,
            *proto.graph.output,
            *proto.graph.value_info,
            *proto.graph.initializer,
        ):
            del element.metadata_props[:]
        temporary_path.write_bytes(proto.SerializeToString())


def compute_network_id(directory: Path) -> str:
    """Return a hash of the ONNX file in `directory`."""
    with (directory / NETWORK_FILE).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def read_weights(model: Model) -> dict[str, torch.Tensor]:
    """Return the stored state dict of `model`. A quantised model has none: raise FontidError."""
    path = model.directory / WEIGHTS_FILE
    arrays = TensorFile(path) if path.exists() else None
    if not arrays or not any(name.endswith(".weight") for name in arrays.list_names()):
        raise FontidError(
            f"{model.directory} has no trainable weights; use the model that it was made from."
        )
    return {name: torch.tensor(arrays[name]) for name in arrays.list_names()}


def quantise_network(path: Path, calibration_batches: Iterable[FloatArray]) -> None:
    """Rewrite the ONNX file `path` with 8-bit weights and activations.

    The activations' ranges are measured on the inputs `calibration_batches`.
    """
    from onnxruntime import quantization

    feeds = ({"input": batch} for batch in calibration_batches)

    class CalibrationReader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, FloatArray] | None:
            return next(feeds, None)

    with (
        _suppress_output(),
        tempfile.TemporaryDirectory() as temporary_directory,
        replace_atomically(path) as temporary_path,
    ):
        preprocessed_path = Path(temporary_directory, NETWORK_FILE)
        quantization.quant_pre_process(path, preprocessed_path, skip_symbolic_shape=True)
        quantization.quantize_static(
            preprocessed_path,
            temporary_path,
            CalibrationReader(),
            op_types_to_quantize=["Conv", "Gemm", "MatMul", "Add", "Relu", "MaxPool"],
            per_channel=True,
            reduce_range=True,  # Seven-bit weights, as x86 CPUs without VNNI saturate on eight.
            activation_type=quantization.QuantType.QUInt8,
        )
