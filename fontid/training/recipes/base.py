"""The interface between an architecture and the training loop."""

from collections.abc import Iterable, Sequence
from random import Random
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from fontid.inference.model import Model
from fontid.training.data.batches import Batch, BatchSource, generate_validation_batches
from fontid.training.recipes.muon import Muon
from fontid.typefaces.face import Skipped
from fontid.utils.arrays import FloatArray
from fontid.utils.progress import ProgressCallback

#: The scalar loss, and the predicted (N,) and target (N,) classes.
StepOutput = tuple[Tensor, Tensor, Tensor]
#: The labels of a recipe without classes. It predicts 1 if its output is within tolerance.
CORRECTNESS_LABELS = ["wrong", "right"]
_MAX_VALIDATION_BATCH_COUNT, _MAX_VALIDATION_SIZE = 6, 2048


class Recipe(nn.Module):
    """A network with its data, loss, optimisers and schedule.

    The names of a recipe's submodules, parameters and persistent buffers are checkpoint keys.
    """

    network: nn.Module  #: The part that is exported.
    batch_source: BatchSource
    description: dict[str, Any]  #: For `model.json`: architecture, options, labels, preprocessing.
    batch_size: int
    default_step_count: int
    validation_interval = 250  #: In steps.
    fingerprint = ""  #: Of the data that, like the labels, must not change during a run.
    rendered_face_count = 0  #: The number of faces that the workers divide into shards.
    is_compilable = False  #: Whether `forward` traces as one graph with fixed shapes.

    def __init__(self) -> None:
        super().__init__()
        self.skipped: list[Skipped] = []  #: The inputs that could not be used.

    def forward(self, *batch: Tensor) -> StepOutput:
        """Return the loss, the predictions and the targets for the tensors of `batch`."""
        raise NotImplementedError

    def augment_batch(self, batch: Sequence[Tensor]) -> Sequence[Tensor]:
        """Return the training `batch` with new augmentation on its device. By default, none."""
        return batch

    def sample_inputs(self, rng: Random) -> FloatArray:
        """Return the input of `network` for a batch from `rng`."""
        inputs: FloatArray = self.batch_source(rng)[0]
        return inputs

    def generate_validation_batches(self) -> Iterable[Batch]:
        """Yield the same batches on every call."""
        batch_count = min(_MAX_VALIDATION_BATCH_COUNT, _MAX_VALIDATION_SIZE // self.batch_size)
        return generate_validation_batches(self.batch_source, max(1, batch_count))

    def create_optimisers(self) -> list[Optimizer]:
        """Return Muon for the hidden layers' weight matrices, and AdamW for other parameters."""
        layers = [
            module for module in self.network.modules() if isinstance(module, nn.Conv2d | nn.Linear)
        ]
        hidden_weights = [layer.weight for layer in layers[1:-1] if layer.weight.requires_grad]
        hidden_ids = set(map(id, hidden_weights))
        other_parameters = [
            parameter
            for parameter in self.parameters()
            if parameter.requires_grad and id(parameter) not in hidden_ids
        ]
        return [
            Muon(hidden_weights),
            torch.optim.AdamW(other_parameters, 3e-3, (0.9, 0.98), weight_decay=0.01, fused=True),
        ]

    def get_learning_rate_factor(self, progress: float, validation_errors: list[float]) -> float:
        """Return the factor on the base learning rates.

        `progress` is the fraction of the budget that is spent, and `validation_errors` holds one
        error rate for each `validation_interval` so far.
        """
        return min(1.0, 0.1 + progress * 100, (1 - progress) / 0.75 + 0.005)

    def load_pretrained(self, model: Model, weights: dict[str, Tensor], layer_count: int) -> None:
        """Initialise the network from `weights`, the state dict of `model`.

        `layer_count` is for a recipe that imports only its first layers. Incompatible weights
        raise KeyError or RuntimeError.
        """
        self.network.load_state_dict(weights)

    def warm_start(self, device: torch.device, on_progress: ProgressCallback) -> None:
        """Rebuild, on `device`, the training state that a pretrained model does not store."""

    def finish_step(self) -> None:
        """Run after each update of the weights."""

    def prepare_export(self) -> None:
        """Run after training, before the network is exported."""
