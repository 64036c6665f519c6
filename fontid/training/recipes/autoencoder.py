"""DeepFont's domain adaptation: reconstructing unlabelled synthetic and real patches."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Optimizer

from fontid.inference.architectures import AUTOENCODER
from fontid.preprocessing.classifier_inputs import PATCH_SIZE, SQUEEZE_RATIO
from fontid.training.data.autoencoder_batches import AutoEncoderBatchSource, load_real_lines
from fontid.training.data.batches import Batch, generate_validation_batches
from fontid.training.data.datasets import ImageDataset
from fontid.training.networks.deepfont import AutoEncoder
from fontid.training.options import TrainingOptions
from fontid.training.recipes.base import CORRECTNESS_LABELS, Recipe, StepOutput
from fontid.utils.arrays import Uint8Image

_MAX_RELATIVE_ERROR = 0.1  # Of a patch's mean square, for its reconstruction to be correct.


class AutoEncoderRecipe(Recipe):
    """Train an `AutoEncoder` of `depth` and `width` on patches of `dataset` and `real_lines`."""

    batch_source: AutoEncoderBatchSource
    default_step_count = 5000

    def __init__(
        self,
        dataset: ImageDataset | None,
        real_lines: Sequence[Uint8Image],
        depth: int,
        width: float,
        batch_size: int | None,
    ) -> None:
        super().__init__()
        self.batch_size = batch_size or 128
        self.network = AutoEncoder(depth, width)
        self.batch_source = AutoEncoderBatchSource(dataset, real_lines, self.batch_size)
        self.fingerprint = f"{dataset and dataset.fingerprint} {len(real_lines)}"
        self.description = {
            "architecture": AUTOENCODER.name,
            "options": {"depth": depth, "width": width},
            "labels": CORRECTNESS_LABELS,
            "input": [1, PATCH_SIZE, PATCH_SIZE],
            "preprocessing": {"paper": 0, "ink": 1, "squeeze": SQUEEZE_RATIO},
        }

    @staticmethod
    def from_options(options: TrainingOptions) -> "AutoEncoderRecipe":
        """Create the recipe for `options.dataset` and `options.real_directory`."""
        dataset, directory = options.dataset, options.real_directory
        skipped = dataset.skipped if dataset else []
        real_lines = load_real_lines(directory, skipped, options.on_progress) if directory else []
        recipe = AutoEncoderRecipe(
            dataset, real_lines, options.layer_count, options.width, options.batch_size
        )
        recipe.skipped = skipped
        return recipe

    def forward(self, *batch: Tensor) -> StepOutput:
        """Return the mean squared error on the patches `batch[0]`, and which are correct."""
        (patches,) = batch
        reconstructions = self.network(patches).float()
        errors = functional.mse_loss(reconstructions, patches, reduction="none").mean((1, 2, 3))
        is_correct = (errors < _MAX_RELATIVE_ERROR * patches.square().mean((1, 2, 3))).long()
        return errors.mean(), is_correct, torch.ones_like(is_correct)

    def generate_validation_batches(self) -> Iterable[Batch]:
        """Yield two fixed batches of 32 patches."""
        return generate_validation_batches(replace(self.batch_source, batch_size=32), 2)

    def create_optimisers(self) -> list[Optimizer]:
        """Return the paper's SGD."""
        return [torch.optim.SGD(self.parameters(), 0.01, 0.9, weight_decay=0.0005)]

    def get_learning_rate_factor(self, progress: float, validation_errors: list[float]) -> float:
        """Return 1: the learning rate is constant."""
        return 1
