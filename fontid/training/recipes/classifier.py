"""The recipe of DeepFont and SwordNet: their papers' optimisers and schedules, or `--fast`."""

import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer

from fontid.inference.architectures import Architecture
from fontid.inference.model import Model
from fontid.preprocessing.classifier_inputs import PATCH_SIZE, SQUEEZE_RATIO, TILE_SIZE
from fontid.synthesis import plan
from fontid.training.checkpoint import select_by_prefix
from fontid.training.data.batches import Batch
from fontid.training.data.classifier_batches import ClassifierBatchSource, create_sample_style
from fontid.training.data.datasets import ImageDataset, RenderedImageDataset
from fontid.training.networks.deepfont import BandedLinear
from fontid.training.options import TrainingOptions
from fontid.training.recipes.base import Recipe, StepOutput
from fontid.utils.errors import FontidError

FAST_LABEL_SMOOTHING = 0.05
_WARM_UP_FRACTION, _DECAY_FRACTION = 0.02, 0.4  # Of the budget.
_EPOCH_COUNT = 30
_MIN_STEPS = 3000  # The epochs of a small dataset would end before the network has converged.
# A plateau lasts at least this long without a lower validation error. It is detected only with
# a validation set of at least this size.
_PLATEAU_EPOCHS, _PLATEAU_STEPS, _PLATEAU_MIN_VALIDATION_SIZE = 3, 1000, 1000


@dataclass(frozen=True, kw_only=True)
class ClassifierConfig:
    """A classifier's network, its paper's hyperparameters, and what `--fast` changes."""

    architecture: Architecture
    create_network: Callable[..., nn.Module]
    default_augment: str
    batch_size: int
    learning_rate: float
    momentum: float
    weight_decay: float
    #: Whether `--pretrained` imports and freezes the first stages, instead of all the weights.
    freezes_stages: bool
    fast_batch_size: int
    fast_muon_factor: float = 1  #: Scales Muon's learning rate.
    fast_dropout: float | None = None  #: None keeps the network's default.
    fast_shares_fc6: bool = False  #: Whether fc6 is a `BandedLinear` during training.


