"""A run's whole state in one safetensors file, so that resuming never unpickles anything."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor, distributed, nn
from torch.optim import Optimizer

from fontid.training.devices import broadcast_bytes, reduce_across_processes
from fontid.utils.errors import FontidError
from fontid.utils.files import check_version, write_bytes

FORMAT = 2
_HEADER_SIZE_BYTES = 8
#: The stored key of each field of `TrainingState`.
_STATE_KEYS = {
    "step": "step",
    "elapsed_seconds": "seconds",
    "data_wait_seconds": "waited",
    "metrics": "metrics",
    "example_count": "examples",
    "running_sums": "sums",
}


@dataclass
class TrainingState:
    """The progress of a run."""

    step: int = 0
    elapsed_seconds: float = 0
    data_wait_seconds: float = 0  #: The part of `elapsed_seconds` spent blocked on the loader.
    metrics: list[dict[str, float]] = field(default_factory=list)  #: One row per validation.
    example_count: int = 0
    #: The sums of the loss, the accuracy and the steps since the last row of `metrics`.
    running_sums: list[float] = field(default_factory=lambda: [0, 0, 0])

    @property
    def is_validated(self) -> bool:
        """Whether the last row of `metrics` describes the current weights."""
        return bool(self.metrics) and self.metrics[-1]["step"] == self.step

    def to_json(self) -> str:
        """Serialise the fields under their stored keys."""
        return json.dumps({key: getattr(self, name) for name, key in _STATE_KEYS.items()})

    @staticmethod
    def from_json(text: str) -> "TrainingState":
        """Parse `text`, which `to_json` wrote."""
        stored = json.loads(text)
        return TrainingState(**{name: stored[key] for name, key in _STATE_KEYS.items()})


def check_resumable(version: int, directory: Path) -> None:
    """Reject the run in `directory` if its settings or its checkpoint have format `version` 1."""
    if version == 1:
        raise FontidError(
            f"{directory} holds an unfinished run of fontid 0.1, which cannot be resumed; start "
            "again in another directory."
        )


def save_checkpoint(
    path: Path, model: nn.Module, optimisers: list[Optimizer], state: TrainingState
) -> None:
    """Write `model`, `optimisers` and `state` to `path` atomically."""
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for optimiser_index, optimiser in enumerate(optimisers):
        for parameter_index, values in optimiser.state_dict()["state"].items():
            prefix = f"{optimiser_index}/{parameter_index}"
            tensors |= {f"{prefix}/{name}": value for name, value in values.items()}
    tensors = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    metadata = {"format": str(FORMAT), "state": state.to_json()}
    write_bytes(path, safetensors.torch.save(tensors, metadata))


def load_checkpoint(path: Path, model: nn.Module, optimisers: list[Optimizer]) -> TrainingState:
    """Restore `model` and `optimisers` from `path` if it exists, and return the run's state.

    Under torchrun, every process gets rank 0's file, as the machines may not share a disk.
    """
    is_reader = not distributed.is_initialized() or distributed.get_rank() == 0
    (exists,) = reduce_across_processes([is_reader and path.exists()])
    if not exists:
        return TrainingState()
    data = broadcast_bytes(path.read_bytes() if is_reader else b"")
    try:
        tensors = safetensors.torch.load(data)
        metadata = _parse_metadata(data)
        version = int(metadata["format"])
        check_version(version, FORMAT, path)
        check_resumable(version, path.parent)
        model.load_state_dict(select_by_prefix(tensors, "model/"))
        for index, optimiser in enumerate(optimisers):
            _load_optimiser_state(optimiser, select_by_prefix(tensors, f"{index}/"))
        return TrainingState.from_json(metadata["state"])
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise FontidError(
            f"{path} is corrupt or was trained on other fonts; delete it to start again."
        ) from error


def _parse_metadata(data: bytes) -> dict[str, str]:
    """Return the metadata of the safetensors `data`, which the library reads only from a file."""
    header_end = _HEADER_SIZE_BYTES + int.from_bytes(data[:_HEADER_SIZE_BYTES], "little")
    metadata: dict[str, str] = json.loads(data[_HEADER_SIZE_BYTES:header_end])["__metadata__"]
    return metadata


def select_by_prefix(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Return the `tensors` whose keys start with `prefix`, with the prefix removed."""
    return {
        key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)
    }


def _load_optimiser_state(optimiser: Optimizer, tensors: dict[str, Tensor]) -> None:
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    state: dict[int, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        index, name = key.split("/")
        # A fused optimiser requires its state to have the parameter's memory layout.
        parameter = parameters[int(index)].detach()
        if value.shape == parameter.shape:
            value = parameter.clone().copy_(value)
        state.setdefault(int(index), {})[name] = value
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
