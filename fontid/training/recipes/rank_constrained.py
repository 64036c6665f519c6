"""DeepFont's lossless compression: fine-tuning under a rank constraint on the largest layer."""

from random import Random

import torch
from torch import Tensor, nn

from fontid.inference.model import Model
from fontid.training.data.datasets import ImageDataset
from fontid.training.networks.low_rank import compute_left_singular_vectors, find_largest_layer
from fontid.training.recipes.classifier import (
    FAST_LABEL_SMOOTHING,
    ClassifierConfig,
    ClassifierRecipe,
)

_MIN_ACTIVATIONS_PER_RANK = 10


class RankConstrainedRecipe(ClassifierRecipe):
    """Fine-tune the `network` of `model`, and project its largest layer to `rank` at each step."""

    directions: Tensor  #: (outputs, rank): an orthonormal basis of the layer's column space.

    def __init__(
        self,
        config: ClassifierConfig,
        model: Model,
        network: nn.Module,
        dataset: ImageDataset,
        rank: int,
        batch_size: int | None = None,
    ) -> None:
        width = model.description["options"]["width"]
        super().__init__(config, dataset, width, batch_size, fast=False)
        self.network = network
        training = model.description.get("training", {})
        self.freeze_stages(training.get("frozen", 0) if config.freezes_stages else 0)
        # Muon converges to a minimum so sharp that the paper's learning rate would leave it.
        self._initial_factor = 0.02 if training.get("fast") else 0.3
        self.label_smoothing = FAST_LABEL_SMOOTHING * training.get("fast", False)
        # The weight's own leading directions may be ones that no image activates.
        activations = self._collect_activations(_MIN_ACTIVATIONS_PER_RANK * rank)
        self.register_buffer("directions", compute_left_singular_vectors(activations, rank))
        self._project_weight()

    @torch.no_grad()
    def _collect_activations(self, min_count: int) -> Tensor:
        """Return at least `min_count` outputs of the largest layer, without bias, as columns."""
        layer, blocks = find_largest_layer(self.network)[1], []

        def record_output(_module: nn.Module, _inputs: object, output: Tensor) -> None:
            blocks.append(output.movedim(1, 0).flatten(1).clone())

        self.network.eval()
        with layer.register_forward_hook(record_output):
            while sum(block.shape[1] for block in blocks) < min_count:
                self.network(torch.as_tensor(self.batch_source(Random(len(blocks)))[0]))
        self.train()
        return torch.cat(blocks, 1) - (0 if layer.bias is None else layer.bias[:, None])

    @torch.no_grad()
    def _project_weight(self) -> None:
        weight = find_largest_layer(self.network)[1].weight
        weight.copy_((self.directions @ (self.directions.T @ weight.flatten(1))).view(weight.shape))

    @torch.no_grad()
    def finish_step(self) -> None:
        """Project the weight after one subspace iteration, which suffices for a small update."""
        matrix = find_largest_layer(self.network)[1].weight.flatten(1)
        self.directions.copy_(torch.linalg.qr(matrix @ (self.directions.T @ matrix).T)[0])
        self._project_weight()

    def get_learning_rate_factor(self, progress: float, validation_errors: list[float]) -> float:
        """Decay linearly to 0 with `progress`."""
        return self._initial_factor * (1 - progress)