class ClassifierRecipe(Recipe):
    """Train the network of `config`, scaled by `width`, on `dataset`.

    It uses the paper's SGD or, with `fast`, Muon, label smoothing and augmented tiles.
    """

    batch_source: ClassifierBatchSource

    def __init__(
        self,
        config: ClassifierConfig,
        dataset: ImageDataset,
        width: float,
        batch_size: int | None,
        fast: bool,
    ) -> None:
        super().__init__()
        if len(dataset.faces) < 2:
            raise FontidError(
                f"Training needs at least two fonts or classes, got {len(dataset.faces)}."
            )
        takes_tiles = config.architecture.takes_tiles
        self.config, self.fast, self.frozen_stage_count = config, fast, 0
        self.label_smoothing = FAST_LABEL_SMOOTHING * fast
        self.batch_size = batch_size or (config.fast_batch_size if fast else config.batch_size)
        self.batch_source = ClassifierBatchSource(dataset, takes_tiles, self.batch_size, fast)
        self.rendered_face_count = len(dataset.faces) if dataset.is_rendered else 0
        steps_per_epoch = -(-dataset.size // self.batch_size)
        self.default_step_count = max(_MIN_STEPS, steps_per_epoch * _EPOCH_COUNT)
        self.validation_interval = min(max(steps_per_epoch, 50), 1000)
        plateau_steps = max(_PLATEAU_STEPS, _PLATEAU_EPOCHS * steps_per_epoch)
        self._plateau_validation_count = (
            math.ceil(plateau_steps / self.validation_interval)
            if dataset.validation_size >= _PLATEAU_MIN_VALIDATION_SIZE
            else math.inf
        )
        self.fingerprint, self.skipped = dataset.fingerprint, dataset.skipped
        next(dataset.iterate_validation())  # Raises if there is no validation example.
        network_options: dict[str, float] = {"classes": len(dataset.faces), "width": width}
        if fast and config.fast_dropout is not None:
            network_options["dropout"] = config.fast_dropout
        self.description = {
            "architecture": config.architecture.name,
            "options": network_options,
            "labels": list(dataset.faces),
            "faces": [plan.get_face_metadata(face) for face in dataset.faces.values()],
            "input": [3, TILE_SIZE, TILE_SIZE] if takes_tiles else [1, PATCH_SIZE, PATCH_SIZE],
            "preprocessing": {"paper": 0, "ink": 1}
            | ({} if takes_tiles else {"squeeze": SQUEEZE_RATIO})
            | asdict(self.batch_source.fit_preprocessing()),
        }
        self.network = config.create_network(**network_options)
        if fast and config.fast_shares_fc6:
            self.network.fc6 = BandedLinear(cast(nn.Linear, self.network.fc6))

    @staticmethod
    def from_options(config: ClassifierConfig, options: TrainingOptions) -> "ClassifierRecipe":
        """Create the recipe of `config` for `options.dataset`, or else for `options.fonts`."""
        augment = options.augment or config.default_augment
        dataset = options.dataset or RenderedImageDataset(
            options.fonts,
            create_sample_style(augment, config.architecture.takes_tiles),
            options.charset,
            options.backgrounds,
        )
        return ClassifierRecipe(config, dataset, options.width, options.batch_size, options.fast)

    def load_pretrained(self, model: Model, weights: dict[str, Tensor], layer_count: int) -> None:
        """Import and freeze `layer_count` stages of `weights` if `config.freezes_stages`.

        Otherwise load all `weights`, except the head if `model` has other labels.
        """
        if not self.config.freezes_stages:
            if self.description["labels"] != model.labels:
                head = self.network.get_submodule("head").state_dict(prefix="head.")
                weights = weights | head
            self.network.load_state_dict(weights)
            return
        for index, stage in enumerate(self._get_stages()[:layer_count]):
            try:
                stage.load_state_dict(select_by_prefix(weights, f"stages.{index}."))
            except RuntimeError as error:
                raise FontidError(
                    f"{model.directory} lacks {layer_count} layers of this network; match its "
                    "--frozen and --width."
                ) from error
        self.freeze_stages(layer_count)

    def freeze_stages(self, stage_count: int) -> None:
        """Stop training the first `stage_count` stages."""
        self.frozen_stage_count = stage_count
        for stage in self._get_stages()[:stage_count]:
            stage.requires_grad_(False)
        self.train()

    def _get_stages(self) -> list[nn.Module]:
        return list(self.network.get_submodule("stages").children())

    def train(self, mode: bool = True) -> Self:
        """Set the training `mode`. Frozen stages keep their batch normalisation statistics."""
        super().train(mode)
        for stage in self._get_stages()[: self.frozen_stage_count]:
            stage.eval()
        return self

    def forward(self, *batch: Tensor) -> StepOutput:
        """Return the cross-entropy, predictions and targets for `batch`: images and targets."""
        images, targets = batch
        logits = self.network(images)[0].float()
        loss = functional.cross_entropy(logits, targets, label_smoothing=self.label_smoothing)
        return loss, logits.argmax(1), targets

    def generate_validation_batches(self) -> Iterable[Batch]:
        """Yield the dataset's validation examples in batches."""
        return self.batch_source.generate_validation_batches()

    def create_optimisers(self) -> list[Optimizer]:
        """Return the paper's SGD or, with `fast`, Muon and AdamW."""
        config = self.config
        if self.fast:
            optimisers = super().create_optimisers()
            optimisers[0].param_groups[0]["lr"] *= config.fast_muon_factor
            return optimisers
        parameters = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return [
            torch.optim.SGD(
                parameters,
                config.learning_rate,
                config.momentum,
                weight_decay=config.weight_decay,
                fused=True,
            )
        ]

    def get_learning_rate_factor(self, progress: float, validation_errors: list[float]) -> float:
        """Warm up, hold and decay to 0 with `progress`.

        The factor is capped at a tenth for each plateau in `validation_errors`, down to 0.001.
        """
        if self.fast:
            return 0.5 * super().get_learning_rate_factor(progress, validation_errors)
        factor, min_error, plateau_length = 1.0, math.inf, 0
        for error in validation_errors:
            plateau_length = 0 if error < min_error else plateau_length + 1
            min_error = min(min_error, error)
            if plateau_length == self._plateau_validation_count:
                factor, plateau_length = max(factor / 10, 1e-3), 0
        return min(factor, 0.1 + progress / _WARM_UP_FRACTION, (1 - progress) / _DECAY_FRACTION)

    def prepare_export(self) -> None:
        """Convert a shared fc6 to the paper's shape."""
        if isinstance(fc6 := getattr(self.network, "fc6", None), BandedLinear):
            self.network.fc6 = fc6.to_dense()
