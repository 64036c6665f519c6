"""The rectifier's recipe."""

from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from fontid.inference.architectures import RECTIFIER
from fontid.inference.model import Model
from fontid.preprocessing.strips import RECTIFIER_HEIGHT
from fontid.synthesis.simulator import Simulator
from fontid.training.data.face_split import split_faces
from fontid.training.data.line_candidates import LineCandidateGenerator
from fontid.training.data.rectifier_batches import RectifierBatchSource
from fontid.training.networks.conversion import convert_rectifier_weights
from fontid.training.networks.rectifier import OUTPUT_ROW_COUNT, RectifierNetwork
from fontid.training.options import TrainingOptions
from fontid.training.recipes.base import CORRECTNESS_LABELS, Recipe, StepOutput
from fontid.typefaces.collection import select_held_out_designs

_MAX_LOG_SIZE_ERROR = 0.05


class RectifierRecipe(Recipe):
    """Train on crops of `candidates`. A crop is correct if its size, polarity and script are."""

    network: RectifierNetwork
    default_step_count = 15_000

    def __init__(self, candidates: LineCandidateGenerator, batch_size: int | None) -> None:
        super().__init__()
        self.candidates, self.batch_size = candidates, batch_size or 96
        self.network = RectifierNetwork(OUTPUT_ROW_COUNT)
        self.batch_source = RectifierBatchSource(candidates, self.batch_size)
        self.rendered_face_count = len(candidates.simulator.faces)
        self.description = {
            "architecture": RECTIFIER.name,
            "options": {"rows": OUTPUT_ROW_COUNT},
            "labels": CORRECTNESS_LABELS,
            "input": [1, RECTIFIER_HEIGHT, None],
            "preprocessing": {},
        }

    @staticmethod
    def from_options(options: TrainingOptions) -> "RectifierRecipe":
        """Create the recipe for `options.fonts`, and the Chinese characters of its dataset."""
        fonts, dataset = options.fonts, options.dataset
        faces, _ = split_faces(fonts.faces, select_held_out_designs(fonts.require_faces()))
        chinese_images = (
            [dataset.sample_example(Random(seed))[0] for seed in range(dataset.size)]
            if dataset
            else []
        )
        candidates = LineCandidateGenerator(Simulator(faces, options.backgrounds), chinese_images)
        recipe = RectifierRecipe(candidates, options.batch_size)
        recipe.skipped = fonts.skipped
        return recipe

    def load_pretrained(self, model: Model, weights: dict[str, Tensor], layer_count: int) -> None:
        """Load all `weights`, converted to the current outputs."""
        self.network.load_state_dict(convert_rectifier_weights(weights, self.network))

    def forward(self, *batch: Tensor) -> StepOutput:
        """Return the loss for a `RectifierBatchSource` batch, and which crops are correct."""
        images, targets = batch
        outputs = self.network(images)
        text_mask = targets[:, 4:5]
        upright_mask = text_mask * (1 - targets[:, 3:4])
        residuals = outputs[:, :2] - targets[:, :2]
        log_errors = outputs[:, 2:4] - 2
        geometry_loss = (residuals.abs() * torch.exp(-log_errors) + log_errors + 4) * upright_mask
        logit_losses = functional.binary_cross_entropy_with_logits(
            outputs[:, 4:], targets[:, 2:], reduction="none"
        )
        # Only slices are used: a list of indices would need a blocking copy to the device.
        attribute_losses = torch.cat([logit_losses[:, :2], logit_losses[:, 3:]], 1)
        loss = (
            geometry_loss.mean()
            + (attribute_losses * text_mask).mean() * 6
            + 1.5 * logit_losses[:, 2].mean()
        )
        size_error_sums = (residuals[:, 1:] * upright_mask).sum((1, 2))
        size_errors = (size_error_sums / (upright_mask.sum((1, 2)) + 1e-6)).abs()
        predicted_flags = (outputs[:, 4:8:3] * text_mask).sum(2) > 0  # Light, and not Latin.
        has_correct_flags = (predicted_flags == (targets[:, 2:6:3, 0] > 0)).all(1)
        is_correct = ((size_errors < _MAX_LOG_SIZE_ERROR) & has_correct_flags).long()
        return loss, is_correct, torch.ones_like(is_correct)
